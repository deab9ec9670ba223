"""The edges of searching, of bags and segments, and of rearranging."""

import math

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._tensor.row_sparse import RowSparse

from .support import assert_matches, f64, gradient_of_sum

ODD = np.array([-np.inf, -1, -0.0, 0, 2, 2, np.inf, np.nan, np.nan])


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_places_ties_infinities_and_nan_as_numpy_does(side):
    for ordered in (ODD, ODD[:4], ODD[:0]):
        found = sa.searchsorted(f64(ordered), f64(ODD), side)
        assert_matches(found, np.searchsorted(ordered, ODD, side))


def test_unique_merges_nans_and_differentiates_first_occurrences():
    assert_matches(sa.unique(f64(ODD[::-1])), np.unique(ODD))
    assert gradient_of_sum(sa.unique, f64([2, 1, 2, 1, 3])).tolist() == [1, 1, 0, 0, 1]


def test_nonzero_counts_nan_and_reads_any_layout():
    x = ODD.reshape(3, 3)
    assert_matches(f64(x).T.nonzero(), np.argwhere(x.T))


def test_index_min_propagates_nan_and_shares_ties():
    def least(source):
        return f64([1, 1, 1]).index_min(sa.tensor([0, 0, 1, 1]), source)

    assert_matches(least(f64([0, 0, math.nan, -1])), [0, math.nan, 1])
    assert gradient_of_sum(least, f64([0, 0, 1, 2])).tolist() == [0.5, 0.5, 0.5, 0]


def test_segment_softmax_takes_huge_and_masked_scores():
    scores, index = f64([1e30, -1e30, -math.inf, 5, -1e30]), sa.tensor([0, 0, 2, 2, 3])
    assert nn.segment_softmax(scores, index, 5).tolist() == [1, 0, 0, 1, 1]
    slopes = gradient_of_sum(lambda x: nn.segment_softmax(x, index, 5) ** 2, scores)
    assert slopes.tolist() == [0] * 5


TABLE, INDEX = f64(np.arange(12).reshape(6, 2)), sa.tensor([4, 1, 4])


@pytest.mark.parametrize("mode", ["sum", "mean"])
@pytest.mark.parametrize("transform", [lambda f: f, sa.jit])
def test_a_sparse_table_gets_only_the_rows_of_its_bags(mode, transform):
    def loss(table, sparse):
        return (
            nn.embedding_bag(table, INDEX, sa.tensor([0, 2, 2]), mode, sparse=sparse) ** 2
        ).sum()

    rows, dense = transform(sa.grad(loss))(TABLE, True), sa.grad(loss)(TABLE, False)
    assert isinstance(rows, RowSparse) and rows._values.shape == (3, 2)
    assert_matches(rows, dense.numpy())


def test_vmap_over_offsets():
    def means(offsets):
        return nn.embedding_bag(TABLE, INDEX, offsets, "mean")

    offsets = sa.tensor([[0, 0], [0, 1], [0, 3]], sa.I32)
    assert_matches(sa.vmap(means)(offsets), np.stack([means(row) for row in offsets]))


@pytest.mark.parametrize("transform", [lambda f: f, sa.jit, sa.grad])
@pytest.mark.parametrize(
    ("index", "offsets", "words"),
    [
        ([0, 1], [1], "first offset must be 0, but is 1"),
        ([0, 1], [], "first offset must be 0, but there is none"),
        ([0, 1], [0, 3], "offset 3 lies past the end"),
        ([0, 1], [0, 2, 1], "1 follows 2"),
        ([0, 1], [0, -1], "-1 follows 0"),
        ([0, 6], [0], "index 6 is out of range"),
        ([0, -1], [0], "index -1 is out of range"),
    ],
)
def test_bad_bags_are_refused(transform, index, offsets, words):
    total = transform(lambda table, *bags: nn.embedding_bag(table, *bags).sum())
    with pytest.raises(IndexError, match=words):
        total(TABLE, sa.tensor(index), sa.tensor(offsets, sa.I64))


class Heads(sa.Axis): ...


class Width(sa.Axis): ...


def test_rearrange_names_what_it_splits_off():
    merged = sa.rearrange(sa.ones((Heads(2), Width(3))), "h k -> (h k)")
    assert repr(sa.rearrange(merged, "(h x) -> x h", h=Heads(2)).shape) == "(Width(3), Heads(2))"


@pytest.mark.parametrize(
    ("expression", "kind", "words"),
    [
        ("sa.rearrange(x, 'a b')", sa.ShapeError, "needs one ->"),
        ("sa.rearrange(x, 'a a -> a')", sa.ShapeError, "a stands twice"),
        ("sa.rearrange(x, 'a (b -> a b')", sa.ShapeError, "not closed"),
        ("sa.rearrange(x, 'a 3 -> a 3')", sa.ShapeError, "cannot have '3'"),
        ("sa.rearrange(x, 'a ((b)) -> a b')", sa.ShapeError, "one level"),
        ("sa.rearrange(x, '(a ...) -> a ...')", sa.ShapeError, "cannot stand in parentheses"),
        ("sa.rearrange(x, 'a 1 -> a')", sa.ShapeError, r"axis of 3 does not split into \(\)"),
        ("sa.rearrange(x, 'a (b c) -> a b c', b=-1)", sa.ShapeError, "b must be at least 0"),
        ("sa.rearrange(x, 'a (b c) -> a b c', b=1.0)", TypeError, "b must be an int"),
        ("sa.rearrange(x, 3)", TypeError, "pattern must be a str"),
        ("x.roll(shifts=1, dims=0)", TypeError, "Write shift="),
        ("x.repeat_interleave(-1, 0)", sa.ShapeError, "count must be at least 0"),
        ("x.repeat_interleave(i - 1, 0)", ValueError, "a count is -1"),
        ("x.pad(((0, 0), (1, 1)), 2.0, 'edge')", ValueError, "takes no value"),
        ("x.pad(((0, 0), (1, 1)), mode='replicate')", ValueError, "'edge', not 'replicate'"),
        ("x[:0].pad(((1, 0), (0, 0)), mode='edge')", ValueError, "axis 0 is empty"),
        ("sa.searchsorted(x, x, 'middle')", ValueError, "side must be 'left' or 'right'"),
        ("sa.bincount(i, 1)", IndexError, "index 1 is out of range for the bins, of size 1"),
        ("sa.bincount(i - 1, 2)", IndexError, "index -1 is out of range"),
        ("nn.segment_softmax(x, i, 1)", IndexError, "out of range for the segments"),
        ("nn.embedding_bag(x, i, i, 'max')", ValueError, "mode must be 'sum' or 'mean'"),
    ],
)
def test_message(expression, kind, words):
    with pytest.raises(kind, match=words):
        eval(expression, {"sa": sa, "nn": nn, "x": sa.ones((2, 3)), "i": sa.tensor([0, 1])})
