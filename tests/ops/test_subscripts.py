"""`x[...]` is NumPy's, except that slices do not clamp."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import shapely_ad as sa

from .support import assert_matches, gradient_of_sum

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def check_like_numpy(shape, key):
    array = np.arange(np.prod(shape), dtype=np.float64).reshape(shape)
    ours = tuple(sa.tensor(item) if isinstance(item, np.ndarray) else item for item in key)
    assert_matches(sa.tensor(array)[ours], array[key])
    reads = np.zeros(shape)
    np.add.at(reads, key, 1)
    assert_matches(gradient_of_sum(lambda x: x[ours], sa.tensor(array)), reads)


def is_strict(cut, size):
    """Whether NumPy takes the slice without clamping a bound or emptying an inverted range."""
    backwards = cut.step is not None and cut.step < 0
    if any(bound is not None and abs(bound) > size for bound in (cut.start, cut.stop)):
        return False
    start, stop = (None if b is None else b + size * (b < 0) for b in (cut.start, cut.stop))
    if backwards:
        return (size - 1 if start is None else start) in range(-1 if stop is None else stop, size)
    return (start or 0) <= (size if stop is None else stop)


@pytest.mark.parametrize("size", range(4))
@pytest.mark.parametrize("step", [None, 1, 2, 5, -1, -2])
def test_every_slice_of_a_short_axis(size, step):
    bounds = [None, *range(-5, 6)]
    for cut in (slice(start, stop, step) for start in bounds for stop in bounds):
        if is_strict(cut, size):
            check_like_numpy((size,), (cut,))
        else:
            with pytest.raises(IndexError, match=r"min, or use sa\.batches"):
                sa.zeros(size)[cut]


@seeded
@given(st.data(), array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
def test_ints_slices_none_and_ellipsis(data, shape):
    key = data.draw(basic_indices(shape, allow_newaxis=True))
    items = key if isinstance(key, tuple) else (key,)
    taking = [item for item in items if item is not None]
    gap = taking.index(...) if ... in taking else len(taking)
    before, after = taking[:gap], taking[gap + 1 :]
    pairs = [*zip(before, shape, strict=False), *zip(after[::-1], shape[::-1], strict=False)]
    if all(is_strict(item, size) for item, size in pairs if isinstance(item, slice)):
        check_like_numpy(shape, items)
    else:
        with pytest.raises(IndexError, match="do not clamp"):
            sa.zeros(shape)[key]


@seeded
@given(st.data(), array_shapes(max_dims=4, max_side=3), st.integers(0, 99), st.booleans())
def test_one_tensor_among_other_items(data, shape, seed, is_mask):
    rng = np.random.default_rng(seed)
    axis = data.draw(st.integers(0, len(shape) - 1))
    if is_mask:
        end = data.draw(st.integers(axis, len(shape)))
        index = np.asarray(rng.random(shape[axis:end]) < 0.5)
    else:
        end, size = axis + 1, data.draw(array_shapes(min_dims=0, max_dims=2, min_side=0))
        index = np.asarray(rng.integers(shape[axis], size=size))
    cuts = st.sampled_from([slice(None), slice(1, None), slice(None, None, -1)])
    before, after = ([data.draw(cuts) for _ in part] for part in (shape[:axis], shape[end:]))
    if before and data.draw(st.booleans()):
        before[-1] = -1
    if after and data.draw(st.booleans()):
        after[0] = 0
    check_like_numpy(shape, (*data.draw(st.sampled_from([(), (None,)])), *before, index, *after))


@pytest.mark.parametrize("key", [(0,), (slice(1, None), None), (..., slice(None, None, -2))])
def test_basic_subscripts_are_views(key):
    x = sa.tensor(np.ones((3, 4)))
    assert np.shares_memory(x[key].numpy(), x.numpy())
