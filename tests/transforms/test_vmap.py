"""`vmap` itself. Each op's batching rule is tested with the ops."""

import logging

import numpy as np
import pytest

import shapely_ad as sa

from .support import Batch, Time, assert_close, draw, f64, names


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_the_mapped_axis_comes_first(axis):
    x = draw(2, 3, 4)
    expected = np.moveaxis(x.numpy(), axis, 0).cumsum(1)
    assert_close(sa.vmap(lambda m: m.cumsum(0), axis)(x), expected)


def test_an_axis_for_each_argument():
    a, b, c = draw(3, 2), draw(2, 4, seed=1), draw(4, 3, seed=2)
    found = sa.vmap(lambda a, b, c, *, shift: a @ b @ c + shift, (0, None, 1))(a, b, c, shift=a[0])
    diagonal = np.diag(a.numpy() @ b.numpy() @ c.numpy())
    assert_close(found, diagonal[:, None] + a.numpy()[0])


def test_an_axis_by_name_may_be_anywhere():
    x = draw(3, 2).realize(Batch, Time)
    found = sa.vmap(lambda pair: pair[0] * pair[1], Batch)((x, x.T))
    assert names(found) == ["Batch", "Time"]
    assert_close(found, x.numpy() ** 2)


def test_names_are_hidden_inside_and_restored_outside():
    def f(plain, named):
        assert names(named) == ["Time"]
        return plain + named

    assert names(sa.vmap(f)(sa.ones((2, 3)), sa.ones((Batch(2), Time(3))))) == ["Batch", "Time"]


def test_constants_are_stretched_and_static_leaves_pass():
    out = sa.vmap(lambda t: {"same": f64([1, 2]), "n": t[1]})((draw(3), 5))
    assert (out["same"].tolist(), out["n"]) == ([[1, 2]] * 3, 5)


def test_an_empty_batch():
    assert sa.vmap(sa.grad(lambda x: (x * x).sum()))(sa.zeros((0, 3))).shape == (0, 3)


def test_nested_maps_keep_their_axes_apart():
    a, b = draw(2), draw(3, seed=1)
    assert_close(sa.vmap(lambda x: sa.vmap(lambda y: x - y)(b))(a), a.numpy()[:, None] - b.numpy())


def test_per_example_gradients_with_batched_indices():
    table, index = f64([5, 6, 7]), sa.tensor([[2, 0, 2], [1, 1, 1]])
    slope = sa.grad(lambda t, i: t.gather(i) @ f64([1, 10, 100]))
    assert sa.vmap(slope, (None, 0))(table, index).tolist() == [[10, 0, 101], [0, 111, 0]]


def test_an_ensemble_of_modules():
    keys, x = sa.random.split(sa.random.key(0), 3), sa.ones((2,))
    ensemble = sa.vmap(lambda key: sa.nn.Linear(2, 4, key=key))(keys)
    expected = [sa.nn.Linear(2, 4, key=key)(x).numpy() for key in keys]
    assert_close(sa.vmap(lambda layer: layer(x))(ensemble), expected, 1e-6)


def test_the_number_of_ops_does_not_grow_with_the_batch(caplog):
    def count(size):
        table, index = draw(size, 4), sa.zeros((size, 2), sa.I64)
        caplog.clear()
        sa.vmap(sa.grad(lambda t, i: t.softmax(0).index_select(i).sum()))(table, index)
        return len(caplog.records)

    caplog.set_level(logging.DEBUG, "shapely_ad")
    assert count(2) == count(50) > 0


@pytest.mark.parametrize(
    ("in_axes", "args", "error", "words"),
    [
        (0, (draw(2), draw(3)), sa.ShapeError, "2 in argument 0, but 3 in argument 1"),
        (0, (sa.ones((Batch(2),)), sa.ones((Time(2),))), sa.ShapeError, "Batch.* but Time"),
        (0, ({"w": draw()},), sa.ShapeError, r"argument 0 at w is \(\), with no axis 0"),
        (Time, (sa.ones((Batch(2),)),), sa.ShapeError, "no axis is named Time"),
        (None, (draw(2),), sa.ShapeError, "no tensor is mapped"),
        ((0, 0), (draw(2),), TypeError, "2 entries, but the call has 1"),
        ([0], (draw(2),), TypeError, "in_axes is an axis"),
        (True, (draw(2),), TypeError, "in_axes is an axis"),
        (0, (draw(2), [np.ones(2)]), TypeError, "argument 1 at 0 is an array"),
    ],
)
def test_misuse_is_named(in_axes, args, error, words):
    with pytest.raises(error, match=words):
        sa.vmap(lambda *xs: xs, in_axes)(*args)


def test_a_branch_on_a_batched_value_is_refused():
    with pytest.raises(sa.TracerError, match=r"differ along the mapped axis.*sa\.where"):
        sa.vmap(lambda x: x if x > 0 else -x)(draw(2))
