import itertools

import numpy as np
import pytest

from shapely_ad._engines.cpu import kernels

from .support import assert_same, layouts, sample


@pytest.mark.usefixtures("scale")
@pytest.mark.parametrize("shape", [(), (0, 3), (50,), (70, 101), (3, 1, 45, 67)])
def test_contiguous_copy(rng, shape):
    for x in layouts(sample(rng, shape)):
        for axes in itertools.permutations(range(len(shape))):
            view = x.transpose(axes)
            for held in (view, np.flip(view, axes[:1]), np.broadcast_to(view, (2, *view.shape))):
                copy = kernels.contiguous_copy(held)
                assert_same(copy, held)
                assert not np.shares_memory(copy, x)
