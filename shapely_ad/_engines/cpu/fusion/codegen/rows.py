"""The code for one row of a kernel's matrix: a pass over it for each round of reductions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shapely_ad._engines.cpu.fusion.codegen.places import Locator
from shapely_ad._engines.cpu.fusion.description import (
    LINE_ALIGNMENT,
    LINE_ITEMSIZE,
    SHORT_SUM,
    Description,
    Header,
    Level,
    Node,
    identity,
)
from shapely_ad._engines.cpu.native.functions import FUNCTIONS
from shapely_ad._engines.cpu.native.halves import converted
from shapely_ad._engines.cpu.native.memory import Pointer, each_vector, on_stack
from shapely_ad._engines.cpu.native.terms import LANES, Term, Variable, counting, literal
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import NumpyDType


class Tile(NamedTuple):
    """Which columns to cover, and where their partial results go."""

    left: Term
    right: Term
    step: Term
    block: Term


class RowCode:
    """Emits what never changes where it is made, and then a row wherever `emit` is called."""

    def __init__(
        self, description: Description, arrays: Sequence[Pointer], numbers: Pointer
    ) -> None:
        _, columns, _, tile_width = (numbers.at(n).item() for n in range(len(Header._fields)))
        self._nodes, self._passes = description.nodes, description.passes()
        self._arrays, self._columns = arrays, columns
        self.places = {
            n: Locator(node.place, arrays, numbers)
            for n, node in enumerate(self._nodes)
            if node.place is not None
        }
        self._long_sums = set(filter(description.is_long_sum, range(len(self._nodes))))
        self._lines, self._recent = _lines(description, arrays[-1], tile_width)
        self._totals: dict[int, Variable] = {}
        # Of the current row: where it starts in each place, and the values that are not vectors.
        self._starts: dict[int, Pointer] = {}
        self._live: dict[int, Term] = {}
        self._scalars: dict[int, Term] = {}
        for n, node in enumerate(self._nodes):
            if node.action == "constant":
                self._scalars[n] = numbers.at(node.at)._replace(dtype=self._dtype(n)).item()
            elif node.level is Level.FIXED and node.action == "load":
                self._scalars[n] = self.places[n].row(columns.like(0)).item()
            elif node.level is Level.FIXED:
                self._scalars[n] = _apply(node, [self._scalars[arg] for arg in node.args])

    def prefetch(self, row: Term, columns: Term) -> None:
        for place in self.places.values():
            if place.index is not None:
                place.prefetch(row, columns)

    @contextlib.contextmanager
    def accumulating(self, tile: Tile) -> Iterator[None]:
        """Surround the rows of a tile with the start and the end of its running totals."""
        totals = [n for n, node in enumerate(self._nodes) if node.action == "accumulate"]
        per_element = [n for n in totals if n in self._lines]
        self._totals = {n: Variable(self._identity(n)) for n in totals if n not in per_element}
        with counting(tile.left, tile.right, LANES) as column:
            for n in per_element:
                for line in (self._lines[n], *filter(None, [self._recent.get(n)])):
                    line.at(column - tile.left).set_vector(self._identity(n), None)
        yield

        def write(column: Term, mask: Term | None) -> None:
            for n in per_element:
                target = self._arrays[self._nodes[n].at].at(tile.block * self._columns + column)
                target.set_vector(self._lines[n].at(column - tile.left).vector(None), mask)

        each_vector(tile.left, tile.right, write)
        for n, total in self._totals.items():
            self._arrays[self._nodes[n].at].at(tile.step).set_item(total.get())

    def carry(self, tile: Tile) -> None:
        """To be emitted after each `SHORT_SUM` rows of a tile, and after its last."""
        for n, recent in self._recent.items():
            with counting(0, tile.right - tile.left, LANES) as column:
                part, total = recent.at(column), self._lines[n].at(column)
                total.set_vector(total.vector(None) + part.vector(None).to(total.dtype), None)
                part.set_vector(self._identity(n), None)

    def emit(self, row: Term, tile: Tile) -> None:
        for n, place in self.places.items():
            self._starts[n] = place.row(row)
            if place.index is not None:
                self._live[n] = place.entry(row).is_live
        for current in range(max(self._passes) + 1):
            numbers = [n for n, number in enumerate(self._passes) if number == current]
            folds = {}
            for n in numbers:
                if self._nodes[n].action == "reduce":
                    folds[n] = Variable(self._identity(n).spread())
                elif self._nodes[n].level is Level.ROW:
                    self._emit_scalar(n)
            per_element = [
                n for n in numbers if n in folds or self._nodes[n].level is Level.ELEMENT
            ]
            if any(self._nodes[n].action != "load" for n in per_element):
                self._emit_pass(per_element, folds, tile)
            for n, fold in folds.items():
                self._scalars[n] = fold.get().folded(FUNCTIONS[self._nodes[n].function])

    def _emit_pass(self, numbers: Sequence[int], folds: dict[int, Variable], tile: Tile) -> None:
        zero = literal(tile.left.builder, 0, SINGLE).spread()
        parts = {n: Variable(zero) for n in folds if n in self._long_sums}
        body = partial(self._emit_elements, numbers, folds | parts, tile)
        if not parts:
            each_vector(tile.left, tile.right, body)
            return
        with counting(tile.left, tile.right, SHORT_SUM * LANES) as left:
            each_vector(left, tile.right.at_most(left + SHORT_SUM * LANES), body)
            for n, part in parts.items():
                folds[n].set(folds[n].get() + part.get().to(self._dtype(n)))
                part.set(zero)

    def _emit_scalar(self, n: int) -> None:
        node = self._nodes[n]
        args = [self._scalars[arg] for arg in node.args]
        if node.action == "load":
            self._scalars[n] = self._starts[n].item()
        elif node.action == "map":
            self._scalars[n] = _apply(node, args)
        elif node.action == "store":
            self._starts[n].set_item(args[0])
        else:
            self._totals[n].set(_apply(node, [self._totals[n].get(), *args]))

    def _emit_elements(
        self,
        numbers: Sequence[int],
        folds: dict[int, Variable],
        tile: Tile,
        column: Term,
        mask: Term | None,
    ) -> None:
        values = dict(self._scalars)
        for n in numbers:
            node = self._nodes[n]
            if node.action == "load":
                continue  # Each pass loads what it uses.
            for arg in node.args:
                if arg not in values:
                    values[arg] = self._load(arg, tile, column, mask)
            args = [values[arg] for arg in node.args]
            if node.action == "map":
                values[n] = _apply(node, args)
                if n in self._lines:
                    self._lines[n].at(column - tile.left).set_vector(values[n], None)
            elif node.action == "reduce":
                fold = folds[n].get()
                term = args[0].to(fold.dtype)
                term = term if mask is None else mask.choose(term, self._identity(n).to(fold.dtype))
                # In this order, a maximum tests the term for NaN and need not wait for the fold.
                folds[n].set(FUNCTIONS[node.function](term, fold))
            elif node.action == "accumulate":
                total = self._recent.get(n, self._lines[n]).at(column - tile.left)
                term = args[0].to(total.dtype)
                total.set_vector(FUNCTIONS[node.function](term, total.vector(None)), None)
            elif node.action == "scatter":
                total = self._starts[n].at(column)
                total.set_vector(total.vector(mask) + args[0], mask)
        # Stores come last, since one may replace an array that is read.
        for n in numbers:
            if self._nodes[n].action == "store":
                self._starts[n].at(column).set_vector(values[self._nodes[n].args[0]], mask)

    def _load(self, n: int, tile: Tile, column: Term, mask: Term | None) -> Term:
        if n in self._lines:
            return self._lines[n].at(column - tile.left).vector(None)
        place, start = self._nodes[n].place, self._starts[n]
        if place is not None and place.along == "strided":
            stride = self.places[n].stride
            return start.at(column * stride).strided_vector(stride, mask)
        elements = start.at(column).vector(mask)
        return self._live[n].choose(elements, 0) if n in self._live else elements

    def _dtype(self, n: int) -> np.dtype[np.generic]:
        return np.dtype(self._nodes[n].dtype)

    def _identity(self, n: int) -> Term:
        dtype = self._dtype(n)
        return literal(self._columns.builder, identity(self._nodes[n].function, dtype), dtype)


def _lines(
    description: Description, scratch: Pointer, width: Term
) -> tuple[dict[int, Pointer], dict[int, Pointer]]:
    """The lines, and for each that is a long sum another, for its recent terms.

    They are aligned, since a load that straddles cache lines waits long for the last store.
    """
    start, length = scratch.aligned(LINE_ALIGNMENT), (width + LANES - 1) & -LANES

    def line(offset: int, dtype: NumpyDType) -> Pointer:
        if (known := description.known_width) is not None:  # It may end up in registers.
            return on_stack(width.builder, dtype, known)
        return start.at(length * offset)._replace(dtype=dtype)

    places = {n: k * LINE_ITEMSIZE for k, n in enumerate(description.lines())}
    lines = {n: line(at, np.dtype(description.nodes[n].dtype)) for n, at in places.items()}
    sums = filter(description.is_long_sum, places)
    return lines, {n: line(places[n] + LINE_ITEMSIZE // 2, SINGLE) for n in sums}


def _apply(node: Node, args: Sequence[Term]) -> Term:
    return converted(FUNCTIONS[node.function](*args), np.dtype(node.dtype))
