"""Branches, loops and arithmetic on dims as values."""

from ..sizes import measured, one_of
from ..writing import DTYPES, Value, need, put
from .registry import add_statement, generates


def either(name, x, y):
    """What is known of a variable that may be `x` or `y`."""
    if (x.dtype, x.rank) != (y.dtype, y.rank):
        return None
    shape = (
        (a if a.hidden else b) if a == b else one_of(f"{name}.shape[{i}]", a, b)
        for i, (a, b) in enumerate(zip(x.shape, y.shape, strict=True))
    )
    return Value(x.dtype, tuple(shape))


@generates("branch", weight=2.5)
def branch(f, name):
    x = f.tensor()
    place = f.rng.randrange(max(x.rank, 1))
    dtype = x.dtype if f.chance(0.9) else f.pick(*DTYPES)
    y = f.like(dtype, f.pick(x.shape, put(x.shape, place, f.size()), x.shape[::-1], f.shape()))
    result = f.variable()
    if f.chance(0.3):
        f.let(f"{x} if flag else {y}", either(result, x, y), result)
    else:
        f.let(x, name=result)
        with f.block("if flag:"):
            add_statement(f)
            f.line(f"{result} = {y}")
        f.reveal(result, either(result, x, y))
    if either(result, x, y) is None:
        f.let(f.pick("{0}[None]", "{0}.flatten()", "{0}.sum()", "sa.ones_like({0})").format(result))


@generates("one arm", weight=2)
def one_arm(f, name):
    """An op that must suit each arm of a branch, though the arms differ in length."""
    width, out = f.known_sizes(2)
    first, second = (f.like("F32", (rows, width)) for rows in f.known_sizes(2))
    state = f.bind(first)
    match f.rng.randrange(4):
        case 0:
            state = f.bind(f"{first} if flag else {second}")
        case 1:
            with f.block("if flag:"):
                f.line(f"{state} = {state}{'.T' if f.errs() else '[::2]'}")
        case 2:
            with f.block("if flag:"):
                add_statement(f)
                f.line(f"{state} = sa.concat(({state}, {second}))")
        case _:
            with f.block("if steps > 3:"):
                f.line(f"{state} = {second}")
            with f.block("elif flag:"):
                add_statement(f)
            with f.block("else:"):
                f.line(f"{state} = {state}.sum(0, keepdims=True)")
    weight = f.like("F32", (width, out))
    projected = f.pick(f"{state} @ {weight}", f"nn.Linear({width}, {out}, key=KEY)({state})")
    f.let(f"{f.let(projected)}.sum(0)", Value("F32", (out,)))


@generates("loop", weight=2.5)
def loop(f, name):
    x = f.tensor(least=1)
    place, _ = f.axis(x)
    state, dim = f.variable(), x.shape[place]
    piece = f.like(x.dtype, put(x.shape, place, f.simple_size()))
    length = f"{state}.shape[{place}]"
    changed = put(x.shape, place, one_of(length, dim, measured(length, dim.largest + 24)))
    rotation = ", ".join(map(str, [*range(1, x.rank), 0]))
    body, shape = f.pick(
        (f"sa.concat(({state}, {piece}), {place})", changed),
        (f"{state}[{':, ' * place}::2]", changed),
        (f"{state}.flip({place})", x.shape),
        (f"sa.where({state} == {x}, {x}, {state})", x.shape),
        (f"{state}.permute({rotation})", None),
    )
    need(x.moved(changed).elements <= 20_000)
    f.let(x, name=state)
    with f.block("for _ in range(steps):"):
        f.let(body, name=state)
    f.reveal(state, shape and Value(x.dtype, shape))


@generates("Tensor.__iter__")
def rows(f, name):
    x, row = f.tensor(least=1), f.variable()
    need(x.shape[0].largest <= 8)
    with f.block(f"for {row} in {x}:"):
        f.reveal(row, x.moved(x.shape[1:]))
        add_statement(f)


@generates("arithmetic", weight=1.5)
def arithmetic(f, name):
    x = f.tensor(least=1)
    sizes = f.unpack(f"{x}.shape", *[None] * x.rank)
    terms = [f.pick(*sizes, *sizes, f.size()) for _ in range(4)]
    signs = f.rng.choices(["+", "-", "*", "//"], k=3)
    need(not (signs[2] == "//" and str(terms[3]) == "0"))
    f.let("(({0} {4} {1}) {5} {2}) {6} {3}".format(*terms, *signs))
