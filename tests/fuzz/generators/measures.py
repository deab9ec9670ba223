"""Sizes and scalars as Python computes them, and as they come from NumPy or from a config."""

from ..sizes import NAMED, NEWTYPES, PACK, VARIABLES, product, size
from ..writing import FLOATS, Value, need, put, written
from .registry import generates

_NUMPY = {"F32": "np.float32", "F64": "np.float64", "I64": "np.int64"}


@generates("len")
def length(f, name):
    x = f.tensor(least=1)
    need(f.may_count(x.shape[0]))
    if f.chance(0.6):
        f.let(f"sa.eye(len({x}))", Value("F32", x.shape[:1] * 2))
        return
    counter = f.bind(f"len({x})")
    with f.block(f"while {counter} > 1:"):
        f.line(f"{counter} -= 1")
    f.let(f"sa.ones(({counter},))")


@generates("prod")
def prod(f, name):
    x = f.tensor(least=2)
    rest = f.pick(f"{x}.shape[1:]", written(x.shape[1:]))
    flat = x.moved((x.shape[0], product(x.shape[1:])))
    f.let(f"{x}.reshape({f.dim(x, 0)}, math.prod({rest}))", flat)


@generates("power", weight=0.7)
def power(f, name):
    x, exponent = f.tensor(least=1), f.pick(0, 1, 2, 2, 3)
    count = product(x.shape[-1:] * exponent)
    need(count.largest <= 200 and not x.hidden and f.may_count(count))
    f.let(f"sa.ones(({f.dim(x, x.rank - 1)} ** {exponent},))", Value("F32", (count,)))


@generates("ndim", weight=0.5)
def ndim(f, name):
    x = f.tensor(FLOATS, least=1)
    text, shape = f.pick(
        (f"{x}.sum({x}.ndim - 1)", x.shape[:-1]),
        (f"{x}.unsqueeze({x}.ndim)", (*x.shape, size(1))),
    )
    f.let(text, x.moved(shape))


@generates("window", weight=2)
def window(f, name):
    x = f.tensor(least=1)
    place = f.rng.randrange(x.rank)
    start, count = f.pick("steps % 3", "u", "a"), f.pick(size(1), size(2), f.simple_size())
    need(x.shape[place].at_least(count + (VARIABLES[0] if start == "a" else 2)))
    start = f.bind(start) if f.chance(0.5) else start
    cut = f"{':, ' * place}{start} : {start} + {count}"
    f.let(f"{x}[{cut}]", x.moved(put(x.shape, place, count)))


@generates("default", weight=0.7)
def default(f, name):
    (width,) = f.known_sizes(1)
    given, found = f.pick(("", size(3)), (width, width), (f"width={width}", width))
    f.let(f"filled({given}) + {f.like('F32', (found,))}", Value("F32", (found,)))


@generates("Any scalar", weight=1.5)
def any_scalar(f, name):
    x = f.tensor(FLOATS, least=1, packed=True)
    width = f"({x}.shape[-1] + 1)"
    scalar = f.pick(f"{width} ** -0.5", f"np.sqrt({width})", "2**steps", f"math.sqrt({width})")
    scalar = f.bind(scalar) if f.chance(0.3) else scalar
    scaled = f.let(f.pick(f"{x} * {scalar}", f"{x} / {scalar}", f"{x} + {scalar}"), x)
    f.let(f"{scaled} - {f.like(x.dtype, x.shape)}", x)


@generates("Any size")
def any_size(f, name):
    rows, width = f.known_sizes(2)
    loose = f.pick(f"{width} * 2 ** (steps % 1)", f"opaque({width})")
    loose = f.bind(loose) if f.chance(0.4) else loose
    if f.chance(0.5):
        y = f.let(f"sa.ones(({rows}, {loose}))")
    else:
        y = f.let(f"nn.Linear({rows}, {loose}, key=KEY).weight")
    other = f.like("F32", (rows, width))
    f.let(f.pick(f"{y} @ {other}.T", f"dot({other}, {y})", f"{y}.T @ {other}"))


@generates("flat index")
def flat_index(f, name):
    x = f.known(least=2, most=2)
    rows, columns = x.shape
    need(rows.at_least(1) and columns.at_least(1))
    flat = f.let(f"{x}.flatten().argsort(0)", Value("I64", (rows * columns,), rows * columns))
    row = f.let(f"{flat} // {f.dim(x, 1)}", Value("I64", flat.shape, rows))
    column = f.let(f"{flat} % {f.dim(x, 1)}", Value("I64", flat.shape, columns))
    f.let(f"{x}[{column if f.errs() else row}]", x.moved((*flat.shape, columns)))


@generates("NumPy")
def through_numpy(f, name):
    x = f.known(tuple(_NUMPY), least=1)
    # An array is no place for the tracers of a transform.
    need(not f.nested and f.may_count(*x.shape))
    array = f.let(f"{x}.numpy()")
    if f.chance(0.4):
        sizes = ", ".join(
            d.annotation if d.literal is None else f"Literal[{d.literal}]" for d in x.shape
        )
        need("[" not in sizes.replace("Literal[", ""))
        given = f.like(x.dtype, x.shape)
        array = f.bind(
            f"{given}.numpy()", f"np.ndarray[tuple[{sizes}], np.dtype[{_NUMPY[x.dtype]}]]"
        )
    f.let(f"sa.tensor({array})", Value(x.dtype, x.shape))


@generates("config")
def config(f, name):
    need(not f.nested)
    (batch, _), (wide, deep) = NAMED, NEWTYPES
    settings = f.bind("Config(batch, wide, deep)")
    model = f.bind(f"Model({settings})")
    x = f.let(f"{model}.start", Value("F32", (batch, wide)))
    x = f.pick(x, f.like("F32", (*f.shape(0, 1), wide)))
    need(not x.hidden)
    y = f.let(f"{model}({x})", x.moved((*x.shape[:-1], deep * 2)))
    f.let(f"{y} @ sa.ones((2 * {settings}.deep,))", x.moved(x.shape[:-1]))


@generates("pack in the middle", weight=1.5)
def middle_pack(f, name):
    need(not f.nested)
    first, last, out = f.known_sizes(3)
    x = f.like("F32", (first, PACK, last))
    text, shape = f.pick(
        (f"{x}.sum(0)", (PACK, last)),
        (f"{x}.softmax(0).sum(-1)", (first, PACK)),
        (f"{x}.transpose(0, -1)", (last, PACK, first)),
        (f"{x}[:, None]", (first, size(1), PACK, last)),
        (f"sa.concat(({x}, {x}))", (first * 2, PACK, last)),
        (f"{x} * sa.ones({x}.shape[1:])", x.shape),
        (f"{x} @ {f.like('F32', (last, out))}", (first, PACK, out)),
        (f"{x}.flatten(1).sum(1)", (first,)),
        (f"{x}.reshape({x}.shape[0], math.prod({x}.shape[1:])).sum(1)", (first,)),
        (f"sa.vmap(lambda t: t.sum(-1))({x})", (first, PACK)),
    )
    f.let(text, x.moved(shape))
