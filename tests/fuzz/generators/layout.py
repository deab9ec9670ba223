"""Ops that move, regroup, join or cut out elements."""

from ..sizes import NAMED, ONE, PACK, VARIABLES, measured, product, size, total
from ..writing import Value, need, put, written
from .registry import generates, methods


def may_divide(divisor, dim):
    """Whether there are sizes at which it does."""
    is_free = dim in (*VARIABLES, *NAMED) and divisor.at_least(1)
    return dim.is_multiple_of(divisor) or is_free


def dims(f, x):
    return [f.dim(x, place) for place in range(x.rank)]


def merged(f, x):
    """The places of a run of axes of `x`, from the first to one past the last."""
    first, last = sorted((f.axis(x)[0], f.axis(x)[0]))
    return first, last + 1


def reshape_to(f, x, texts, shape, stand_in):
    """Write the reshape, perhaps with -1 for the size at `stand_in`."""
    others = put(shape, stand_in)
    if f.chance(0.35) and all(d.at_least(1) for d in others):
        texts = put(texts, stand_in, "-1")
        if any(d.hidden for d in (*x.shape, *others)):
            shape = put(shape, stand_in, shape[stand_in].hide())
    arguments = written(texts) if f.chance(0.2) else ", ".join(texts)
    return f.let(f"{x}.reshape({arguments})", x.moved(shape))


@generates("Tensor.reshape", weight=6)
def reshape(f, name):
    x = f.tensor(least=1, packed=True)
    texts = dims(f, x)
    if f.chance(0.4):
        start, stop = merged(f, x)
        shape = (*x.shape[:start], product(x.shape[start:stop]), *x.shape[stop:])
        texts[start:stop] = [" * ".join(texts[start:stop])]
        reshape_to(f, x, texts, shape, start)
        return
    place, _ = f.axis(x)
    dim, parts = x.shape[place], f.pick(size(2), size(3), f.simple_size(), f.simple_size())
    need(may_divide(parts, dim))
    sizes, halves = [parts, dim.exactly_over(parts)], [str(parts), f"{texts[place]} // {parts}"]
    if swapped := f.chance(0.4):
        sizes, halves = sizes[::-1], halves[::-1]
    shape, texts = put(x.shape, place, *sizes), put(texts, place, *halves)
    if place >= 2 and PACK not in shape and f.chance(0.3):
        # A documented limit: when it also merges, a reshape of nothing proves no division exact.
        f.line(f"skip_if_empty({x})")
        texts = [f"{texts[0]} * {texts[1]}", *texts[2:]]
        f.let(f"{x}.reshape({', '.join(texts)})", x.moved((shape[0] * shape[1], *shape[2:])))
        return
    y = reshape_to(f, x, texts, shape, place + (not swapped))
    if f.chance(0.5) and size(0) not in x.shape:  # A reshape of nothing proves no division exact.
        whole = put(x.shape, place, dim.hide() if y.hidden else dim)
        f.let(f"{y}.flatten({place - y.rank}, {place + 1 - y.rank})", x.moved(whole))


@generates("Tensor.flatten", weight=2)
def flatten(f, name):
    x = f.tensor(packed=True)
    if f.chance(0.3):
        f.let(f"{x}.flatten()", None if PACK in x.shape else x.moved([product(x.shape)]))
        return
    start, stop = merged(f, x)
    shape = (*x.shape[:start], product(x.shape[start:stop]), *x.shape[stop:])
    f.let(f"{x}.flatten({f.spell_axis(x, start)}, {f.spell_axis(x, stop - 1)})", x.moved(shape))


@generates("Tensor.squeeze")
def squeeze(f, name):
    x = f.tensor(packed=True)
    if all(d.literal is not None for d in x.shape):
        f.let(f"{x}.squeeze()", x.moved(d for d in x.shape if d != ONE))
        return
    place = f.rng.randint(PACK in x.shape, x.rank)
    y = f.like(x.dtype, (*x.shape[:place], ONE, *x.shape[place:]))
    f.let(f"{y}.squeeze({place - x.rank - 1})", Value(x.dtype, x.shape))


def new_axis(f, x):
    """A place for an axis to be inserted, and one of the ways to write it."""
    place = f.rng.randint(PACK in x.shape, x.rank)
    return place, place - x.rank - 1 if PACK in x.shape or f.chance(0.4) else place


@generates("Tensor.unsqueeze")
def unsqueeze(f, name):
    x = f.tensor(packed=True)
    place, axis = new_axis(f, x)
    f.let(f"{x}.unsqueeze({axis})", x.moved((*x.shape[:place], ONE, *x.shape[place:])))


@generates("Tensor.permute")
def permute(f, name):
    x = f.tensor()
    order = f.rng.sample(range(x.rank), x.rank)
    axes = ", ".join(f.spell_axis(x, place) for place in order)
    f.let(f"{x}.permute({axes})", x.moved(x.shape[place] for place in order))


@generates("Tensor.transpose")
def transpose(f, name):
    x = f.tensor(least=1, packed=True)
    (i, first), (j, second) = f.axis(x), f.axis(x)
    shape = put(put(x.shape, i, x.shape[j]), j, x.shape[i])
    f.let(f"{x}.transpose({first}, {second})", x.moved(shape))


@generates(*methods("T mT"))
def transposed(f, name):
    x = f.tensor(least=2, most=2) if name == "T" else f.tensor(least=2, packed=True)
    f.let(f"{x}.{name}", x.moved((*x.shape[:-2], x.shape[-1], x.shape[-2])))


@generates("Tensor.broadcast_to")
def broadcast_to(f, name):
    shape = f.tensor(packed=True).shape
    x = f.stretchable("F32", shape)
    f.let(f"{x}.broadcast_to({written(shape)})", x.moved(shape))


@generates("Tensor.narrow", weight=1.5)
def narrow(f, name):
    x = f.tensor(least=1, packed=True)
    place, axis = f.axis(x)
    dim = x.shape[place]
    start = f.pick(size(0), size(1), dim // 2, dim - 1, f.size())
    length = f.pick(size(1), size(2), dim - start, dim // 2, f.size())
    need(start.at_least(0) and length.at_least(0) and dim.at_least(start + length))
    f.let(f"{x}.narrow({axis}, {start}, {length})", x.moved(put(x.shape, place, length)))


@generates("Tensor.flip", weight=0.5)
def flip(f, name):
    x = f.tensor(least=1, packed=True)
    f.let(f"{x}.flip({f.axis(x)[1]})", x)


@generates(*methods("tril triu"), weight=0.7)
def triangle(f, name):
    x = f.tensor(least=2, packed=True)
    f.let(f"{x}.{name}({f.pick('', '1', '-1', 'a')})", Value(x.dtype, x.shape))


@generates("Tensor.repeat")
def repeat(f, name):
    x = f.tensor()
    counts = [f.pick(ONE, ONE, size(2), f.simple_size()) for _ in x.shape]
    shape = (dim * count for dim, count in zip(x.shape, counts, strict=True))
    f.let(f"{x}.repeat({', '.join(map(str, counts))})", x.moved(shape))


@generates("Tensor.pad")
def pad(f, name):
    x = f.tensor()
    widths = [[f.pick(size(0), size(0), ONE, f.size()) for _ in "ab"] for _ in x.shape]
    shape = tuple(total([dim, *pair]) for dim, pair in zip(x.shape, widths, strict=True))
    f.let(f"{x}.pad({written([written(pair) for pair in widths])})", Value(x.dtype, shape))


def sequence(f, items):
    return written(items) if f.chance(0.5) else f"[{', '.join(map(str, items))}]"


@generates("concat", weight=3)
def concat(f, name):
    x = f.tensor(least=1, packed=True)
    place, axis = f.axis(x)
    lengths = [f.pick(x.shape[place], f.size()) for _ in range(f.pick(0, 1, 1, 2))]
    parts = [x, *(f.like(x.dtype, put(x.shape, place, length)) for length in lengths)]
    shape = put(x.shape, place, total([x.shape[place], *lengths]))
    f.let(f"sa.concat({sequence(f, parts)}, {axis})", Value(x.dtype, shape))


@generates("stack", weight=1.5)
def stack(f, name):
    x = f.tensor(packed=True)
    place, axis = new_axis(f, x)
    parts = [x, *(f.like(x.dtype, x.shape) for _ in range(f.pick(0, 1, 2)))]
    text, count = sequence(f, parts), size(len(parts))
    if f.chance(0.2):
        text, count = f"[{x} for _ in range(3)]", size(3).hide()
    shape = (*x.shape[:place], count, *x.shape[place:])
    f.let(f"sa.stack({text}, {axis})", Value(x.dtype, shape))


@generates("meld", "Tensor.unmeld", weight=1.5)
def meld(f, name):
    x = f.tensor()
    y = f.like(x.dtype, f.shape(0, 2))
    length = product(x.shape) + product(y.shape)
    whole = f.let(f"sa.meld({sequence(f, [x, y])})", Value(x.dtype, (length,)))
    if name == "unmeld":
        shapes = sequence(f, [f.pick(f"{t}.shape", written(t.shape)) for t in (y, x)])
        f.unpack(f"{whole}.unmeld({shapes})", Value(x.dtype, y.shape), Value(x.dtype, x.shape))


@generates("Tensor.split", weight=1.5)
def split(f, name):
    x = f.tensor(least=1, packed=True)
    place, axis = f.axis(x)
    dim = x.shape[place]
    first = f.pick(ONE, dim // 2, dim // 3, f.size())
    need(dim.at_least(first))
    sizes = f.rng.sample([first, dim - first], 2)
    pieces = (x.moved(put(x.shape, place, length)) for length in sizes)
    f.unpack(f"{x}.split({sequence(f, sizes)}, {axis})", *pieces)


@generates("Tensor.chunk", weight=1.5)
def chunk(f, name):
    x = f.tensor(least=1, packed=True)
    place, axis = f.axis(x)
    if f.chance(0.15):
        f.let(f"{x}.chunk({f.pick('a', 'steps', 'b + 1')}, {axis})")
        return
    n = f.pick(1, 2, 2, 3, 4)
    lengths = [(x.shape[place] + (n - 1 - piece)) // n for piece in range(n)]
    pieces = (x.moved(put(x.shape, place, length)) for length in lengths)
    parts = f.unpack(f"{x}.chunk({n}, {axis})", *pieces)
    if f.chance(0.3):
        f.let(f"sa.concat({written(parts)}, {place - x.rank})", x)


def cut(f, dim):
    """A slice of an axis, and its length."""
    step = f.pick(1, 1, 1, 1, 2, 3, -1, -2)
    ends = [size(0), ONE, size(2), size(-1), size(-2), dim // 2, dim - 1, dim - 2, dim, f.size()]
    start, stop = (f.pick(*ends) if f.chance(0.5) else None for _ in "ab")
    given = [bound for bound in (start, stop) if bound is not None]
    need(all(b.literal is not None or b.at_least(0) for b in given))
    first, last = (b if b is None or b.at_least(0) else dim + b for b in (start, stop))
    if step > 0:
        low, high = first or size(0), last or dim
    else:
        low, high = size(0) if last is None else last + 1, dim if first is None else first + 1
    need(low.at_least(0) and high.at_least(low) and dim.at_least(high))
    need(all(bound is None or bound.at_least(0) for bound in (first, last)))
    length = (high - low + (abs(step) - 1)) // abs(step)
    if any(bound.literal is None and "-" in bound.source for bound in given):
        need(length != ONE)  # The checker may see that, and warn where it is stretched.
        length = length.hide()  # Below zero, such a bound counts from the end.
    text = f"{start or ''}:{stop or ''}" + f":{step}" * (step != 1)
    return text, length if given or abs(step) > 1 else dim


@generates("Tensor.__getitem__", weight=7)
def subscript(f, name):
    x = f.tensor(packed=True)
    if x.rank and PACK not in x.shape and f.chance(0.25):
        look_up(f, x)
        return
    count = f.rng.randint(0, x.rank - (PACK in x.shape))
    from_end = PACK in x.shape or f.chance(0.25)
    items, shape = [], []
    for dim in x.shape[x.rank - count :] if from_end else x.shape[:count]:
        if f.chance(0.25):
            position = f.pick(size(0), ONE, size(-1), dim // 2, dim - 1)
            need(dim.at_least(position + 1) and (dim + position).at_least(0) and dim.at_least(1))
            items.append(position)
        else:
            text, length = cut(f, dim)
            items.append(text)
            shape.append(length)
        if f.chance(0.15):
            items.append("None")
            shape.append(ONE)
    if from_end:
        items, shape = ["...", *items], [*x.shape[: x.rank - count], *shape]
    else:
        shape += x.shape[count:]
    f.let(f"{x}[{', '.join(map(str, items)) or '...'}]", x.moved(shape))


def look_up(f, x):
    place, _ = f.axis(x)
    if f.chance(0.5):
        index = f.index(f.shape(0, 2), x.shape[place])
        f.let(f"{x}[{':, ' * place}{index}]", x.moved(put(x.shape, place, *index.shape)))
        return
    covered = x.shape[place : place + f.pick(1, 2)]
    mask, name = f.like("Bool", covered), f.variable()
    count = measured(f"{name}.shape[{place}]", product(covered).largest)
    shape = (*x.shape[:place], count, *x.shape[place + len(covered) :])
    f.let(f"{x}[{':, ' * place}{mask}]", x.moved(shape), name)
