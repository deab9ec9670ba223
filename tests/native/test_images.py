from functools import partial

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from tests.native.support import assert_kernels_agree, normal


def convolutions(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        window, stride, dilation = (tuple(rng.integers(1, 4, 2).tolist()) for _ in range(3))
        margins = tuple(map(tuple, rng.integers(0, 4, (2, 2)).tolist()))
        groups, depth, count = [
            (1, 3, 20),
            (1, 17, 70),
            (3, 2, 5),
            (19, 1, 1),
            (70, 1, 1),
            (4, 1, 2),
        ][rng.integers(6)]
        image = (int(rng.integers(1, 4)), *rng.integers(7, 12, 2).tolist(), groups * depth)
        yield image, (groups * count, *window, depth), (stride, margins, dilation, groups)


@pytest.mark.parametrize(
    ("image", "filters", "how"),
    [
        *convolutions(60),
        ((2, 60, 60, 2), (4, 3, 3, 2), (1, "same")),
        ((1, 4, 4, 480), (5, 3, 3, 480), (1, "valid")),
        ((1, 1, 2, 3), (5, 5, 5, 3), (4, 2)),
    ],
)
def test_convolution(image, filters, how):
    assert_kernels_agree(lambda x, w: nn.conv2d(x, w, *how), normal(*image), normal(*filters))


@pytest.mark.parametrize("groups", [1, 6])
@pytest.mark.parametrize("where", ["image", "filters", "cotangent"])
def test_an_infinity_spreads_as_it_does_step_by_step(where, groups):
    x, w = normal(2, 6, 6, 6), normal(6, 3, 3, 6 // groups)
    spike = np.ones((2, 6, 6, 6))
    {"image": x, "filters": w, "cotangent": spike}[where][1, 0, 0, 0] = np.inf

    def f(x, w):
        return nn.conv2d(x, w, padding=1, groups=groups) * sa.tensor(spike, x.dtype)

    assert_kernels_agree(f, x, w)


def test_the_other_convolutions():
    signal = partial(nn.conv1d, stride=2, padding=(3, 0), dilation=2)
    assert_kernels_agree(signal, normal(2, 50, 5), normal(7, 4, 5))
    transposed = partial(nn.conv_transpose2d, stride=(2, 3), padding=1, output_padding=(1, 0))
    assert_kernels_agree(transposed, normal(2, 5, 6, 4), normal(19, 3, 2, 4))


@pytest.mark.parametrize("channels", [1, 16, 70])
@pytest.mark.parametrize("how", [(2, 2, 0), (3, 2, 1), ((1, 4), (3, 1), "same"), (7, 1, 2)])
@pytest.mark.parametrize("pool", [nn.max_pool, nn.avg_pool])
def test_pools(pool, how, channels):
    assert_kernels_agree(lambda x: pool(x, *how), normal(2, 8, 10, channels))


def test_the_first_maximum_or_nan_wins():
    x = normal(2, 9, 9, 20).round()
    x[0, :4, :4], x[1, 3, 3:5], x[1, 8, 8] = -np.inf, np.nan, np.inf
    assert_kernels_agree(lambda x: nn.max_pool(x, 3, 2, 1), x)
