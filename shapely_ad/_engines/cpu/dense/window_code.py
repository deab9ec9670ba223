"""Sliding a window over each channel apart, for max pools and depthwise convolutions."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from shapely_ad._engines.cpu.native.functions import FUNCTIONS
from shapely_ad._engines.cpu.native.memory import (
    Pointer,
    each_few_vectors,
    each_vector,
    task_arguments,
    words,
)
from shapely_ad._engines.cpu.native.terms import (
    INT32,
    INT64,
    Term,
    Variable,
    counting,
    literal,
    when,
)
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import NumpyDType

T = TypeVar("T")
# A step of a backward pass is so many channels of an image, since its windows overlap.
CHANNELS = 64


class Side(NamedTuple, Generic[T]):
    size: T
    places: T
    window: T
    stride: T
    before: T
    dilation: T


class _Span(NamedTuple):
    """Along one side of a window: the taps that lie inside the image, and where tap 0 would."""

    start: Term
    stop: Term
    origin: Term


def _span(side: Side[Term], place: Term) -> _Span:
    origin = place * side.stride - side.before
    start, stop = (
        (distance.at_least(0) + side.dilation - 1) / side.dilation
        for distance in (-origin, side.size - origin)
    )
    return _Span(start, stop.at_most(side.window), origin)


class _Lanes(NamedTuple):
    """One vector of channels."""

    start: Term
    mask: Term | None

    def read(self, pixel: Pointer) -> Term:
        return pixel.at(self.start).vector(self.mask)

    def write(self, pixel: Pointer, value: Term) -> None:
        pixel.at(self.start).set_vector(value, self.mask)

    def add(self, pixel: Pointer, term: Term) -> None:
        self.write(pixel, self.read(pixel) + term)


class _Window(NamedTuple):
    """Some channels at one place. `table` has the offsets of each tap inside the image."""

    vectors: list[_Lanes]
    table: Pointer
    count: Term
    image: Term
    result: Term
    filters: Term

    @contextlib.contextmanager
    def taps(self) -> Iterator[tuple[Term, Term, Term]]:
        """The number of each tap, and the offsets of its pixel and its weights."""
        with counting(0, self.count) as number:
            pixel, weights = words(self.table.at(number * 2), 2)
            yield number.to(INT32), self.image + pixel, self.filters + weights

    def filled(self, value: float, dtype: NumpyDType = SINGLE) -> list[Variable]:
        return [Variable(literal(self.count.builder, value, dtype).spread()) for _ in self.vectors]

    def read(self, pixel: Pointer) -> list[Term]:
        return [lanes.read(pixel) for lanes in self.vectors]

    def finish(self, out: Pointer, values: list[Variable]) -> None:
        for lanes, value in zip(self.vectors, values, strict=True):
            lanes.write(out.at(self.result), value.get())


def maximum(window: _Window, x: Pointer, _: Pointer, out: Pointer) -> None:
    bests = window.filled(-math.inf)
    with window.taps() as (_number, pixel, _weights):
        for best, rival in zip(bests, window.read(x.at(pixel)), strict=True):
            best.set(FUNCTIONS["maximum"](rival, best.get()))
    window.finish(out, bests)


def maximum_grad(window: _Window, x: Pointer, ct: Pointer, out: Pointer) -> None:
    bests, winners = window.filled(-math.inf), window.filled(0, INT32)
    with window.taps() as (number, pixel, _weights):
        for best, winner, rival in zip(bests, winners, window.read(x.at(pixel)), strict=True):
            holds = (rival <= best.get()) | best.get().is_nan()  # The first NaN beats all.
            best.set(holds.choose(best.get(), rival))
            winner.set(holds.choose(winner.get(), number))
    cotangents = window.read(ct.at(window.result))
    with window.taps() as (number, pixel, _weights):
        for lanes, winner, cotangent in zip(window.vectors, winners, cotangents, strict=True):
            lanes.add(out.at(pixel), winner.get().equals(number).choose(cotangent, 0))


def weighted(window: _Window, x: Pointer, filters: Pointer, out: Pointer) -> None:
    totals = window.filled(0)
    with window.taps() as (_number, pixel, weights):
        for lanes, total in zip(window.vectors, totals, strict=True):
            value, weight = lanes.read(x.at(pixel)), lanes.read(filters.at(weights))
            total.set(value.intrinsic("fmuladd", weight, total.get()))
    window.finish(out, totals)


def weighted_input_grad(window: _Window, ct: Pointer, filters: Pointer, out: Pointer) -> None:
    cotangents = window.read(ct.at(window.result))
    with window.taps() as (_number, pixel, weights):
        for lanes, cotangent in zip(window.vectors, cotangents, strict=True):
            lanes.add(out.at(pixel), cotangent * lanes.read(filters.at(weights)))


def weighted_filter_grad(window: _Window, x: Pointer, ct: Pointer, out: Pointer) -> None:
    cotangents = window.read(ct.at(window.result))
    with window.taps() as (_number, pixel, weights):
        for lanes, cotangent in zip(window.vectors, cotangents, strict=True):
            lanes.add(out.at(weights), cotangent * lanes.read(x.at(pixel)))


Emit = Callable[[_Window, Pointer, Pointer, Pointer], None]
_KINDS: dict[str, Emit] = {
    f.__name__: f
    for f in (maximum, maximum_grad, weighted, weighted_input_grad, weighted_filter_grad)
}


@dataclass(frozen=True)
class Slide:
    """A step is a row of the result. The gradient of the filters has a copy of them for each."""

    kind: str

    @property
    def spreads(self) -> bool:
        """Whether it adds into an image, so that a step must be some channels of all the rows."""
        return _KINDS[self.kind] in (maximum_grad, weighted_input_grad)

    def emit(self, frame: Pointer) -> None:
        start, stop, numbers, (*arrays, table) = task_arguments(frame, *[SINGLE] * 3, INT64)
        channels, *sides = words(numbers, 1 + 2 * len(Side._fields))
        down, across = Side(*sides[: len(sides) // 2]), Side(*sides[len(sides) // 2 :])
        pixels, taps, zero = down.size * across.size, down.window * across.window, start.like(0)

        def clear(first: Term, count: Term, low: Term, high: Term) -> None:
            nothing = literal(frame.builder, 0, SINGLE)
            with counting(first, first + count) as n:
                line = arrays[2].at(n * channels)
                each_vector(low, high, lambda at, mask: line.at(at).set_vector(nothing, mask))

        def list_taps(rows: _Span, columns: _Span, count: Variable) -> None:
            count.set(zero)
            with counting(rows.start, rows.stop) as i, counting(columns.start, columns.stop) as j:
                pixel = i * down.dilation * across.size + j * across.dilation
                for at, offset in enumerate((pixel, i * across.window + j)):
                    table.at(count.get() * 2 + at).set_item(offset * channels)
                count.set(count.get() + 1)

        def slide(image: Term, row: Term, low: Term, high: Term, filters: Term) -> None:
            rows, count, listed = _span(down, row), Variable(zero), Variable(zero - 1)
            with counting(0, across.places) as column:
                columns = _span(across, column)
                key = (columns.start << 32) | columns.stop
                with when(key.differs(listed.get())):  # That is only so near an edge.
                    listed.set(key)
                    list_taps(rows, columns, count)
                corner = image * pixels + rows.origin * across.size + columns.origin
                place = (image * down.places + row) * across.places + column
                offsets = [n * channels for n in (corner, place, filters)]

                def body(vectors: list[tuple[Term, Term | None]]) -> None:
                    lanes = list(itertools.starmap(_Lanes, vectors))
                    _KINDS[self.kind](_Window(lanes, table, count.get(), *offsets), *arrays)

                each_few_vectors(low, high, body)

        with counting(start, stop) as step:
            if self.spreads:
                blocks = (channels + (CHANNELS - 1)) / CHANNELS
                image, low = step / blocks, step % blocks * CHANNELS
                high = (low + CHANNELS).at_most(channels)
                clear(image * pixels, pixels, low, high)
                with counting(0, down.places) as row:
                    slide(image, row, low, high, zero)
                return
            filters = zero
            if _KINDS[self.kind] is weighted_filter_grad:
                clear(filters := step * taps, taps, zero, channels)
            slide(step / down.places, step % down.places, zero, channels, filters)
