import pytest

import shapely_ad as sa
from shapely_ad._warnings import warn


def test_a_warning_points_at_the_first_line_outside_the_library():
    with pytest.warns(sa.UsageWarning, match="careful") as caught:
        sa.tree_map(lambda _: warn("careful"), sa.ones(1))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("shape", [(1, 3), (1, 1, 1, 3)])
def test_batch_statistics_of_one_row(shape):
    norm = sa.nn.BatchNorm(3)
    with pytest.warns(sa.UsageWarning, match="one row has no variance"):
        norm(sa.ones(shape), norm.init_state(), training=True)
    norm(sa.ones(shape), norm.init_state(), training=False)
    norm(sa.ones((1, 2, 2, 3)), norm.init_state(), training=True)
