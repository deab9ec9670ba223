"""Reading SciPy's formats.

Users may edit their index arrays, and SciPy's compiled conversions trust those. So the formats that
it converts in compiled code are read here.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from shapely_ad._ir.values import Array
from shapely_ad._ops.csr import check_pattern

Elements = tuple[Array, Array, Array]


def elements_of(matrix: Any) -> Elements:
    """The values, rows and columns of a matrix. Raise `ValueError` if it is corrupt."""
    values, *indices = _READERS.get(matrix.format, _coordinates)(matrix)
    rows, columns = map(_integers, indices)
    if not values.shape == rows.shape == columns.shape:
        raise ValueError("its values and indices differ in number")
    for index, size in zip((rows, columns), matrix.shape, strict=True):
        check_pattern(np.array([0, index.size]), index, size)
    return values, rows.astype(np.int64, copy=False), columns.astype(np.int64, copy=False)


def _integers(index: object) -> Array:
    array = np.asarray(index)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"an index array is {array.dtype} {array.shape}, not a vector of integers")
    return array


def _coordinates(matrix: Any) -> Elements:
    coo = matrix.tocoo(copy=False)
    return np.asarray(coo.data), coo.coords[0], coo.coords[1]


def _compressed(matrix: Any, lines: int, size: int) -> Elements:
    """The values, and their positions along the compressed axis and along the other."""
    starts, indices = _integers(matrix.indptr), _integers(matrix.indices)
    values = np.asarray(matrix.data)
    if starts.size != lines + 1:
        raise ValueError(f"indptr has {starts.size} offsets, not {lines + 1}")
    if values.shape[:1] != indices.shape:
        raise ValueError("its values and indices differ in number")
    used = slice(int(starts[-1]))  # SciPy allows spare room at the end.
    check_pattern(starts, indices[used], size)
    lengths = np.diff(starts).astype(np.int64)
    return values[used], np.repeat(np.arange(lines), lengths), indices[used].astype(np.int64)


def _by_column(matrix: Any) -> Elements:
    values, columns, rows = _compressed(matrix, *matrix.shape[::-1])
    return values, rows, columns


def _blocks(matrix: Any) -> Elements:
    block = np.shape(matrix.data)[1:]
    if len(block) != 2 or not all(block) or np.remainder(matrix.shape, block).any():
        raise ValueError(f"blocks of {block} do not tile it")
    (height, width), (down, across) = block, np.indices(block)
    values, rows, columns = _compressed(matrix, matrix.shape[0] // height, matrix.shape[1] // width)
    rows, columns = rows[:, None, None] * height + down, columns[:, None, None] * width + across
    return values.ravel(), rows.ravel(), columns.ravel()


def _diagonals(matrix: Any) -> Elements:
    offsets, data = _integers(matrix.offsets).astype(np.int64), np.asarray(matrix.data)
    if data.ndim != 2 or len(data) != offsets.size:
        raise ValueError("its diagonals and offsets differ in number")
    data = data[:, : matrix.shape[1]]
    rows = np.arange(data.shape[1]) - offsets[:, None]
    # This format pads with zeros, so those are not entries.
    is_stored = (rows >= 0) & (rows < matrix.shape[0]) & (data != 0)
    return data[is_stored], rows[is_stored], np.nonzero(is_stored)[1]


def _lists(matrix: Any) -> Elements:
    lengths = list(map(len, matrix.rows))
    if lengths != list(map(len, matrix.data)):
        raise ValueError("its values and indices differ in number")
    values = np.array(list(itertools.chain.from_iterable(matrix.data)), matrix.dtype)
    columns = np.array(list(itertools.chain.from_iterable(matrix.rows)))
    return values, np.repeat(np.arange(len(lengths)), np.array(lengths, np.int64)), columns


_READERS = {
    "csr": lambda matrix: _compressed(matrix, *matrix.shape),
    "csc": _by_column,
    "bsr": _blocks,
    "dia": _diagonals,
    "lil": _lists,
}
