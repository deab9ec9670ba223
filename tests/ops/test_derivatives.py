"""Every float sample's derivatives, to second order, forward and reverse."""

import itertools

import numpy as np

import shapely_ad as sa
from shapely_ad._interpreters import reverse

from .differences import check_derivatives
from .support import assert_all_match, each_sample, float_names, results, takes_tensors


@each_sample(lambda op, sample: takes_tensors(op, sample) and float_names(sample))
def test_against_differences(sample):
    floats = float_names(sample)
    # A rule takes another path when some operands are constants.
    for names in {tuple(floats), *itertools.combinations(floats, 1)}:

        def f(xs, names=names):
            out = results(sample, **dict(zip(names, xs, strict=True)))
            return [y if issubclass(y.dtype, sa.Float) else y.astype(sa.F64) for y in out]

        xs = [sa.tensor(sample.inputs[name]) for name in names]
        check_derivatives(f, xs, np.random.default_rng(0))


@each_sample(lambda op, sample: takes_tensors(op, sample) and float_names(sample))
def test_small_and_large_operands_get_the_same_gradients(sample, monkeypatch):
    def gradients():
        xs = {name: sa.tensor(sample.inputs[name]) for name in float_names(sample)}
        out, pullback = sa.vjp(lambda xs: results(sample, **xs), xs)
        return list(pullback(out)[0].values())

    deferred = gradients()
    monkeypatch.setattr(reverse, "SMALL_OPERAND", -1)
    assert_all_match(deferred, gradients())
