"""Operations that can share one loop over rows and columns."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from shapely_ad._engines.cpu.fusion.operations import Kind, Operation
from shapely_ad._engines.cpu.fusion.views import View
from shapely_ad._ir.values import Slot, Value

# Compile time and the pressure on registers grow with a kernel.
MAX_OPERATIONS = 96
# Shorter rows leave lanes of a vector idle.
_SHORT_ROW = 16


class Group:
    """Operations, in order, on the `size` elements of a matrix or on one value for each row.

    A reduction of rows or of columns fixes the length of a row. Until one does, rows are as long
    as the layouts of all the inputs allow.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.members: dict[Value, Operation] = {}
        self._longest_row = size
        self._fixed_row = 0

    @property
    def columns(self) -> int:
        return self._fixed_row or self._longest_row

    @property
    def span(self) -> int:
        return max(member.span for member in self.members.values())

    def has(self, *kinds: Kind) -> bool:
        return any(member.kind in kinds for member in self.members.values())

    def makes(self, value: Value) -> bool:
        return isinstance(value, Slot) and value in self.members

    def storable(self) -> list[Slot]:
        """A group that scatters skips rows, so it can store nothing else."""
        members = [op.result for op in self.members.values()]
        return members[-1:] if self.has(Kind.SCATTER) else members

    def reads(self) -> Iterator[Value]:
        """The arrays that the group takes from outside."""
        return (x for op in self.members.values() for x in sources(op) if not self.makes(x))

    def admit(self, operations: Sequence[Operation]) -> bool:
        """Take on all of the operations, which are of one size, or none."""
        new = [op for op in operations if op.result not in self.members]
        if self.members and len(self.members) + len(new) > MAX_OPERATIONS:
            return False
        if len({op.span for op in (*self.members.values(), *new)} - {0}) > 1:
            return False
        longest, fixed = self._longest_row, self._fixed_row
        if operations[0].size == self.size:
            theirs = math.gcd(*(op.longest_row for op in operations))
            longest = math.gcd(longest, theirs)
            wanted = {op.columns for op in new if op.kind in (Kind.ROWS, Kind.COLUMNS)}
            wanted |= {fixed} if fixed else set()
            fixed = max(wanted, default=0)
            if len(wanted) > 1 or longest % (fixed or 1):
                return False
            if longest < min(_SHORT_ROW, self._longest_row, theirs):
                return False
        elif not self._takes_per_row(operations):
            return False
        if not all(self._can_feed(op, fixed) for op in new):
            return False
        self._longest_row, self._fixed_row = longest, fixed
        self.members.update((op.result, op) for op in new)
        return True

    def _takes_per_row(self, operations: Sequence[Operation]) -> bool:
        fits = operations[0].size * self._fixed_row == self.size
        return fits and self.has(Kind.ROWS) and all(op.kind is Kind.MAP for op in operations)

    def _can_feed(self, op: Operation, columns: int) -> bool:
        """Whether all that `op` reads from members is at hand in the same row."""
        if any(map(self.makes, looked_up(op))):
            return False
        return all(self._is_at_hand(op, x, columns) for x in op.inputs if self.makes(x.base))

    def _is_at_hand(self, op: Operation, view: View, columns: int) -> bool:
        maker = self.members[view.base]
        if maker.kind in (Kind.COLUMNS, Kind.TOTAL, Kind.SCATTER):
            return False
        is_per_row = maker.kind is Kind.ROWS or maker.size != self.size
        if is_per_row and op.size == self.size:
            return view.offset == 0 and view.in_rows(columns) == ([(self.size // columns, 1)], 0)
        return view.is_whole()


def looked_up(op: Operation) -> Sequence[Value]:
    """The table and the index of a lookup, which have to be whole arrays."""
    return op.step.operands[:2] if op.kind in (Kind.SELECT, Kind.SCATTER) else ()


def sources(op: Operation) -> list[Value]:
    return [*looked_up(op), *(view.base for view in op.inputs)]
