"""Reading, writing, layout and the index kernels beside PyTorch's. Sizes may be 0."""

import random
import zlib

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn

torch = pytest.importorskip("torch")

from torch.nn import functional  # noqa: E402

from .cases import Draw, put  # noqa: E402
from .test_pytorch import compare  # noqa: E402

TRIALS = 25


def any_shape(draw, least, most=3):
    return tuple(draw.size(0) for _ in range(draw.rng.randint(least, most)))


def with_key(draw):
    """The inputs, and a key into `x` whose indices broadcast and repeat."""
    shape, shared = draw.shape(least=1), any_shape(draw, 1, 2)
    inputs, items = {"x": draw.floats(*shape)}, []
    for axis, size in enumerate(shape):
        items.append(draw.rng.choice((f"i{axis}", f"i{axis}", ":", "1:", "::2")))
        if items[-1].startswith("i"):
            own = tuple(draw.rng.choice((n, n, 1)) for n in shared)
            inputs[items[-1]] = draw.positions(*own, into=size)
    return inputs, lambda given: eval(f"np.s_[{', '.join(items)},]", {"np": np} | given)


def subscript(draw):
    inputs, key = with_key(draw)

    def read(x, **indices):
        return x[key(indices)]

    return read, read, inputs


def write(draw, name):
    inputs, key = with_key(draw)
    shape = inputs["x"].shape
    places = np.arange(inputs["x"].size).reshape(shape)[key(inputs)]
    inputs["v"] = draw.floats(*draw.stretchable(places.shape))
    entries = np.arange(places.size)
    if name == "set":  # PyTorch leaves open which of two writes wins, so it is given the last.
        entries = np.array([*dict(zip(places.flat, entries, strict=True)).values()], np.int64)

    def theirs(x, v, **_):
        values = v.expand(places.shape).flatten()[entries]
        index = (torch.tensor(places.ravel()[entries]),)
        return x.flatten().index_put(index, values, accumulate=name == "add").reshape(shape)

    return lambda x, v, **indices: getattr(x.at[key(indices)], name)(v), theirs, inputs


def at_set(draw):
    return write(draw, "set")


def at_add(draw):
    return write(draw, "add")


def at_mask(draw):
    x = draw.floats(*any_shape(draw, 1))
    mask = draw.floats(*x.shape[: draw.rng.randint(1, x.ndim)]) > 0
    inputs = {"x": x, "m": mask, "v": draw.floats(*x[mask].shape)}
    return lambda x, m, v: x.at[m].set(v), lambda x, m, v: x.index_put((m,), v), inputs


def along(draw):
    shape = any_shape(draw, 1)
    return draw.floats(*shape), draw.rng.randrange(len(shape))


def narrow(draw):
    x, axis = along(draw)
    length = draw.rng.randint(0, x.shape[axis])

    def cut(x, start):
        return x.narrow(axis, start, length)

    return cut, cut, {"x": x, "start": draw.positions(into=x.shape[axis] - length + 1)}


def roll(draw):
    (x, axis), shift = along(draw), draw.rng.randint(-7, 7)
    return lambda x: x.roll(shift, axis), lambda x: x.roll(shift, axis), {"x": x}


def repeat_interleave(draw):
    (x, axis), count = along(draw), draw.size(0)

    def repeated(x, counts=count):
        return x.repeat_interleave(counts, axis)

    each = {"counts": draw.positions(x.shape[axis], into=3)} if draw.rng.random() < 0.5 else {}
    return repeated, repeated, {"x": x} | each


def diagonal(draw):
    x = draw.floats(*any_shape(draw, 2, 4))
    return lambda x: x.diagonal(), lambda x: x.diagonal(0, -2, -1), {"x": x}


def pad(draw):
    x = draw.floats(draw.size(0), *draw.shape(3, 3))
    ours, theirs = draw.rng.choice((("reflect", "reflect"), ("edge", "replicate")))
    rows, columns = ([draw.rng.randrange(n) for _ in "ab"] for n in x.shape[2:])
    return (
        lambda x: x.pad(((0, 0), (0, 0), rows, columns), mode=ours),
        lambda x: functional.pad(x, (*columns, *rows), theirs),
        {"x": x},
    )


def rearrange(draw):
    b, t, h, k = draw.size(0), draw.size(0), draw.size(), draw.size(0)
    return (
        lambda x: sa.rearrange(x, "... t (h k) -> (h ...) k t", h=h),
        lambda x: x.reshape(b, t, h, k).permute(2, 0, 3, 1).reshape(h * b, k, t),
        {"x": draw.floats(b, t, h * k)},
    )


def index_min(draw):
    (x, axis), count = draw.along(), draw.size(0)
    index = draw.positions(count, into=x.shape[axis])
    lined_up = put((1,) * x.ndim, axis, count)

    def theirs(x, index, source):
        return x.scatter_reduce(axis, index.reshape(lined_up).expand_as(source), source, "amin")

    # Rounding makes ties.
    source = draw.floats(*put(x.shape, axis, count)).round()
    inputs = {"x": x.round(), "index": index, "source": source}
    return lambda x, index, source: x.index_min(index, source, axis), theirs, inputs


def embedding_bag(draw):
    table, length = draw.floats(draw.size(), draw.size()), draw.size(0) * 2
    offsets = np.sort(np.append(draw.positions(draw.size(0), into=length + 1), 0))
    mode, sparse = draw.rng.choice(("sum", "mean")), draw.rng.random() < 0.5

    def theirs(table, index, offsets):
        # Its own op has no second derivative. Being linear, it is known by what it makes of `eye`.
        eye = torch.eye(len(table), dtype=table.dtype)
        return functional.embedding_bag(index, eye, offsets, mode=mode) @ table

    inputs = {"table": table, "index": draw.positions(length, into=len(table)), "offsets": offsets}
    return lambda **given: nn.embedding_bag(**given, mode=mode, sparse=sparse), theirs, inputs


def segment_softmax(draw):
    scores, n = draw.floats(*any_shape(draw, 1)) * draw.rng.choice((1, 1000)), draw.size()

    def theirs(scores, index):
        out = torch.zeros_like(scores)
        for segment in range(n):
            out = out.index_put((index == segment,), scores[index == segment].softmax(0))
        return out

    inputs = {"scores": scores, "index": draw.positions(len(scores), into=n)}
    return lambda scores, index: nn.segment_softmax(scores, index, n), theirs, inputs


def seeded(name):
    return Draw(random.Random(name), np.random.default_rng(zlib.crc32(name.encode())))


@pytest.mark.parametrize(
    "case",
    [
        *(subscript, at_set, at_add, at_mask, narrow, roll, repeat_interleave, diagonal, pad),
        *(rearrange, index_min, embedding_bag, segment_softmax),
    ],
)
def test_values_and_derivatives(case):
    draw = seeded(case.__name__)
    for _ in range(TRIALS):
        compare(*case(draw), draw)


def test_searches_and_counts():
    draw = seeded("searches")
    for _ in range(TRIALS):
        x = draw.positions(*any_shape(draw, 1), into=4)
        rows = np.sort(draw.positions(*draw.rng.choice(((), x.shape[:-1])), draw.size(0), into=4))
        ours, theirs, side = sa.tensor(x), torch.tensor(x), draw.rng.choice(("left", "right"))
        for found, expected in (
            (
                sa.searchsorted(sa.tensor(rows), ours, side),
                torch.searchsorted(torch.tensor(rows), theirs, side=side),
            ),
            (sa.bincount(ours, 5), theirs.flatten().bincount(minlength=5)),
            (sa.unique(ours), theirs.unique()),
            (ours.nonzero(), theirs.nonzero()),
        ):
            np.testing.assert_array_equal(found.numpy(), expected.numpy(), strict=True)
