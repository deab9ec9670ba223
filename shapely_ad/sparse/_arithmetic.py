"""The arithmetic of sparse matrices, on patterns and values. Shape rules have run by now."""

from __future__ import annotations

import math
from typing import NamedTuple

from shapely_ad._ir.dtypes import NUMBERS, NUMPY_DTYPES, share_dtype
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.csr import csr_matmul, csr_matmul_transposed
from shapely_ad._ops.rows import Rows, read_rows, write_rows
from shapely_ad._ops.structure import constant, flattened, moved, reshaped
from shapely_ad._shapes.dtypes import I64
from shapely_ad._tensor.pattern import Pattern, intersection, meetings, pattern_of, union


class Entries(NamedTuple):
    pattern: Pattern
    values: Value


def summed_into(size: int, positions: Array, values: Value) -> Value:
    return Rows(positions, values).added_to(constant((size,), values.dtype))


def collected(rows: Array, columns: Array, values: Value, shape: Sizes) -> Entries:
    """The matrix with these elements, which are in range. Values for the same element add up."""
    pattern, places = pattern_of(rows, columns, shape)
    if places is None:
        return Entries(pattern, values)
    if share_dtype(NUMBERS, values):
        return Entries(pattern, summed_into(pattern.count, places, values))
    counts = summed_into(pattern.count, places, e.converted(values, NUMPY_DTYPES[I64]))
    return Entries(pattern, e.converted(counts, values.dtype))


def dense(a: Entries) -> Value:
    zeros = constant((math.prod(a.pattern.shape),), a.values.dtype)
    return reshaped(write_rows(zeros, a.pattern.flat_positions(), a.values), a.pattern.shape)


def transposed(a: Entries) -> Entries:
    pattern, order = a.pattern.transposed
    return Entries(pattern, read_rows(a.values, order))


def plus(a: Entries, b: Entries) -> Entries:
    if a.pattern == b.pattern:
        return Entries(a.pattern, e.add(a.values, b.values))
    pattern, of_a, of_b = union(a.pattern, b.pattern)
    spread = summed_into(pattern.count, of_a, a.values)
    return Entries(pattern, Rows(of_b, b.values).added_to(spread))


def times(a: Entries, b: Entries) -> Entries:
    if a.pattern == b.pattern:
        return Entries(a.pattern, e.multiply(a.values, b.values))
    pattern, in_a, in_b = intersection(a.pattern, b.pattern)
    return Entries(pattern, e.multiply(read_rows(a.values, in_a), read_rows(b.values, in_b)))


def at_entries(pattern: Pattern, x: Value) -> Value:
    """The elements of `x`, stretched to the pattern's shape, that it stores."""
    height, width = (1, 1, *x.shape)[-2:]
    if height == width == 1:
        return reshaped(x, ())
    if height == 1 or width == 1:
        return read_rows(flattened(x), pattern.columns if height == 1 else pattern.rows)
    return read_rows(flattened(x), pattern.flat_positions())


def sparse_product(a: Entries, b: Entries) -> Entries:
    in_a, in_b = meetings(a.pattern, b.pattern)
    terms = e.multiply(read_rows(a.values, in_a), read_rows(b.values, in_b))
    shape = a.pattern.shape[0], b.pattern.shape[1]
    return collected(a.pattern.rows[in_a], b.pattern.columns[in_b], terms, shape)


def dense_product(a: Entries, x: Value, axis: int, transpose: bool = False) -> Value:
    """Apply the matrix, or its transpose, along one axis of `x`."""
    x = moved(x, axis, 0)
    values = reshaped(a.values, (1, a.pattern.count))
    matrix = reshaped(x, (1, x.shape[0], math.prod(x.shape[1:])))
    operands = values, matrix, a.pattern.starts, a.pattern.columns
    if transpose:
        out = csr_matmul_transposed(*operands, size=a.pattern.shape[1])
    else:
        out = csr_matmul(*operands)
    return moved(reshaped(out, (out.shape[1], *x.shape[1:])), 0, axis)
