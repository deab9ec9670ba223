"""Every sample with each of its axes emptied."""

import contextlib
import re
import warnings

import numpy as np

import shapely_ad as sa

from .support import (
    assert_all_match,
    each_sample,
    flat,
    float_names,
    results,
    takes_tensors,
    tensors_of,
)


def emptied(sample):
    """The inputs, with all axes of one size cut to nothing, so that they still fit each other."""
    for size in sorted({size for array in sample.inputs.values() for size in array.shape}):
        yield {
            name: np.zeros([n * (n != size) for n in x.shape], x.dtype) if size in x.shape else x
            for name, x in sample.inputs.items()
        }


def expected(sample, arrays):
    """What the reference gives, where it has an answer for no elements."""
    with warnings.catch_warnings(), contextlib.suppress(ValueError, IndexError, AssertionError):
        warnings.simplefilter("ignore")
        return flat(sample.reference(**arrays))
    return None


@each_sample(lambda op, s: takes_tensors(op, s) and any(x.ndim for x in s.inputs.values()))
def test_gives_a_result_or_names_the_op(sample):
    for arrays in emptied(sample):
        tensors = tensors_of(arrays)
        try:
            out = results(sample, **tensors)
        except (ValueError, IndexError) as error:
            assert re.match(r"[^:]+ of \(.*: |BatchNorm: |max_pool: ", str(error))
            continue
        assert all(y.shape == y.numpy().shape for y in out)
        if "batches" not in sample.expression and (wanted := expected(sample, arrays)):
            assert_all_match(out, wanted)
        if floats := {name: tensors[name] for name in float_names(sample)}:
            _, pullback = sa.vjp(lambda xs, rest=tensors: results(sample, **rest | xs), floats)
            for name, cotangent in pullback(list(map(sa.ones_like, out)))[0].items():
                assert cotangent.numpy().shape == arrays[name].shape
                if not any(y.numel() for y in out):
                    assert not cotangent.numpy().any()


def test_reductions_of_nothing():
    nothing = sa.zeros((0, 2))
    assert nothing.sum(0).tolist() == [0, 0]
    assert nothing.logsumexp().item() == -np.inf
    assert np.isnan(nothing.mean().item())
    assert ((nothing > 0).all().item(), (nothing > 0).any().item()) == (True, False)
