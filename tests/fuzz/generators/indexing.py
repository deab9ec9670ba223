"""Ops that read or write at the positions in an index tensor."""

from ..sizes import PACK, measured, product, size
from ..writing import DTYPES, NUMBERS, Value, need, put, written
from .registry import generates, methods


def read_or_write(f, x, name, index, options, selection):
    """Read `selection` from `x` or, if the op takes a source, write one of that shape."""
    if name in ("gather", "index_select", "gather_at"):
        result = Value(x.dtype, selection) if "padding" in options else x.moved(selection)
        f.let(f"{x}.{name}({index}{options})", result)
    else:
        source = f.like(x.dtype, selection)
        f.let(f"{x}.{name}({index}, {source}{options})", Value(x.dtype, x.shape))


@generates("Tensor.select", weight=1.5)
def select(f, name):
    x = f.tensor(least=1, packed=True)
    place, _ = f.axis(x)
    f.let(f"{x}.select({f.index(x.shape[:place], x.shape[place])})", x.moved(put(x.shape, place)))


@generates(*methods("gather scatter_add"), weight=3)
def gather(f, name):
    x = f.tensor(DTYPES if name == "gather" else NUMBERS, least=1, packed=True)
    place, axis = f.axis(x)
    count = f.rng.randint(place + 1, x.rank)
    leading = put(x.shape[:count], place, f.size())
    options = "" if place == count - 1 and f.chance(0.5) else f", axis={axis}"
    read_or_write(f, x, name, f.index(leading, x.shape[place]), options, leading + x.shape[count:])


@generates(*methods("index_select index_add index_max index_min"), weight=3.5)
def index_select(f, name):
    x = f.tensor(DTYPES if name == "index_select" else NUMBERS, least=1, packed=True)
    place, axis = f.axis(x)
    shape = f.shape(0, 2)
    options = "" if place == 0 and f.chance(0.5) else f", axis={axis}"
    if name in ("index_select", "index_add") and f.chance(0.2):
        options += f", padding_index={f.pick(0, -1)}"
    read_or_write(f, x, name, f.index(shape, x.shape[place]), options, put(x.shape, place, *shape))


@generates("Tensor.index_exclude")
def index_exclude(f, name):
    x = f.tensor(least=1, packed=True)
    place, axis = f.axis(x)
    index, result = f.index(f.shape(0, 2), x.shape[place]), f.variable()
    kept = measured(f"{result}.shape[{place - x.rank}]", x.shape[place].largest)
    f.let(f"{x}.index_exclude({index}, {axis})", x.moved(put(x.shape, place, kept)), result)


@generates("Tensor.take")
def take(f, name):
    x = f.tensor()
    shape = f.pick(f.shape(0, 2), (PACK,))
    need(not (f.nested and PACK in shape))
    f.let(f"{x}.take({f.index(shape, product(x.shape))})", x.moved(shape))


@generates(*methods("gather_at scatter_at scatter_add_at"), weight=2.5)
def at_coordinates(f, name):
    x = f.tensor(NUMBERS if name == "scatter_add_at" else DTYPES)
    count, depth = f.size(), f.rng.randint(0, x.rank)
    if depth == 1:
        coords = f.index((count, size(1)), x.shape[0])
    else:
        coords = f"sa.zeros({written((count, depth))}, I64)"
    read_or_write(f, x, name, coords, "", (count, *x.shape[depth:]))
