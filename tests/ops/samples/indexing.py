"""Samples of ops that read or write at the positions in an index tensor."""

from functools import partial

import numpy as np

from ..references import indexing as loops
from .sample import bools, floats, ints, positions, sample


def _call(op, shape, index, source=None, draw=floats, **options):
    inputs = {"x": draw(*shape), "index": index} | ({"source": draw(*source)} if source else {})
    arguments = [*list(inputs)[1:], *(f"{name}={value}" for name, value in options.items())]
    reference = partial(getattr(loops, op), **options)
    return sample(f"x.{op}({', '.join(arguments)})", reference, **inputs)


_COORDS = np.int64([[2, 0], [0, 3], [2, 0], [1, 1], [2, 0]])
_PADDED = np.int64([[2, -1, 0], [2, 2, -1]])

SAMPLES = {
    "Tensor.select": [
        _call("select", (3, 4), positions(3, into=4)),
        _call("select", (2, 4, 3), positions(2, into=4, dtype=np.int32)),
        _call("select", (4, 3), positions(into=4)),
        _call("select", (2, 3, 4), positions(2, 3, into=4), draw=bools),
    ],
    "Tensor.gather": [
        _call("gather", (3, 4), positions(3, 5, into=4)),
        _call("gather", (3, 4), positions(5, 4, into=3), axis=0),
        _call("gather", (2, 3, 4), positions(2, 5, into=3, dtype=np.int32), axis=1),
        _call("gather", (2, 3, 4), positions(5, 3, into=2), axis=0),
    ],
    "Tensor.scatter_add": [
        _call("scatter_add", (3, 4), positions(3, 5, into=4), (3, 5)),
        _call("scatter_add", (2, 3, 4), positions(5, 3, into=2), (5, 3, 4), axis=0),
        _call("scatter_add", (4,), positions(6, into=4), (6,), draw=ints),
    ],
    "Tensor.index_select": [
        _call("index_select", (4, 3), positions(2, 5, into=4)),
        _call("index_select", (2, 4, 3), positions(5, into=4, dtype=np.int32), axis=1),
        _call("index_select", (2, 4), positions(into=4), axis=-1),
        _call("index_select", (3, 2), _PADDED, padding_index=-1),
        _call("index_select", (3, 2), abs(_PADDED), padding_index=2),
    ],
    "Tensor.index_add": [
        _call("index_add", (4, 3), positions(2, 5, into=4), (2, 5, 3)),
        _call("index_add", (2, 4, 3), positions(5, into=4), (2, 5, 3), axis=1),
        _call("index_add", (3, 2), _PADDED, (2, 3, 2), padding_index=-1),
    ],
    "Tensor.index_max": [
        _call("index_max", (4, 3), positions(2, 3, into=4), (2, 3, 3)),
        _call("index_max", (2, 4), positions(5, into=4), (2, 5), axis=1),
        _call("index_max", (4,), positions(6, into=4), (6,), draw=ints),
    ],
    "Tensor.index_exclude": [
        _call("index_exclude", (5, 2), np.int64([3, 0, 3])),
        _call("index_exclude", (2, 5), np.int32([[4], [1]]), axis=1),
    ],
    "Tensor.take": [_call("take", (3, 4), positions(2, 5, into=12))],
    "Tensor.gather_at": [
        _call("gather_at", (3, 4), _COORDS),
        _call("gather_at", (3, 4, 2), _COORDS.astype(np.int32)),
    ],
    "Tensor.scatter_add_at": [
        _call("scatter_add_at", (3, 4), _COORDS, (5,)),
        _call("scatter_add_at", (3, 4, 2), _COORDS, (5, 2)),
    ],
    "Tensor.scatter_at": [
        _call("scatter_at", (3, 4), _COORDS, (5,)),
        _call("scatter_at", (3, 4, 2), _COORDS, (5, 2)),
        _call("scatter_at", (3, 4), _COORDS, (5,), draw=bools),
    ],
    "where": [
        sample("sa.where(mask, a, b)", loops.where, mask=bools(2, 3), a=floats(2, 3), b=floats(3)),
        sample("sa.where(mask, a, b)", loops.where, mask=bools(4, 1), a=floats(), b=floats(1, 3)),
        sample("sa.where(m, x, 0.5)", lambda m, x: np.where(m, x, 0.5), m=bools(5), x=floats(5)),
        sample("sa.where(m, 1.0, 0)", lambda m: m.astype(np.float32), m=bools(5)),
        sample("sa.where(m, 1, 0)", lambda m: m.astype(np.int64), m=bools(5)),
    ],
}
