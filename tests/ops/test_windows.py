"""Convolution and pooling with every padding, against plain loops."""

import itertools

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn

from .differences import check_derivatives
from .references import networks as loops
from .support import assert_all_match, assert_matches

GEOMETRIES = list(itertools.product([(5, 4), (3, 7)], [(2, 2), (3, 2), (2, 3)], [1, 2, (4, 3)]))
each_padding = pytest.mark.parametrize("padding", ["valid", "same", "full", 1, ((0, 1), (1, 0))])


@each_padding
def test_conv2d(padding):
    rng = np.random.default_rng(0)
    for size, window, stride in GEOMETRIES:
        arrays = rng.normal(size=(2, *size, 3)), rng.normal(size=(2, *window, 3))

        def f(xs, stride=stride):
            return [nn.conv2d(*xs, stride, padding)]

        xs = list(map(sa.tensor, arrays))
        assert_matches(f(xs)[0], loops.conv2d(*arrays, stride, padding))
        check_derivatives(f, xs, rng, order=1)


@each_padding
def test_pools(padding):
    rng = np.random.default_rng(0)
    for size, window, stride in GEOMETRIES:
        options = window, stride, padding
        tied = rng.integers(-3, 0, (2, *size, 2)).astype(np.float64)
        x = sa.tensor(tied)
        assert_matches(nn.avg_pool(x, *options), loops.avg_pool(tied, *options))
        assert_all_match(
            nn.max_pool_with_indices(x, *options), loops.max_pool_with_indices(tied, *options)
        )

        def f(xs, options=options):
            return [nn.avg_pool(*xs, *options), nn.max_pool(*xs, *options)]

        check_derivatives(f, [sa.tensor(rng.normal(size=tied.shape))], rng, order=1)


def test_same_puts_the_odd_element_at_the_bottom_and_right():
    out = nn.conv2d(sa.ones((1, 2, 2, 1)), sa.ones((1, 2, 2, 1)), padding="same")
    assert out[0, :, :, 0].tolist() == [[4, 2], [2, 1]]


@pytest.mark.parametrize("padding", ["same", "full", 2])
def test_a_filter_larger_than_the_image(padding):
    rng = np.random.default_rng(0)
    x, filters = rng.normal(size=(1, 2, 1, 2)), rng.normal(size=(3, 5, 4, 2))
    out = nn.conv2d(sa.tensor(x), sa.tensor(filters), padding=padding)
    assert_matches(out, loops.conv2d(x, filters, padding=padding))
