"""Ops that make a tensor or a number, or make a claim about a tensor."""

from ..sizes import NAMED, ONE, PACK, measured, product, size
from ..writing import DTYPES, FLOATS, INTEGERS, Value, dtype_value, need, put, written
from .registry import generates


def target(f):
    """A shape, and one of the ways to write it."""
    if f.chance(0.5):
        shape = f.shape()
        return shape, written(shape)
    x = f.tensor(packed=True)
    return x.shape, f.pick(f"{x}.shape", written([f.dim(x, place) for place in range(x.rank)]))


def nested_list(lengths, leaf):
    return f"[{', '.join([nested_list(lengths[1:], leaf)] * lengths[0])}]" if lengths else leaf


@generates("tensor")
def tensor(f, name):
    if f.chance(0.3):
        x = f.tensor(packed=True)
        text, shape = f.pick((x, x.shape), (f"[{x}, {x}]", (size(2), *x.shape)))
        f.let(f"sa.tensor({text})", Value(x.dtype, shape))
        return
    if f.chance(0.2):
        leaf = f.pick("1", "0.5", "flag", "[1, 2]")
        # A documented limit: an empty list has no items to give it its dtype or its inner axes.
        count = "steps" if leaf == "0.5" else "steps + 1"
        f.let(f"sa.tensor([{leaf} for _ in range({count})])")
        return
    lengths = [f.pick(1, 2, 3) for _ in range(f.pick(0, 1, 2))]
    leaf, dtype = f.pick(("1", "I64"), ("a", "I64"), ("0.5", "F32"), ("True", "Bool"))
    if f.chance(0.15):
        leaf, dtype = "[]", "F32"
    shape = tuple(map(size, lengths + [0] * (leaf == "[]")))
    wanted = f.pick(None, None, *DTYPES)
    option = f", {dtype_value(wanted)}" if wanted else ""
    f.let(f"sa.tensor({nested_list(lengths, leaf)}{option})", Value(wanted or dtype, shape))


@generates("indices")
def indices(f, name):
    into = f.size()
    need(into.at_least(1))
    if f.chance(0.5):
        x = f.tensor(INTEGERS, packed=True)
        f.let(f"sa.indices({x} * 0, into={into})", Value("I64", x.shape, into))
    else:
        count = f.pick(0, 1, 3)
        f.let(
            f"sa.indices({nested_list([count], '0')}, {into})", Value("I64", (size(count),), into)
        )


@generates("zeros", "ones", "full", weight=2)
def filled(f, name):
    shape, text = target(f)
    dtype = f.pick(*DTYPES)
    value = ("True, " if dtype == "Bool" else "1, ") if name == "full" else ""
    f.let(f"sa.{name}({text}, {value}{dtype_value(dtype)})", Value(dtype, shape))


@generates("zeros_like", "ones_like", weight=0.5)
def filled_like(f, name):
    x = f.tensor(packed=True)
    f.let(f"sa.{name}({x})", Value(x.dtype, x.shape))


@generates("eye", weight=0.5)
def eye(f, name):
    n = f.size()
    f.let(f"sa.eye({n})", Value("F32", (n, n)))


@generates("random.permutation", weight=0.5)
def permutation(f, name):
    n = f.size()
    f.let(f"sa.random.permutation(KEY, {n})", Value("I64", (n,), n))


@generates("Tensor.item", weight=0.4)
def item(f, name):
    x = f.like("F32", [ONE] * f.pick(0, 1, 2))
    f.let(f.pick(f"{x}.item()", f"float({x})", f"int({x} > 0)"))


@generates("Tensor.numel", weight=0.7)
def numel(f, name):
    x = f.tensor(packed=True)
    count = f.let(f"{x}.numel()")
    f.let(f"sa.ones(({count},))", None if PACK in x.shape else Value("F32", (product(x.shape),)))


@generates("Tensor.realize")
def realize(f, name):
    x = f.tensor()
    claims, shape = [], []
    for dim in x.shape:
        # One size to a name: an axis takes only the name that stands for its size.
        named = next((axis for axis in NAMED if axis == dim), None)
        options = [(dim.source, dim), ("int", dim.hide())]
        claim, known = f.pick(*options, *([(named.annotation, named)] if named else []))
        claims.append(claim)
        shape.append(known)
    claims += [f"dtype={dtype_value(x.dtype)}"] * f.chance(0.3)
    f.let(f"{x}.realize({', '.join(claims)})", Value(x.dtype, tuple(shape)))


@generates("batches", weight=0.7)
def batches(f, name):
    x = f.tensor(least=1)
    y = f.like("I64", (x.shape[0], *f.shape(0, 1)))
    rows, drop_last = f.pick(size(2), size(3), f.simple_size()), f.chance(0.5)
    need(rows.at_least(1))
    drop_last |= rows in NAMED  # A shorter batch would give the name a second size.
    first, second = f.variable(), f.variable()
    options = f"size={rows}, key={f.pick('KEY', 'None')}, drop_last={drop_last}"
    with f.block(f"for {first}, {second} in sa.batches({x}, {y}, {options}):"):
        length = rows if drop_last else measured(f"{first}.shape[0]", rows.largest)
        f.reveal(first, x.moved(put(x.shape, 0, length)))
        f.reveal(second)


@generates("random.split", weight=0.3)
def split(f, name):
    n = f.size()
    f.let(f"sa.random.split(KEY, {n})", Value("I64", (n, size(2))))


@generates("random.uniform", "random.normal", "random.randint")
def draws(f, name):
    shape, text = target(f)
    dtype = "I64" if name == "randint" else f.pick(*FLOATS)
    options = f.pick("0, 3", "0, a", "1, b + 2") if name == "randint" else dtype_value(dtype)
    f.let(f"sa.random.{name}(KEY, {text}, {options})", Value(dtype, shape))


@generates("random.categorical", weight=0.7)
def categorical(f, name):
    x = f.tensor(FLOATS, least=1, packed=True)
    place, axis = f.axis(x)
    need(x.shape[place].at_least(1))
    result = Value("I64", put(x.shape, place), x.shape[place])
    f.let(f"sa.random.categorical(KEY, {x}, {axis})", result)


@generates("random.gamma", weight=0.3)
def gamma(f, name):
    x = f.tensor(FLOATS, packed=True)
    f.let(f"sa.random.gamma(KEY, sa.ones_like({x}))", x)
