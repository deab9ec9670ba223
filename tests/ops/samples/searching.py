"""Samples of ops that find or count values, and of those on bags and segments."""

import numpy as np

from .sample import bools, floats, ints, positions, sample


def _index_min(x, index, source):
    out = x.copy()
    np.minimum.at(out, index, source)
    return out


def _search_rows(rows, values):
    found = [np.searchsorted(*pair) for pair in zip(rows, values, strict=True)]
    return np.array(found, np.int64).reshape(values.shape)


def _bags(mode):
    def reference(table, index):
        bags = np.split(table[index], [2, 2])
        return np.stack([bag.sum(0) / max(len(bag) * (mode == "mean"), 1) for bag in bags])

    expression = f"nn.embedding_bag(table, index, sa.tensor([0, 2, 2]), '{mode}')"
    return sample(expression, reference, table=floats(4, 2), index=positions(5, into=4))


def _segment_softmax(scores, index):
    out = np.exp(scores)
    for segment in set(index):
        out[index == segment] /= out[index == segment].sum(0)
    return out


def _ascending(*shape):
    return lambda rng: np.sort(floats(*shape)(rng))


SAMPLES = {
    "Tensor.index_min": [
        sample(
            "x.index_min(index, source)",
            _index_min,
            x=floats(4, 3),
            index=positions(5, into=4),
            source=floats(5, 3),
        )
    ],
    "searchsorted": [
        sample(
            "sa.searchsorted(edges, x, side='right')",
            lambda edges, x: np.searchsorted(edges, x, "right"),
            edges=_ascending(5),
            x=floats(2, 3),
        ),
        sample(
            "sa.searchsorted(rows, values)",
            _search_rows,
            rows=_ascending(2, 4),
            values=floats(2, 3),
        ),
    ],
    "bincount": [
        sample(
            "sa.bincount(index, 5)",
            lambda index: np.bincount(index.ravel(), minlength=5),
            index=positions(2, 3, into=4),
        )
    ],
    "unique": [
        sample("sa.unique(x)", lambda x: np.unique(x), x=draw)
        for draw in (floats(4), ints(3, 4, low=-2, high=3), bools(5))
    ],
    "Tensor.nonzero": [
        sample("x.nonzero()", lambda x: np.argwhere(x), x=draw)
        for draw in (bools(2, 3, 4), ints(6, low=-1, high=2), floats())
    ],
    "nn.embedding_bag": [_bags("sum"), _bags("mean")],
    "nn.segment_softmax": [
        sample(
            "nn.segment_softmax(scores, index, 4)",
            _segment_softmax,
            scores=floats(*shape),
            index=positions(6, into=3),
        )
        for shape in ((6,), (6, 2))
    ],
}
