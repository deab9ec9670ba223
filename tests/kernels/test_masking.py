import itertools

import numpy as np
import pytest

from shapely_ad._engines.cpu import kernels

from .support import assert_same, layouts, sample

pytestmark = pytest.mark.usefixtures("scale")

SHAPES = [(), (37,), (5, 1), (5, 37), (2, 1, 1, 37), (2, 3, 5, 37)]


def test_every_way_to_broadcast(rng):
    for mask_shape, a_shape, b_shape in itertools.product(SHAPES, repeat=3):
        mask, a, b = sample(rng, mask_shape, np.bool_), sample(rng, a_shape), sample(rng, b_shape)
        assert_same(kernels.where(mask, a, b), np.where(mask, a, b))


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.bool_])
def test_layouts(rng, dtype):
    mask, a = sample(rng, (6, 40), np.bool_), sample(rng, (6, 40), dtype)
    b = np.broadcast_to(sample(rng, (6, 1), dtype), (2, 6, 40))
    for held_mask, held_a in zip(layouts(mask), layouts(a), strict=True):
        assert_same(kernels.where(held_mask, held_a, b), np.where(mask, a, b))


def test_scalars_and_empty_operands():
    one, two = np.float32(1), np.float32(2)
    assert_same(kernels.where(np.False_, one, two), np.array(two))
    assert_same(kernels.where(np.zeros((0, 3), bool), one, two), np.zeros((0, 3), np.float32))
    assert_same(kernels.where(np.broadcast_to(True, (2, 3)), one, two), np.ones((2, 3), np.float32))
