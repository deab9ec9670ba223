"""Linear algebra. A singular matrix would end the run early, so each is made an identity."""

from ..sizes import ONE, PACK
from ..writing import FLOATS, Value, dtype_value
from .registry import generates


def ops(names):
    return [f"linalg.{name}" for name in names.split()]


def square(f):
    """The text of a stack of regular matrices, their dtype, the stack and their side."""
    x = f.tensor(FLOATS, least=1, most=3, packed=True)
    *stack, side = x.shape
    a = f.like(x.dtype, (*stack, side, side))
    text = f"sa.zeros_like({a}) + sa.eye({a}.shape[-1], {dtype_value(x.dtype)})"
    return f.pick(text, text, text, a), x.dtype, tuple(stack), side


@generates(*ops("inv cholesky det slogdet eigh"))
def of_a_square(f, name):
    a, dtype, stack, side = square(f)
    scalars, vectors, matrices = (Value(dtype, stack + (side,) * rank) for rank in range(3))
    call = f"sa.linalg.{name}({a})"
    if name in ("slogdet", "eigh"):
        f.unpack(call, *((vectors, matrices) if name == "eigh" else (scalars, scalars)))
    else:
        f.let(call, scalars if name == "det" else matrices)


@generates(*ops("solve solve_triangular"))
def solve(f, name):
    a, dtype, stack, side = square(f)
    columns = f.shape(0, 1)
    own = (d if d == PACK else f.pick(d, d, ONE) for d in stack if columns)
    b = f.like(dtype, (*f.pick(tuple(own), ()), side, *columns))
    f.let(f"sa.linalg.{name}({a}, {b})", Value(dtype, (*stack, side, *columns)))


@generates(*ops("qr svd"), weight=0.7)
def reduced_factors(f, name):
    x = f.tensor(FLOATS, least=2, packed=True)
    f.unpack(f"sa.linalg.{name}(sa.ones_like({x}))", *[None] * (2 if name == "qr" else 3))
