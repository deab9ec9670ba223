"""Samples of `sa.random`."""

import numpy as np
from scipy import stats

from ..references import streams
from ..references.streams import KEY
from .sample import floats, positive, sample


def _categorical(x, axis):
    return np.argmax(x + stats.gumbel_r.ppf(streams.uniform(KEY, x.shape)), axis)


def _gamma(alpha):
    return np.asarray(stats.gamma.ppf(streams.uniform(KEY, alpha.shape), alpha), alpha.dtype)


SAMPLES = {
    "random.split": [
        sample("sa.random.split(KEY)", lambda: streams.split(KEY, 2)),
        sample("sa.random.split(KEY, 5)", lambda: streams.split(KEY, 5)),
    ],
    "random.uniform": [
        sample("sa.random.uniform(KEY, (2, 3))", lambda: np.float32(streams.uniform(KEY, (2, 3)))),
        sample("sa.random.uniform(KEY, (), F64)", lambda: streams.uniform(KEY, ())),
    ],
    "random.normal": [
        sample("sa.random.normal(KEY, (2, 3))", lambda: np.float32(streams.normal(KEY, (2, 3)))),
        sample("sa.random.normal(KEY, 4, dtype=F64)", lambda: streams.normal(KEY, (4,))),
    ],
    "random.randint": [
        sample("sa.random.randint(KEY, (2, 3), -2, 5)", lambda: streams.bits(KEY, (2, 3)) % 7 - 2)
    ],
    "random.permutation": [
        sample("sa.random.permutation(KEY, 6)", lambda: streams.permutation(KEY, 6))
    ],
    "random.categorical": [
        sample("sa.random.categorical(KEY, x)", lambda x: _categorical(x, -1), x=floats(6, 4)),
        sample("sa.random.categorical(KEY, x, 0)", lambda x: _categorical(x, 0), x=floats(4, 6)),
    ],
    "random.gamma": [
        sample("sa.random.gamma(KEY, alpha)", _gamma, alpha=positive(*shape))
        for shape in ((2, 3), ())
    ],
}
