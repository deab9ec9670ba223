"""Matrices from and to SciPy, as users hold them."""

import numpy as np
import pytest
import scipy.sparse as sp

import shapely_ad as sa
from shapely_ad.sparse import from_scipy

from .support import scattered

FORMATS = ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("shape", [(4, 6), (6, 2), (1, 1), (0, 3), (3, 0)], ids=str)
def test_every_format(form, kind, shape):
    for array in (scattered(shape, 0), np.zeros(shape)):
        matrix = from_scipy(getattr(sp, f"{form}_{kind}")(sp.coo_array(array)))
        assert (matrix.shape, matrix.dtype) == (shape, sa.F64)
        np.testing.assert_array_equal(matrix.to_dense().numpy(), array)
        np.testing.assert_array_equal(matrix.to_scipy().toarray(), array)


def test_blocks_that_are_not_square():
    array = scattered((4, 6), 0)
    assert from_scipy(sp.bsr_array(array, blocksize=(2, 3))).to_dense().tolist() == array.tolist()


def test_duplicates_add_up_and_explicit_zeros_stay():
    given = sp.csr_array(([1.0, 0.0, 10.0, 5.0, -5.0], [2, 0, 2, 1, 1], [0, 3, 3, 5]), (3, 3))
    matrix = from_scipy(given)
    assert matrix.values.tolist() == [0, 11, 0]
    assert (matrix.rows.tolist(), matrix.columns.tolist()) == ([0, 0, 2], [0, 2, 1])
    assert (matrix.row_starts.tolist(), matrix.nnz) == ([0, 2, 2, 3], 3)
    assert given.indices.tolist() == [2, 0, 2, 1, 1]


@pytest.mark.parametrize(
    ("given", "dtype", "total"),
    [(bool, sa.Bool, True), (np.int8, sa.I64, 200), (np.int32, sa.I32, 200), ("f4", sa.F32, 200)],
)
def test_dtypes(given, dtype, total):
    source = sp.coo_array((np.array([100, 100], given), ([0, 0], [1, 1])))
    assert from_scipy(source).dtype is dtype
    assert from_scipy(source).to_dense().tolist() == [[0, total]]
    assert from_scipy(source, sa.F64).dtype is sa.F64


def test_nothing_is_shared():
    given = sp.csr_array(np.eye(2))
    matrix = from_scipy(given)
    for other in (given, matrix.to_scipy()):
        other.data[:], other.indices[:], other.indptr[:] = 7, 7, 7
    assert matrix.to_dense().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("form", "field", "value", "words"),
    [
        ("csr", "indices", [0, 1, 3], "index 3 is out of range"),
        ("csc", "indices", [0, -1, 2], "index -1 is out of range"),
        ("csr", "indices", [0.0, 1.0, 2.0], "not a vector of integers"),
        ("csr", "indptr", [0, 2, 1, 3], "must not decrease"),
        ("csr", "indptr", [1, 1, 2, 3], "must run from 0"),
        ("bsr", "indptr", [0, 1, 2, 9], "must run from 0"),
        ("csr", "indptr", [0, 1, 2, -1], "must run from 0"),
        ("csc", "indptr", [0, 3], "2 offsets, not 4"),
        ("csr", "data", [1.0], "differ in number"),
        ("coo", "data", [1.0], "differ in number"),
        ("coo", "row", [0, 1, 5], "index 5 is out of range"),
        ("bsr", "data", np.ones((3, 2, 2)), "do not tile"),
        ("dia", "offsets", [0, 1], "differ in number"),
        ("lil", "rows", [[0], [1], [4]], "index 4 is out of range"),
        ("lil", "rows", [[0, 1]] * 3, "differ in number"),
    ],
)
def test_corrupt_arrays_are_refused(form, field, value, words):
    given = sp.csr_array(np.eye(3)).asformat(form)
    setattr(given, field, np.array(value))
    with pytest.raises(ValueError, match=f"is corrupt: .*{words}"):
        from_scipy(given)


def test_what_is_not_a_real_sparse_matrix():
    with pytest.raises(TypeError, match="use from_dense"):
        from_scipy(np.eye(2))
    with pytest.raises(sa.ShapeError, match="two axes"):
        from_scipy(sp.coo_array(np.ones(3)))
    with pytest.raises(sa.DTypeError, match="complex"):
        from_scipy(sp.csr_array(1j * np.eye(2)))
