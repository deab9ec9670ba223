"""From a group to a kernel's description, and the numbers and arrays to call it with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from shapely_ad._engines.cpu.fusion.description import (
    LINE_ALIGNMENT,
    LINE_ITEMSIZE,
    Description,
    Header,
    Level,
    LongSums,
    Node,
    Place,
)
from shapely_ad._engines.cpu.fusion.groups import Group, looked_up
from shapely_ad._engines.cpu.fusion.operations import Kind, Operation
from shapely_ad._engines.cpu.fusion.views import View, whole
from shapely_ad._engines.cpu.kernels.bounds import padding_code
from shapely_ad._engines.cpu.native.terms import LANES
from shapely_ad._ir.dtypes import accumulator_of
from shapely_ad._ir.values import NumpyDType, Sizes, Slot, Value, elements

_TILE_ELEMENTS = 1 << 12
# Each block of rows has its own column sums, which are added up afterwards.
_MAX_BLOCKS = 16
_LEAST_BLOCK = 64
# A matrix of fewer elements is not worth sharing among threads.
_ONE_TILE = 1 << 16
# A smaller array takes less time to allocate than to prove unshared.
_LEAST_REUSED = 1 << 11
_SHORT_ROW = 128


def _accumulator(function: str, dtype: NumpyDType) -> NumpyDType:
    return accumulator_of(dtype) if function == "add" else dtype


class Lowered:
    """A group that makes the arrays of `results`.

    The kernel's arrays are `operands`, then one for each result, then scratch. It `finishes` a
    reduction that has one part only if asked to, since other sizes could not share that code.
    """

    def __init__(self, group: Group, results: Sequence[Slot], finishes: bool = False) -> None:
        self._finishes = finishes
        self.results = [group.members[slot] for slot in results]
        self.header = _header(group)
        self.numbers = list(self.header)
        self._group = group
        self._nodes: list[Node] = []
        self._made: dict[Value, int] = {}
        self._loads: dict[object, int] = {}
        # The loads of each operand, or None once one of them is not of the element being written.
        self._aligned: dict[int, list[int] | None] = {}

        tables = {id(x) for op in group.members.values() for x in looked_up(op)}
        arrays = (x for x in group.reads() if id(x) in tables or not _is_number(x))
        self.operands = list({id(x): x for x in arrays}.values())
        self._position = {id(x): n for n, x in enumerate(self.operands)}
        for op in group.members.values():
            self._made[op.result] = self._compute(op)
        self._writes = [
            self._write(op, len(self.operands) + n) for n, op in enumerate(self.results)
        ]

        dtypes = [x.dtype.name for x in self.operands]
        for op, write in zip(self.results, self._writes, strict=True):
            dtypes.append(self._nodes[write].dtype if self.partials(op) else op.result.dtype.name)
        if self.results[0].kind is Kind.SCATTER:
            keys = self.results[0].step.operands[1].dtype.name
            dtypes += LongSums(keys, "uint8", "int64", "int64", "float64")
        else:
            dtypes.append("uint8")
        self.description = Description(tuple(dtypes), tuple(self._nodes), self._known_numbers())

    def _known_numbers(self) -> tuple[int | None, ...]:
        """Looking up a short row takes longer than using it, unless its width is compiled in.

        No other size is, since it may be a batch size or a length.
        """
        columns = self.header.columns
        if columns > _SHORT_ROW or not self._group.has(Kind.SELECT, Kind.SCATTER):
            return (None,) * len(self.numbers)
        variable = {node.at for node in self._nodes if node.action == "constant"}
        variable |= {Header._fields.index(name) for name in ("rows", "tile_rows")}
        layout = 0, 1, columns, padding_code(None)
        numbers = enumerate(self.numbers)
        return tuple(n if n in layout and at not in variable else None for at, n in numbers)

    @property
    def scratch_bytes(self) -> int:
        """What each thread needs."""
        description = self.description
        lines = 0 if description.known_width else len(description.lines())
        return lines and lines * (self.header.tile_columns + LANES) * LINE_ITEMSIZE + LINE_ALIGNMENT

    def partials(self, op: Operation) -> Sizes | None:
        """The shape of what the kernel gives for a reduction that it leaves unfinished."""
        header = self.header
        if op.kind is Kind.COLUMNS and op.span == header.rows:
            shape: Sizes = header.blocks, header.columns
        elif op.kind is Kind.TOTAL:
            shape = (header.steps,)
        else:
            return None
        return None if self._finishes and shape[0] == 1 else shape

    def overwritable(self, result: int) -> list[int]:
        """The operands that have been read for the last time wherever a result is written."""
        op, passes = self.results[result], self.description.passes()
        if op.kind not in (Kind.MAP, Kind.SELECT) or op.size != self._group.size:
            return []
        if op.size < _LEAST_REUSED:
            return []
        last_read = passes.copy()
        for user, node in enumerate(self._nodes):
            for arg in node.args:
                last_read[arg] = max(last_read[arg], passes[user])
        return [
            position
            for position, loads in self._aligned.items()
            if loads is not None
            and isinstance(self.operands[position], Slot)
            and self.operands[position].dtype == op.result.dtype
            and all(last_read[load] <= passes[self._writes[result]] for load in loads)
        ]

    def _compute(self, op: Operation) -> int:
        dtype = op.result.dtype
        if op.kind is Kind.SELECT:
            table = self._position[id(op.step.operands[0])]
            self._aligned[table] = None
            return self._add(Node("load", dtype.name, Level.ELEMENT, place=self._lookup(op, table)))
        args = tuple(self._read(view) for view in op.inputs)
        if op.kind in (Kind.COLUMNS, Kind.SCATTER) or op.function == "copy":
            return args[0]
        if op.kind is Kind.MAP:
            level = max(self._nodes[arg].level for arg in args)
            return self._add(Node("map", dtype.name, level, args, op.function))
        wide = _accumulator(op.function, dtype)
        folded = self._add(Node("reduce", wide.name, Level.ROW, args, op.function))
        if op.kind is Kind.TOTAL or wide == dtype:
            return folded
        return self._add(Node("map", dtype.name, Level.ROW, (folded,), "convert"))

    def _write(self, op: Operation, array: int) -> int:
        args, dtype = (self._made[op.result],), op.result.dtype
        if op.kind is Kind.SCATTER:
            place = self._lookup(op, array)
            return self._add(Node("scatter", dtype.name, Level.ELEMENT, args, "add", place))
        if op.kind in (Kind.COLUMNS, Kind.TOTAL):
            level = Level.ELEMENT if op.kind is Kind.COLUMNS else Level.ROW
            wide = _accumulator(op.function, dtype).name
            return self._add(Node("accumulate", wide, level, args, op.function, at=array))
        level = Level.ELEMENT if elements(op.result) == self._group.size else Level.ROW
        place = self._place(array, whole(op.result))
        return self._add(Node("store", dtype.name, level, args, place=place))

    def _read(self, view: View) -> int:
        base = view.base
        if self._group.makes(base):
            return self._made[base]
        if _is_number(base):
            bits = np.asarray(base).tobytes().ljust(8, b"\0")
            self.numbers.append(int(np.frombuffer(bits, np.int64)[0]))
            return self._add(
                Node("constant", base.dtype.name, Level.FIXED, at=len(self.numbers) - 1)
            )
        key = id(base), view.offset, *view.runs()
        if key not in self._loads:
            position = self._position[id(base)]
            place = self._place(position, view)
            level = Level.ELEMENT if place.along != "same" else Level(place.rank > 0)
            self._loads[key] = self._add(Node("load", base.dtype.name, level, place=place))
            loads = self._aligned.get(position, [])
            if loads is not None and view.is_whole() and view.size == self._group.size:
                self._aligned[position] = [*loads, self._loads[key]]
            else:
                self._aligned[position] = None
        return self._loads[key]

    def _lookup(self, op: Operation, array: int) -> Place:
        table, index = looked_up(op)
        shape = elements(index), op.columns
        self._aligned[self._position[id(index)]] = None
        entry = self._place(self._position[id(index)], View(index, shape, (1, 0)))
        place = self._place(array, View(table, shape, (0, 1)))
        self.numbers += [table.shape[0], padding_code(op.step.params["padding_index"]), op.columns]
        return place._replace(lookup=entry)

    def _place(self, array: int, view: View) -> Place:
        runs, stride = view.in_rows(self.header.columns if view.size == self._group.size else 1)
        if runs and runs[0][1] == 0 and len(runs) == 1:
            runs = []
        along: Literal["same", "next", "strided"]
        along = "same" if stride == 0 else "next" if stride == 1 else "strided"
        at = len(self.numbers)
        self.numbers += [view.offset, stride, *(n for run in reversed(runs) for n in run)]
        return Place(array, at, len(runs), along)

    def _add(self, node: Node) -> int:
        self._nodes.append(node)
        return len(self._nodes) - 1


def _is_number(base: Value) -> bool:
    return not isinstance(base, Slot) and elements(base) == 1


def _header(group: Group) -> Header:
    """Tiles depend on the shape alone, so that sums have the same bits at any thread count."""
    columns = group.columns
    rows = group.size // columns
    area = _ONE_TILE if group.size <= _ONE_TILE else _TILE_ELEMENTS
    tile_columns = columns if group.has(Kind.ROWS, Kind.SCATTER) else min(columns, area)
    tile_rows = max(1, area // tile_columns)
    if group.span == rows and columns < _MAX_BLOCKS // 2 * tile_columns:
        tile_rows = max(tile_rows, _LEAST_BLOCK, -(-rows // _MAX_BLOCKS))
    elif group.span:
        tile_rows = group.span
    return Header(rows, columns, tile_rows, tile_columns)
