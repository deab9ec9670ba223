"""Which elements of a sparse matrix are stored."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cached_property

import numpy as np

from shapely_ad._engines.cpu.kernels.grouping import group_by_key
from shapely_ad._ir.values import Array, Sizes
from shapely_ad._ops.csr import check_pattern


class Pattern:
    """Elements in row-major order, none twice. In a tree it is a static leaf, compared by value.

    Kernels trust its arrays, so users get only copies of them. The constructor checks nothing.
    """

    def __init__(self, starts: Array, columns: Array, shape: Sizes) -> None:
        narrow = max(columns.size, *shape) < 2**31
        self.starts = starts.astype(np.int32 if narrow else np.int64)
        self.columns = columns.astype(self.starts.dtype)
        self.starts.flags.writeable = self.columns.flags.writeable = False
        self.shape = shape
        self.count = columns.size

    @cached_property
    def rows(self) -> Array:
        return np.repeat(np.arange(self.shape[0], dtype=self.starts.dtype), np.diff(self.starts))

    def flat_positions(self) -> Array:
        return self.rows.astype(np.int64) * self.shape[1] + self.columns

    @cached_property
    def transposed(self) -> tuple[Pattern, Array]:
        """The transpose's pattern, and the entry of this one that each of its entries is."""
        order, starts = group_by_key(self.columns, self.shape[1])
        return Pattern(starts, self.rows[order], self.shape[::-1]), order.astype(self.starts.dtype)

    def subset(self, entries: Array) -> Pattern:
        """The pattern of some of the entries, given in ascending order."""
        return Pattern(entries.searchsorted(self.starts), self.columns[entries], self.shape)

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256(repr(self.shape).encode())
        for array in (self.starts, self.columns):
            digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).data)
        return digest.hexdigest()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pattern) or other.count != self.count:
            return False
        return other is self or other._digest == self._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        return f"<pattern {self._digest[:8]} of {self.count} entries>"

    @property
    def __name__(self) -> str:
        """What a graph file keeps of a static leaf, so that it refuses another pattern."""
        return f"pattern {self._digest}"

    def __reduce__(self) -> tuple[Callable[..., Pattern], tuple[object, ...]]:
        return checked_pattern, (self.starts, self.columns, self.shape)


def checked_pattern(starts: Array, columns: Array, shape: Sizes) -> Pattern:
    """A pattern from arrays that were stored. Raise `ValueError` if they are not one."""
    if starts.shape != (shape[0] + 1,) or columns.ndim != 1:
        raise ValueError(f"its index arrays do not suit a matrix of {shape}")
    check_pattern(starts, columns, shape[1])
    pattern = Pattern(starts, columns, shape)
    if not _is_ascending(pattern.rows, pattern.columns):
        raise ValueError("the columns of each row must ascend")
    return pattern


def pattern_of(rows: Array, columns: Array, shape: Sizes) -> tuple[Pattern, Array | None]:
    """The pattern of some elements in range, and each one's entry, or None if that is its place."""
    entries = None
    if not _is_ascending(rows, columns):
        # Shape rules keep the number of elements within an int64.
        order = np.argsort(rows.astype(np.int64) * shape[1] + columns, kind="stable")
        rows, columns = rows[order], columns[order]
        is_first = np.ones(order.size, np.bool_)
        is_first[1:] = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
        entries = np.empty(order.size, np.int64)
        entries[order] = np.cumsum(is_first) - 1
        rows, columns = rows[is_first], columns[is_first]
    starts = np.zeros(shape[0] + 1, np.int64)
    np.cumsum(np.bincount(rows, minlength=shape[0]), out=starts[1:])
    return Pattern(starts, columns, shape), entries


def union(a: Pattern, b: Pattern) -> tuple[Pattern, Array, Array]:
    """The elements of either, and which of them the entries of `a` and of `b` are."""
    rows, columns = np.concatenate([a.rows, b.rows]), np.concatenate([a.columns, b.columns])
    pattern, entries = pattern_of(rows, columns, a.shape)
    entries = np.arange(pattern.count) if entries is None else entries
    return pattern, entries[: a.count], entries[a.count :]


def intersection(a: Pattern, b: Pattern) -> tuple[Pattern, Array, Array]:
    """The elements of both, and which entries of `a` and of `b` they are."""
    either, of_a, of_b = union(a, b)
    is_shared = np.bincount(np.concatenate([of_a, of_b]), minlength=either.count) == 2
    in_a = np.flatnonzero(is_shared[of_a])
    return a.subset(in_a), in_a, np.flatnonzero(is_shared[of_b])


def meetings(a: Pattern, b: Pattern) -> tuple[Array, Array]:
    """Each entry of `a` and entry of `b` that multiply in the matrix product."""
    counts = np.diff(b.starts)[a.columns].astype(np.int64)
    in_a = np.repeat(np.arange(a.count), counts)
    shifts = b.starts.astype(np.int64)[a.columns] - (np.cumsum(counts) - counts)
    return in_a, np.arange(in_a.size) + shifts[in_a]


def _is_ascending(rows: Array, columns: Array) -> bool:
    in_row = (rows[1:] == rows[:-1]) & (columns[1:] > columns[:-1])
    return bool(((rows[1:] > rows[:-1]) | in_row).all())
