"""Sparse matrices that are large, empty, skewed or misused."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import shapely_ad as sa
from shapely_ad.sparse import CSR, from_coo, from_dense, from_scipy

from .support import Vocab, arrays_of, scattered

A = from_dense(sa.tensor([[1.0, 0, 2], [0, 0, 3]]))


class Doc(sa.Axis): ...


def products(a, x, y):
    """What each of the three kernels gives."""
    out, pullback = sa.vjp(lambda a, x: a @ x, a, x)
    da, dx = pullback(y)
    return out.numpy(), dx.numpy(), da.values.numpy()


@pytest.mark.parametrize(
    ("shape", "width"),
    [((1500, 900), 1), ((400, 300), 19), ((20, 30), 2100)],
    ids=str,
)
def test_large_products_have_the_same_bits_at_any_thread_count(shape, width):
    array = scattered(shape, 0)
    array[:3], array[7], array[-3:] = 0, 1, 0
    x, y = arrays_of((shape[1], width), (shape[0], width))
    operands = from_dense(sa.tensor(array)), sa.tensor(x.T).T, sa.tensor(y[::-1])[::-1]
    before, results = sa.get_num_threads(), []
    try:
        for count in (1, 3):
            sa.set_num_threads(count)
            results.append(products(*operands))
    finally:
        sa.set_num_threads(before)
    expected = array @ x, array.T @ y, (y @ x.T)[array != 0]
    for serial, threaded, wanted in zip(*results, expected, strict=True):
        np.testing.assert_array_equal(serial, threaded)
        np.testing.assert_allclose(serial, wanted, atol=1e-9)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0), (3, 2)], ids=str)
@pytest.mark.parametrize("width", [0, 1, 2])
def test_no_entries(shape, width):
    a, x, y = from_dense(sa.zeros(shape)), sa.ones((shape[1], width)), sa.ones((shape[0], width))
    for found, like in zip(products(a, x, y), (y, x, a.values), strict=True):
        np.testing.assert_array_equal(found, np.zeros(like.shape, np.float32), strict=True)
    assert (a @ a.T + a @ (a * a).T).shape == (shape[0], shape[0])
    assert a.sum(0).tolist() == [0] * shape[1]


@pytest.mark.parametrize("width", [1, 2])
def test_long_sums_are_accurate(width):
    row, x = from_dense(sa.full((1, 1_000_000), 0.1)), sa.ones((1_000_000, width))
    for total in (row @ x, x.T @ row.T, row.sum(1)):
        np.testing.assert_allclose(total.numpy(), 100_000, rtol=1e-6)


def test_a_product_builds_nothing_of_entries_times_features():
    a = from_scipy(sp.random_array((200, 200), density=0.5, dtype=np.float32, random_state=0))
    x = sa.ones((200, 256))
    products(a, x, x)
    tracemalloc.start()
    try:
        products(a, x, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < a.nnz * 256 * 4 / 8


def test_columns_beyond_32_bits():
    columns = [2**50, 5, 2**50, 2**31]
    a = from_scipy(sp.coo_array((np.ones(4), ([3, 3, 3, 0], columns)), (4, 2**50 + 1)))
    assert (a + 2 * a * a).columns.tolist() == [2**31, 5, 2**50]
    assert a.sum(1).tolist() == [1, 0, 0, 3]
    with pytest.raises(ValueError, match="sizes multiply"):
        from_scipy(sp.coo_array((4, 2**62)))
    with pytest.raises(ValueError, match="sizes multiply"):
        from_dense(sa.zeros((2**14, 4), sa.F64)) @ a


def test_an_element_that_is_not_stored_ignores_nan():
    x = sa.tensor([1, np.nan, 1])
    assert (A @ x).tolist() == [3, 3]
    assert (A * x).to_dense().tolist() == A.to_dense().tolist()
    assert from_dense(x[None]).nnz == 3


def test_names_survive():
    a = A.realize(Doc, Vocab)
    assert repr(a) == "CSR[F32, Doc(2), Vocab(3)](3 entries)"
    for result in (a.T.T, A + a, A * a, A * a.to_dense(), sa.ones((Doc(2), 2)) @ a, -a / 2):
        assert repr(result.shape) == "(Doc(2), Vocab(3))"
    assert repr(a.sum(Doc).shape) == repr((a.T @ sa.ones((2,))).shape) == "(Vocab(3),)"
    with pytest.raises(sa.ShapeError, match="left is Vocab, but axis -1 of the right is Doc"):
        a @ sa.ones((Doc(3),))


def _coo(row, column):
    return from_coo(sa.ones((1,)), sa.tensor([row]), sa.tensor([column]), (2, 3))


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda: A @ A, sa.ShapeError, r"matmul \(@\) of \(2, 3\) and \(2, 3\)"),
        (lambda: sa.ones((3,)) @ A, sa.ShapeError, "the left is 3"),
        (lambda: A + A.T, sa.ShapeError, "transpose"),
        (lambda: A * sa.ones((4, 2, 3)), sa.ShapeError, "never stretches"),
        (lambda: A @ sa.ones((3,), sa.F64), sa.DTypeError, "never promote"),
        (lambda: -A.astype(sa.Bool), sa.DTypeError, "number dtype"),
        (lambda: 1 - A, TypeError, "to_dense"),
        (lambda: A @ np.ones(3), TypeError, "sa.tensor"),
        (lambda: np.ones(2) @ A, TypeError, "sa.tensor"),
        (lambda: sa.tensor(A), TypeError, "to_dense"),
        (lambda: CSR(), TypeError, "from_scipy"),
        (lambda: A.with_values(sa.ones((2,))), sa.ShapeError, "3 entries, but values has 2"),
        (lambda: sa.tree_map(lambda v: v[:1], A) @ sa.ones((3,)), sa.ShapeError, r"are \(1,\)"),
        (lambda: sa.tree_map(sa.maximum, A, A.T), sa.ShapeError, "store different elements"),
        (lambda: _coo(2, 0), IndexError, "index 2 is out of range for 2 rows"),
        (lambda: _coo(0, -1), IndexError, "index -1 is out of range for 3 columns"),
        (lambda: _coo(0.0, 0), sa.DTypeError, "rows must have an integer dtype"),
        (lambda: sa.jit(from_dense)(sa.eye(2)), sa.TracerError, "use with_values"),
        (lambda: sa.grad(lambda a: a.to_scipy())(A), sa.TracerError, "to_scipy"),
    ],
)
def test_mistakes(mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake()
