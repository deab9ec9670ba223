"""Activations, rounding, ranges, and the rarer functions and draws."""

from ..sizes import size
from ..writing import FLOATS, NUMBERS, Value, dtype_value
from .making import target
from .maths import partner
from .registry import generates, methods

OF_FLOATS = """
    asin acos sinh cosh asinh acosh atanh expm1 log2 log10 rsqrt reciprocal erf
    log_sigmoid softplus silu mish elu leaky_relu hardsigmoid hardswish
"""
OF_NUMBERS = "sign square floor ceil trunc round relu6"


@generates(*methods(OF_FLOATS + OF_NUMBERS), weight=4)
def function(f, name):
    x = f.tensor(NUMBERS if name in OF_NUMBERS.split() else FLOATS, packed=True)
    f.let(f"{x}.{name}()", Value(x.dtype, x.shape))


@generates(*methods("isnan isinf isfinite"), weight=0.5)
def classification(f, name):
    x = f.tensor(packed=True)
    f.let(f"{x}.{name}()", Value("Bool", x.shape))


@generates("atan2", "logaddexp", weight=0.5)
def of_two_floats(f, name):
    x = f.tensor(FLOATS, packed=True)
    y, shape = partner(f, x)
    f.let(f"sa.{name}({y}, {x})", Value(x.dtype, shape))


@generates("Tensor.sort", weight=0.4)
def sort(f, name):
    x = f.tensor(least=1, packed=True)
    f.let(f"{x}.sort({f.axis(x)[1]}, flag)", x)


@generates("full_like", weight=0.2)
def full_like(f, name):
    x = f.tensor(NUMBERS, packed=True)
    f.let(f"sa.full_like({x}, 2)", Value(x.dtype, x.shape))


@generates("arange")
def arange(f, name):
    n, start, step = f.size(), f.pick(size(0), f.simple_size()), f.pick(1, 1, 2, 3)
    spans = f"{start}, {start + n}, {step}", f"{start + n}, {start}, -{step}"
    if f.chance(0.5):
        f.let(f"sa.arange({n})", Value("I64", (n,), n))
    else:
        f.let(f"sa.arange({f.pick(*spans, f'0.5, {n} + 1')})")


@generates("linspace", weight=0.3)
def linspace(f, name):
    n, dtype = f.size(), f.pick(*FLOATS)
    f.let(f"sa.linspace(0.5, a, {n}, {dtype_value(dtype)})", Value(dtype, (n,)))


@generates("one_hot", weight=0.5)
def one_hot(f, name):
    n, shape = f.size(), f.shape(0, 2)
    f.let(f"sa.one_hot({f.index(shape, n)}, {n})", Value("F32", (*shape, n)))


@generates("random.truncated_normal", weight=0.2)
def truncated_normal(f, name):
    (shape, text), dtype = target(f), f.pick(*FLOATS)
    call = f"sa.random.truncated_normal(KEY, {text}, dtype={dtype_value(dtype)})"
    f.let(call, Value(dtype, shape))


@generates("random.bernoulli", weight=0.4)
def bernoulli(f, name):
    shape, text = target(f)
    p = f.stretchable("F32", shape)
    chance, whole = f"sa.zeros_like({p})", Value("Bool", shape)
    arguments, result = f.pick(
        (f"0.5, {text}", whole), (f"{chance}, {text}", whole), (chance, Value("Bool", p.shape))
    )
    f.let(f"sa.random.bernoulli(KEY, {arguments})", result)
