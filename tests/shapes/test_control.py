"""The rules of control flow, on running sizes. `tests/checker` holds mypy to the same words."""

import pytest

import shapely_ad as sa
from shapely_ad._shapes.rules.control import (
    all_steps,
    check_branches,
    check_carry,
    one_step,
    scan_length,
)
from shapely_ad._shapes.values import Spec


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


def f32(*shape):
    return Spec(sa.F32, shape)


def test_a_plain_size_adopts_the_name_that_it_meets():
    plain, named = {"h": f32(2, 3)}, {"h": f32(Batch(2), 3)}
    assert check_carry("scan", plain, named) == check_carry("scan", named, plain) == named
    assert check_branches(plain, named) == named != plain


def test_two_names_clash_at_one_size():
    with pytest.raises(sa.ShapeError, match=r"at h goes in as \(Batch,\), but comes out as \(Time"):
        check_carry("scan", {"h": f32(Batch(2))}, {"h": f32(Time(2))})


def test_two_sizes_of_one_name_are_told_apart():
    with pytest.raises(sa.ShapeError, match=r"\(Batch\(2\),\) in if_true, but \(Batch\(3\),\)"):
        check_branches({"": f32(Batch(2))}, {"": f32(Batch(3))})


@pytest.mark.parametrize(
    ("xs", "length"), [({"0": f32(5), "1": f32(Time(5), 2)}, None), ({"": f32(5)}, Time(5))]
)
def test_the_steps_keep_their_name(xs, length):
    steps = scan_length(xs, length)
    assert all_steps(one_step(f32(5, 2)), steps) == f32(Time(5), 2)
