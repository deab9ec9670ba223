"""Running samples, and comparing what they give."""

from collections.abc import Iterator

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._transforms.trees import leaves

from .samples import SAMPLES

TOLERANCES = {np.dtype(np.float32): 2e-5, np.dtype(np.float64): 1e-10}


def each_sample(condition=lambda op, sample: True):
    return pytest.mark.parametrize(
        "sample",
        [
            pytest.param(sample, id=f"{op}-{number}")
            for op, samples in SAMPLES.items()
            for number, sample in enumerate(samples)
            if condition(op, sample)
        ],
    )


def takes_tensors(op, sample):
    """Whether the sample maps tensors to tensors."""
    return bool(sample.inputs) and op not in ("Tensor.item", "Tensor.numel")


def float_names(sample):
    return [name for name, array in sample.inputs.items() if array.dtype.kind == "f"]


def tensors_of(arrays):
    return {name: sa.tensor(array) for name, array in arrays.items()}


def results(sample, **tensors):
    """The tensors that a sample gives, or its number, in a flat list."""
    out = sample.run(**tensors)
    if isinstance(out, int | float):
        return [out]
    return leaves(list(out) if isinstance(out, Iterator) else out)


def flat(nested):
    return [x for item in nested for x in flat(item)] if isinstance(nested, tuple) else [nested]


def assert_matches(actual, expected, tolerance=None):
    """The same shape, dtype and values. A tensor's type must also be that of its data."""
    got, wanted = np.asarray(actual), np.asarray(expected)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    if isinstance(actual, sa.Tensor):
        assert (actual.shape, actual.dtype) == (got.shape, sa.tensor(got).dtype)
    if got.dtype.kind == "f":
        tolerance = TOLERANCES[got.dtype] if tolerance is None else tolerance
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, wanted)


def assert_all_match(actual, expected, tolerance=None):
    for got, wanted in zip(actual, expected, strict=True):
        assert_matches(got, wanted, tolerance)


def f64(data):
    return sa.tensor(data, sa.F64)


def gradient_of_sum(f, x):
    return sa.grad(lambda x: f(x).sum())(x)
