"""Sparse matrices. They stay out of the pool, but their dense forms and their parts join it."""

from ..sizes import ONE, measured
from ..writing import DTYPES, FLOATS, NUMBERS, Value, dtype_value, is_known, need, written
from .maths import reduced, scalar
from .registry import generates

SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}


def methods(names):
    return [f"sparse.CSR.{name}" for name in names.split()]


def revealed(f, expression, like):
    """Bind and reveal a matrix, whose dtype and shape are those of the tensor `like`."""
    return Value(like.dtype, like.shape, name=f.let(expression))


def result(f, expression, like):
    a = revealed(f, expression, like)
    f.let(f"{a}.to_dense()", a)


def coordinates(f, like):
    count = (f.size(),)
    rows, columns = (f.index(count, dim) for dim in like.shape)
    values = f.like(like.dtype, count)
    return f"sparse.from_coo({values}, {rows}, {columns}, {written(like.shape)})"


def matrix_like(f, dtype, shape):
    """A matrix of just this type, come by in one of several ways."""
    like, way = Value(dtype, tuple(shape)), f.rng.randrange(8)
    if way == 0:
        made = coordinates(f, like)
    elif way == 1:
        made = f"{matrix_like(f, dtype, shape[::-1])}.{f.pick('T', 'mT')}"
    elif way == 2:
        made = f"{matrix_like(f, dtype, shape)} if flag else {matrix_like(f, dtype, shape)}"
    elif way == 3 and all(dim.is_declarable for dim in shape):
        annotation = like.annotation.replace("Tensor", "CSR", 1)
        made = f.bind(matrix_like(f, dtype, shape), annotation)
    elif way < 6 and dtype != "Bool":  # Its cells are fixed, so it can be made under a transform.
        ones = f"sa.ones({written(shape)}, {dtype_value(dtype)})"
        made = f"sparse.from_dense({ones}.tril()) * {f.like(dtype, shape)}"
    else:
        made = f"sparse.from_dense({f.like(dtype, shape)})"
    return revealed(f, made, like)


def matrix(f, dtypes=DTYPES):
    x = f.tensor(dtypes, least=2, most=2)
    return matrix_like(f, x.dtype, x.shape)


def entries(a):
    return measured(f"{a}.nnz", a.elements)


@generates("sparse.from_dense", weight=0.3)
def from_dense(f, name):
    x = f.tensor(least=2, most=2)
    result(f, f"sparse.from_dense({x})", x)


@generates("sparse.from_coo", weight=0.5)
def from_coo(f, name):
    like = Value(f.pick(*DTYPES), f.shape(2, 2))
    result(f, coordinates(f, like), like)


@generates("sparse.from_scipy", "sparse.CSR.realize", weight=0.6)
def from_scipy(f, name):
    a, dtype = matrix(f), f.pick(*DTYPES)
    claims = [f.pick((dim.name or dim.source, dim), ("int", dim.hide())) for dim in a.shape]
    texts, shape = zip(*claims, strict=True)
    if f.chance(0.5):
        loaded = f.let(f"sparse.from_scipy({a}.to_scipy(), {dtype_value(dtype)})")
        result(f, f"{loaded}.realize({', '.join(texts)})", Value(dtype, shape))
    else:
        loaded, claim = f.let(f"sparse.from_scipy({a}.to_scipy())"), dtype_value(a.dtype)
        result(f, f"{loaded}.realize({', '.join(texts)}, dtype={claim})", a.moved(shape))


@generates(*methods("with_values astype"), weight=0.6)
def refilled(f, name):
    a, dtype = matrix(f), f.pick(*DTYPES)
    argument = f.like(dtype, (entries(a),)) if name == "with_values" else dtype_value(dtype)
    result(f, f"{a}.{name}({argument})", Value(dtype, a.shape))


@generates("parts of a matrix", weight=0.5)
def parts(f, name):
    a, place = matrix(f), f.pick(0, 1)
    f.let(f"{a}.shape")
    f.let(f"{a}.values", a.moved((entries(a),)))
    index = f.let(f"{a}.{('rows', 'columns')[place]}", Value("I64", (entries(a),), a.shape[place]))
    table = f.like("F32", (a.shape[place],))
    f.let(f"{table}.index_select({index})", table.moved(index.shape))


@generates(*methods("sum"), weight=0.5)
def total(f, name):
    a = matrix(f)
    arguments, shape, _ = reduced(f, a)
    need(".ndim" not in arguments)
    dtype = "I64" if a.dtype == "Bool" else a.dtype
    f.let(f"{a}.sum({arguments})", None if shape is None else Value(dtype, shape))


@generates(*methods("__neg__"), weight=0.2)
def negated(f, name):
    a = matrix(f, NUMBERS)
    result(f, f"-{a}", a)


def infix(a, name, other):
    name = name.strip("_")
    return f"{a} {SIGNS[name]} {other}" if name in SIGNS else f"{other} {SIGNS[name[1:]]} {a}"


@generates(*methods("__add__ __radd__ __sub__ __rsub__"), weight=1.2)
def added(f, name):
    a = matrix(f, NUMBERS)
    if f.chance(0.4):
        result(f, infix(a, name, matrix_like(f, a.dtype, a.shape)), a)
    else:  # Here the result is dense, so the matrix may stretch too.
        shape = (*f.shape(0, 1), *(f.size() if dim.literal == 1 else dim for dim in a.shape))
        whole = f.chance(0.4)
        other = f.like(a.dtype, shape) if whole else f.stretchable(a.dtype, a.shape)
        f.let(infix(a, name, other), a.moved(shape) if whole else a)


@generates(*methods("__mul__ __rmul__ __truediv__"), weight=1.2)
def scaled(f, name):
    a = matrix(f, FLOATS if name == "__truediv__" else NUMBERS)
    if name == "__mul__" and f.chance(0.4):
        other = matrix_like(f, a.dtype, a.shape)
    else:
        other = scalar(f, a.dtype) if f.chance(0.25) else f.stretchable(a.dtype, a.shape)
    result(f, infix(a, name, other), a)


@generates(*methods("__matmul__ __rmatmul__"), weight=1.5)
def matmul(f, name):
    a, width = matrix(f, NUMBERS), f.size()
    rows, columns = a.shape
    if name == "__rmatmul__":
        leading = f.tensor(most=2, packed=True).shape
        f.let(f"{f.like(a.dtype, (*leading, rows))} @ {a}", a.moved((*leading, columns)))
    elif f.chance(0.3):
        result(f, f"{a} @ {matrix_like(f, a.dtype, (columns, width))}", a.moved((rows, width)))
    else:
        stack, tail = f.pick(((), ()), ((), (width,)), ((f.pick(ONE, f.size()),), (width,)))
        x = f.like(a.dtype, (*stack, columns, *tail))
        f.let(f"{a} @ {x}", a.moved((*stack, rows, *tail)))


@generates("matrix passed to a function", weight=1.2)
def passed(f, name):
    a, width = matrix(f, FLOATS), f.size()
    need(is_known(*a.shape, width))
    rows, columns = a.shape
    x, out = f.like(a.dtype, (columns, width)), a.moved((rows, width))
    match f.rng.randrange(5):
        case 0:
            result(f, f"gram({a})", a.moved((columns, columns)))
        case 1:
            f.let(f"{f.pick('spread', 'sa.jit(spread)')}({a}, {x})", out)
        case 2:
            xs = f.like(a.dtype, (f.size(), *x.shape))
            f.let(f"sa.vmap(spread, (None, 0))({a}, {xs})", out.moved((xs.shape[0], *out.shape)))
        case 3:
            result(f, f"sa.grad(lambda t: spread(t, {x}).sum())({a})", a)
        case _:
            result(f, f"sa.tree_map(lambda t: t * 2, {a})", a)


@generates("rows of a sparse gradient", weight=0.3)
def stored_rows(f, name):
    count, width = f.size(), f.size()
    index = f.index(f.shape(0, 2), count)
    table = f.bind(f"nn.Embedding({count}, {width}, key=KEY, sparse=True)")
    gradient = f"sa.grad(lambda t: t({index}).sum())({table}).weight"
    weight = f.let(gradient, Value("F32", (count, width)))
    f.unpack(f"sparse.stored_rows({weight}, merge=flag)", None, None)
