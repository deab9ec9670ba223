"""Elementwise ops, reductions and products."""

from ..sizes import ONE, PACK, product, size
from ..writing import DTYPES, FLOATS, INTEGERS, NUMBERS, Value, dtype_value, need, put, written
from .registry import generates, methods

BOOL = ("Bool",)
OPERATORS = {
    "add": ("+", NUMBERS),
    "sub": ("-", NUMBERS),
    "mul": ("*", NUMBERS),
    "pow": ("**", NUMBERS),
    "truediv": ("/", FLOATS),
    "floordiv": ("//", INTEGERS),
    "mod": ("%", INTEGERS),
    "and": ("&", BOOL),
    "or": ("|", BOOL),
    "xor": ("^", BOOL),
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
PREFIXES = {"__neg__": "-", "__pos__": "+", "__invert__": "~", "__abs__": "abs"}


def scalar(f, dtype):
    if dtype == "Bool":
        return f.pick("True", "flag")
    return f.pick("2", "(a + 1)", *(["0.5"] if dtype in FLOATS else []))


def partner(f, x):
    """A second operand for `x`, and the shape that they broadcast to."""
    if f.chance(0.15):
        return scalar(f, x.dtype), x.shape
    if f.chance(0.2) and PACK not in x.shape:
        shape = tuple(f.size() if d.literal == 1 else d for d in x.shape)
        return f.like(x.dtype, shape), shape
    return f.stretchable(x.dtype, x.shape), x.shape


@generates(*(f"Tensor.__{name}__" for name in OPERATORS), weight=6)
def operator(f, name):
    sign, dtypes = OPERATORS[name.strip("_")]
    x = f.tensor(dtypes, packed=True)
    y, shape = partner(f, x)
    f.let(f"{x} {sign} {y}" if f.chance(0.7) else f"{y} {sign} {x}", Value(x.dtype, shape))


@generates(*(f"Tensor.__r{name}__" for name in OPERATORS))
def reflected_operator(f, name):
    sign, dtypes = OPERATORS[name.strip("_")[1:]]
    x = f.tensor(dtypes, packed=True)
    f.let(f"{scalar(f, x.dtype)} {sign} {x}", Value(x.dtype, x.shape))


@generates(*(f"Tensor.__{name}__" for name in COMPARISONS), weight=2)
def comparison(f, name):
    x = f.tensor(packed=True)
    y, shape = partner(f, x)
    f.let(f"{x} {COMPARISONS[name.strip('_')]} {y}", Value("Bool", shape))


@generates("maximum", "minimum")
def extremum(f, name):
    x = f.tensor(NUMBERS, packed=True)
    y, shape = partner(f, x)
    f.let(f"sa.{name}({y}, {x})", Value(x.dtype, shape))


@generates("where", weight=1.5)
def where(f, name):
    x = f.tensor(packed=True)
    y, shape = partner(f, x)
    f.let(f"sa.where({f.stretchable('Bool', shape)}, {x}, {y})", Value(x.dtype, shape))


@generates(
    *methods("sin cos tan atan exp log log1p sqrt tanh sigmoid lgamma digamma gelu polygamma"),
    weight=2.5,
)
def float_function(f, name):
    x = f.tensor(FLOATS, packed=True)
    f.let(f"{x}.{name}({'1' if name == 'polygamma' else ''})", x)


@generates(*methods("abs relu clip"), weight=0.5)
def number_function(f, name):
    x = f.tensor(NUMBERS, packed=True)
    bounds = f.pick("0, 2", "max=a", "1") if name == "clip" else ""
    f.let(f"{x}.{name}({bounds})", Value(x.dtype, x.shape))


@generates(*(f"Tensor.{name}" for name in PREFIXES), weight=0.7)
def prefix(f, name):
    x = f.tensor(BOOL if name == "__invert__" else NUMBERS, packed=True)
    f.let(f"{PREFIXES[name]}({x})", Value(x.dtype, x.shape))


@generates("Tensor.astype", weight=0.7)
def astype(f, name):
    x, dtype = f.tensor(packed=True), f.pick(*DTYPES)
    f.let(f"{x}.astype({dtype_value(dtype)})", Value(dtype, x.shape))


def reduced(f, x, several=True):
    """The arguments of a reduction, its shape, and the sizes that go."""
    if PACK not in x.shape and x.rank and f.chance(0.08):
        return f.pick("steps % 1", "0, keepdims=flag", f"u % {x.rank}"), None, ()
    keep = f.chance(0.3)
    if x.shape in ((), (PACK,)) or f.chance(0.15):
        need(not (keep and PACK in x.shape))
        return f"keepdims={keep}", (ONE,) * (x.rank * keep), x.shape
    axes = dict(f.axis(x) for _ in range(f.pick(1, 1, 2) if several else 1))
    text = written(axes.values()) if len(axes) > 1 else next(iter(axes.values()))
    shape = tuple(ONE if i in axes else d for i, d in enumerate(x.shape) if keep or i not in axes)
    return text + ", keepdims=True" * keep, shape, tuple(x.shape[i] for i in axes)


@generates(*methods("sum prod mean var std norm logsumexp any all max min"), weight=5)
def reduction(f, name):
    dtypes = dict.fromkeys(("sum", "prod", "max", "min"), DTYPES) | {"any": BOOL, "all": BOOL}
    x = f.tensor(dtypes.get(name, FLOATS), packed=True)
    need(name not in ("max", "min") or all(d.at_least(1) for d in x.shape))
    arguments, shape, _ = reduced(f, x)
    dtype = "I64" if name in ("sum", "prod") and x.dtype == "Bool" else x.dtype
    f.let(f"{x}.{name}({arguments})", None if shape is None else Value(dtype, shape))


@generates(*methods("argmax argmin"))
def position(f, name):
    x = f.tensor(packed=True)
    need(all(d.at_least(1) for d in x.shape))
    arguments, shape, gone = reduced(f, x, several=False)
    known = shape is not None and PACK not in gone
    f.let(f"{x}.{name}({arguments})", Value("I64", shape, product(gone)) if known else None)


@generates(*methods("softmax log_softmax cumsum cumprod argsort"), weight=2)
def along_an_axis(f, name):
    x = f.tensor(FLOATS if "softmax" in name else DTYPES, least=1, packed=True)
    place, axis = f.axis(x)
    result = Value("I64" if x.dtype == "Bool" else x.dtype, x.shape)
    if name == "argsort":
        result = Value("I64", x.shape, x.shape[place])
    f.let(f"{x}.{name}({axis})", result)


@generates("Tensor.top_k")
def top_k(f, name):
    x = f.tensor(least=1, packed=True)
    place, axis = f.axis(x)
    dim = x.shape[place]
    k = f.pick(size(1), size(2), dim, dim // 2, f.size())
    need(dim.at_least(k))
    shape = put(x.shape, place, k)
    f.unpack(f"{x}.top_k({k}, {axis})", x.moved(shape), Value("I64", shape, dim))


@generates("Tensor.__matmul__", weight=3)
def matmul(f, name):
    x = f.tensor(NUMBERS, least=1, packed=True)
    *rows, inner = x.shape
    columns = f.shape(0, 1)
    stack = ()
    if columns and rows and rows[-1] != PACK and f.chance(0.5):
        stack = tuple(d if d == PACK else f.pick(d, d, ONE) for d in rows[:-1])
    y = f.like(x.dtype, (*stack, inner, *columns))
    f.let(f"{x} @ {y}", Value(x.dtype, (*rows, *columns)))


@generates("outer", weight=0.7)
def outer(f, name):
    x = f.tensor(NUMBERS, most=2, packed=True)
    y = f.like(x.dtype, f.shape(0, 2))
    f.let(f"sa.outer({x}, {y})", Value(x.dtype, x.shape + y.shape))


@generates("einsum", weight=2)
def einsum(f, name):
    x = f.tensor(NUMBERS, packed=True)
    stack = x.shape[: max(PACK in x.shape, f.rng.randint(0, x.rank) * f.chance(0.3))]
    dots = "..." * bool(stack)
    sizes = dict(zip("ijkl", x.shape[len(stack) :], strict=False))
    operands, subscripts = [x], [dots + "".join(sizes)]
    for extra in "mn"[: f.pick(0, 1, 1, 2)]:
        sizes[extra] = f.size()
        letters = f.rng.choices(list(sizes), k=f.pick(0, 1, 2, 2, 3))
        lead = stack if f.chance(0.5) else ()
        operands.append(f.like(x.dtype, (*lead, *(sizes[letter] for letter in letters))))
        subscripts.append("..." * bool(lead) + "".join(letters))
    used = "".join(subscripts).replace(".", "")
    if f.chance(0.2):
        kept, arrow = sorted(letter for letter in used if used.count(letter) == 1), ""
    else:
        kept = f.rng.sample(sorted(set(used)), f.rng.randint(0, len(set(used))))
        arrow = f"->{dots}{''.join(kept)}"
    result = Value(x.dtype, (*stack, *(sizes[letter] for letter in kept)))
    f.let(f'sa.einsum("{",".join(subscripts)}{arrow}", {", ".join(map(str, operands))})', result)
