import pytest

import shapely_ad as sa
from shapely_ad._core.warning import warn


def test_a_warning_points_at_the_first_line_outside_the_library():
    with pytest.warns(sa.UsageWarning, match="careful") as caught:
        sa.tree_map(lambda _: warn("careful"), sa.ones(1))
    assert caught[0].filename == __file__
