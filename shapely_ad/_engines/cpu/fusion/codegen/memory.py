"""Loads and stores, of one item or of a vector whose last lanes may be masked off."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from shapely_ad._engines.cpu.fusion.codegen.terms import (
    BOOL,
    INT64,
    Term,
    call,
    counting,
    llvm_type,
    when,
)
from shapely_ad._engines.cpu.fusion.description import LANES
from shapely_ad._engines.cpu.kernels.numba_backend import cgutils, ir
from shapely_ad._ir.values import NumpyDType

_BYTE = np.dtype(np.int8)
_INT32 = ir.IntType(32)


class Pointer(NamedTuple):
    builder: Any
    address: Any
    dtype: NumpyDType

    def at(self, items: Term | int) -> Pointer:
        offset = items.value if isinstance(items, Term) else llvm_type(INT64)(items)
        return self._replace(address=self.builder.gep(self._typed(False), [offset]))

    def aligned(self, boundary: int) -> Pointer:
        """The first multiple of `boundary` from here, for a pointer to bytes."""
        number = Term(self.builder, self.builder.ptrtoint(self.address, llvm_type(INT64)), INT64)
        return self.at(-number & (boundary - 1))

    def item(self) -> Term:
        return self._loaded(self.builder.load(self._typed(False), align=1))

    def set_item(self, term: Term) -> None:
        self.builder.store(term.to(self._stored).value, self._typed(False))

    def vector(self, mask: Term | None) -> Term:
        """Lanes that are masked off are not read, and give zero."""
        if mask is None:
            return self._loaded(self.builder.load(self._typed(True), align=1))
        return self._masked_read("load", "p0", self._typed(True), mask)

    def strided_vector(self, stride: Term, mask: Term | None) -> Term:
        first = Term(self.builder, self.builder.ptrtoint(self.address, llvm_type(INT64)), INT64)
        addresses = lane_numbers(self.builder) * (stride * self.dtype.itemsize) + first
        kind = ir.VectorType(llvm_type(self._stored).as_pointer(), LANES)
        pointers = self.builder.inttoptr(addresses.value, kind)
        mask = first.equals(first).spread() if mask is None else mask
        return self._masked_read("gather", f"v{LANES}p0", pointers, mask)

    def set_vector(self, term: Term, mask: Term | None) -> None:
        term = term.to(self._stored).spread()
        if mask is None:
            self.builder.store(term.value, self._typed(True), align=1)
        else:
            args = term.value, self._typed(True), _INT32(1), mask.value
            call(self.builder, f"llvm.masked.store.{term.suffix}.p0", ir.VoidType(), *args)

    def prefetch(self) -> None:
        address = self.builder.bitcast(self.address, cgutils.voidptr_t)
        # The second level of cache can wait on many more lines at once than the first.
        for_reading, into_second_level, as_data = _INT32(0), _INT32(2), _INT32(1)
        args = address, for_reading, into_second_level, as_data
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), *args)

    @property
    def _stored(self) -> NumpyDType:
        return _BYTE if self.dtype == BOOL else self.dtype

    def _typed(self, is_vector: bool) -> Any:
        return self.builder.bitcast(self.address, llvm_type(self._stored, is_vector).as_pointer())

    def _loaded(self, value: Any) -> Term:
        return Term(self.builder, value, self._stored).to(self.dtype)

    def _masked_read(self, how: str, pointer_suffix: str, source: Any, mask: Term) -> Term:
        zeros = Term(self.builder, llvm_type(self._stored, True)(None), self._stored)
        name = f"llvm.masked.{how}.{zeros.suffix}.{pointer_suffix}"
        args = source, _INT32(1), mask.value, zeros.value
        return self._loaded(call(self.builder, name, zeros.value.type, *args))


def lane_numbers(builder: Any, dtype: NumpyDType = INT64) -> Term:
    return Term(builder, llvm_type(dtype, True)(list(range(LANES))), dtype)


def on_stack(builder: Any, dtype: NumpyDType, count: int) -> Pointer:
    """Room for `count` items, rounded up to whole vectors."""
    vector = llvm_type(_BYTE if dtype == BOOL else dtype, True)
    address = cgutils.alloca_once(builder, ir.ArrayType(vector, -(-count // LANES)))
    return Pointer(builder, address, dtype)


def each_vector(start: Term, stop: Term, body: Callable[[Term, Term | None], None]) -> None:
    """Emit `body(position, mask)` twice: for whole vectors, and with a mask for the remainder."""
    left_over = (stop - start) & (LANES - 1)
    with counting(start, stop - left_over, LANES) as position:
        body(position, None)
    with when(left_over > 0):
        narrow = np.dtype(np.int32)
        body(stop - left_over, lane_numbers(start.builder, narrow) < left_over.to(narrow))
