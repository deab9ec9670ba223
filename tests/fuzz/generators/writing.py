"""Subscripts with several tensors, and writes through `at`."""

from ..sizes import ONE, size
from ..writing import DTYPES, NUMBERS, Value, need, put
from .registry import generates


def key_into(f, x):
    """A key of indices and slices, and the shape of what it selects."""
    shared, items, kept, places = f.shape(0, 2), [], [], []
    for place, dim in enumerate(x.shape[: f.rng.randint(1, x.rank)]):
        if f.chance(0.6):
            own = [ONE if places and f.chance(0.2) else d for d in shared]
            items.append(str(f.index(own, dim)))
            places.append(place)
        elif dim.at_least(1) and f.chance(0.3):
            items.append("1:")
            kept.append(dim - 1)
        else:
            items.append(":")
            kept.append(dim)
    kept += x.shape[len(items) :]
    if places:
        at = places[0] if places[-1] - places[0] < len(places) else 0
        kept[at:at] = shared
    return ", ".join(items), tuple(kept)


@generates("several indices", weight=1.5)
def several_indices(f, name):
    x = f.tensor(least=2)
    key, shape = key_into(f, x)
    f.let(f"{x}[{key}]", x.moved(shape))


@generates("narrow from a tensor", weight=0.5)
def window(f, name):
    x = f.tensor(least=1, packed=True)
    place, axis = f.axis(x)
    length = f.pick(ONE, size(2), x.shape[place] // 2, f.size())
    need(x.shape[place].at_least(length))
    f.let(f"{x}.narrow({axis}, sa.tensor(0), {length})", x.moved(put(x.shape, place, length)))


@generates("Tensor.at.__getitem__", "Tensor.at.set", "Tensor.at.add", weight=3)
def write(f, name):
    x = f.tensor(NUMBERS if name == "add" else DTYPES, least=1)
    key, shape = key_into(f, x)
    value = "True" if f.chance(0.2) else f.stretchable(x.dtype, shape)
    f.let(f"{x}.at[{key}].{'add' if name == 'add' else 'set'}({value})", Value(x.dtype, x.shape))
