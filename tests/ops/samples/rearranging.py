"""Samples of ops that shift, repeat, mirror or regroup elements."""

import numpy as np

from .sample import bools, floats, sample


def _padded(mode, widths, x):
    return sample(f"x.pad({widths}, mode='{mode}')", lambda x: np.pad(x, widths, mode), x=x)


def _rearranged(arguments, shape, reference):
    return sample(f"sa.rearrange(x, {arguments})", reference, x=floats(*shape))


PADS = [
    _padded("reflect", ((0, 0), (2, 1)), floats(2, 3)),
    _padded("reflect", ((5, 0),), bools(3)),
    _padded("edge", ((1, 2), (3, 0)), floats(2, 3)),
]

SAMPLES = {
    "Tensor.roll": [
        sample("x.roll(-4, 1)", lambda x: np.roll(x, -4, 1), x=floats(2, 3)),
        sample("x.roll((1, 2), (-1, 0))", lambda x: np.roll(x, (1, 2), (-1, 0)), x=floats(2, 3)),
    ],
    "Tensor.repeat_interleave": [
        sample("x.repeat_interleave(2, 1)", lambda x: x.repeat(2, 1), x=floats(2, 3, 4)),
        sample(
            "x.repeat_interleave(counts, 0)",
            lambda x, counts: x.repeat(counts, 0),
            x=floats(3, 2),
            counts=np.int32([2, 0, 3]),
        ),
    ],
    "Tensor.diagonal": [
        sample("x.diagonal()", lambda x: x.diagonal(0, -2, -1), x=floats(*shape))
        for shape in ((2, 3, 3), (4, 2), (2, 4))
    ],
    "rearrange": [
        _rearranged(
            "'b t (h k) -> b h t k', h=2",
            (4, 5, 6),
            lambda x: x.reshape(*x.shape[:2], 2, x.shape[2] // 2).transpose(0, 2, 1, 3),
        ),
        _rearranged(
            "'a ... 1 b -> (b a) () ...'",
            (2, 3, 1, 4),
            lambda x: x.transpose(3, 0, 2, 1).reshape(x.shape[3] * len(x), 1, x.shape[1]),
        ),
    ],
}
