"""Loads and stores, of one item or of a vector whose last lanes may be masked off."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, ParamSpec, cast

import numpy as np

from shapely_ad._engines.cpu.native.llvm import ir
from shapely_ad._engines.cpu.native.terms import (
    BOOL,
    INT32,
    INT64,
    LANES,
    Term,
    call,
    counting,
    llvm_type,
    stack_space,
    when,
)
from shapely_ad._ir.values import NumpyDType

BYTE = np.dtype(np.int8)
P = ParamSpec("P")


def _flag(value: int) -> Any:
    return llvm_type(INT32)(value)


class Pointer(NamedTuple):
    builder: Any
    address: Any
    dtype: NumpyDType

    def at(self, items: Term | int) -> Pointer:
        offset = items.value if isinstance(items, Term) else llvm_type(INT64)(items)
        return self._replace(address=self.builder.gep(self._typed(False), [offset]))

    def aligned(self, boundary: int) -> Pointer:
        """The first multiple of `boundary` from here, for a pointer to bytes."""
        return self.at(-self.as_word() & (boundary - 1))

    def as_word(self) -> Term:
        return Term(self.builder, self.builder.ptrtoint(self.address, llvm_type(INT64)), INT64)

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
        first = self.as_word()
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
            args = term.value, self._typed(True), _flag(1), mask.value
            call(self.builder, f"llvm.masked.store.{term.suffix}.p0", ir.VoidType(), *args)

    def prefetch(self) -> None:
        address = self.builder.bitcast(self.address, llvm_type(BYTE).as_pointer())
        # The second level of cache can wait on many more lines at once than the first.
        for_reading, into_second_level, as_data = _flag(0), _flag(2), _flag(1)
        args = address, for_reading, into_second_level, as_data
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), *args)

    @property
    def _stored(self) -> NumpyDType:
        return BYTE if self.dtype == BOOL else self.dtype

    def _typed(self, is_vector: bool) -> Any:
        return self.builder.bitcast(self.address, llvm_type(self._stored, is_vector).as_pointer())

    def _loaded(self, value: Any) -> Term:
        return Term(self.builder, value, self._stored).to(self.dtype)

    def _masked_read(self, how: str, pointer_suffix: str, source: Any, mask: Term) -> Term:
        zeros = Term(self.builder, llvm_type(self._stored, True)(None), self._stored)
        name = f"llvm.masked.{how}.{zeros.suffix}.{pointer_suffix}"
        args = source, _flag(1), mask.value, zeros.value
        return self._loaded(call(self.builder, name, zeros.value.type, *args))


def lane_numbers(builder: Any, dtype: NumpyDType = INT64) -> Term:
    return Term(builder, llvm_type(dtype, True)(list(range(LANES))), dtype)


def on_stack(builder: Any, dtype: NumpyDType, count: int) -> Pointer:
    """Room for `count` items, rounded up to whole vectors."""
    vector = llvm_type(BYTE if dtype == BOOL else dtype, True)
    address = stack_space(builder, ir.ArrayType(vector, -(-count // LANES)))
    return Pointer(builder, address, dtype)


def each_vector(start: Term | int, stop: Term, body: Callable[[Term, Term | None], None]) -> None:
    """Emit `body(position, mask)` twice: for whole vectors, and with a mask for the remainder."""
    left_over = (stop - start) & (LANES - 1)
    with counting(start, stop - left_over, LANES) as position:
        body(position, None)
    with when(left_over > 0):
        body(stop - left_over, first_lanes(left_over))


def first_lanes(count: Term) -> Term:
    """A mask. `count` may be more than there are lanes."""
    return lane_numbers(count.builder, INT32) < count.at_most(LANES).to(INT32)


def pointer_to(word: Term, dtype: NumpyDType) -> Pointer:
    address = word.builder.inttoptr(word.value, llvm_type(INT64).as_pointer())
    return Pointer(word.builder, address, dtype)


def words(frame: Pointer, count: int) -> list[Term]:
    return [frame.at(n).item() for n in range(count)]


def task_type() -> Any:
    return ir.FunctionType(ir.VoidType(), [llvm_type(INT64).as_pointer()])


def call_task(address: Term, frame: Pointer) -> None:
    builder = frame.builder
    function = builder.inttoptr(address.value, task_type().as_pointer())
    builder.call(function, [builder.bitcast(frame.address, task_type().args[0])])


def task_arguments(
    frame: Pointer, *dtypes: NumpyDType
) -> tuple[Term, Term, Pointer, list[Pointer]]:
    """Of a task that `Launch` calls: the range of steps, the numbers, and the arrays."""
    start, stop, numbers, *addresses = words(frame, 3 + len(dtypes))
    return start, stop, pointer_to(numbers, INT64), list(map(pointer_to, addresses, dtypes))


def subroutine(emit: Callable[P, None]) -> Callable[P, None]:
    """Have calls of `emit` share one function. It takes scalars, pointers and named tuples."""

    def invoke(*args: Any) -> None:
        leaves = list(_leaves(args))
        outer, name = leaves[0].builder, ".".join([emit.__name__, *(x.dtype.name for x in leaves)])
        values = [x.value if isinstance(x, Term) else x.at(0).address for x in leaves]
        if name not in outer.module.globals:
            kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
            function = ir.Function(outer.module, kind, name)
            function.linkage = "internal"
            for attribute in ("noinline", "nounwind"):
                function.attributes.add(attribute)
            builder, given = ir.IRBuilder(function.append_basic_block()), iter(function.args)

            def inside(x: Any) -> Any:
                if isinstance(x, Term | Pointer):
                    return type(x)(builder, next(given), x.dtype)
                return type(x)(*map(inside, x))

            cast("Any", emit)(*map(inside, args))
            builder.ret_void()
        outer.call(outer.module.globals[name], values)

    return cast("Callable[P, None]", invoke)


def _leaves(values: Iterable[Any]) -> Iterator[Term | Pointer]:
    for x in values:
        yield from (x,) if isinstance(x, Term | Pointer) else _leaves(x)
