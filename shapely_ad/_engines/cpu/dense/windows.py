"""Ops that slide a window over each channel apart: max pools and depthwise convolutions."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from shapely_ad._engines.cpu.dense.copying import contiguous
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import Pointer, each_vector, task_arguments, words
from shapely_ad._engines.cpu.native.terms import INT32, Term, Variable, counting, literal
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import convolution
from shapely_ad._ops.windows import Margins, Pair

T = TypeVar("T")
# A step of a backward pass is so many channels of an image, since its windows overlap.
_CHANNELS = 64


class _Side(NamedTuple, Generic[T]):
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


def _span(side: _Side[Term], place: Term) -> _Span:
    origin = place * side.stride - side.before
    start, stop = (
        (distance.at_least(0) + side.dilation - 1) / side.dilation
        for distance in (-origin, side.size - origin)
    )
    return _Span(start, stop.at_most(side.window), origin)


class _Window(NamedTuple):
    """One vector of channels at one place. Offsets are into images, results and filters."""

    down: _Side[Term]
    across: _Side[Term]
    channels: Term
    rows: _Span
    columns: _Span
    image: Term
    result: Term
    filters: Term
    mask: Term | None

    @contextlib.contextmanager
    def taps(self) -> Iterator[tuple[Term, Term]]:
        """The offsets of each pixel and of its weight."""
        rows, columns = self.rows, self.columns
        with counting(rows.start, rows.stop) as i, counting(columns.start, columns.stop) as j:
            y, x = rows.origin + i * self.down.dilation, columns.origin + j * self.across.dilation
            pixel, tap = y * self.across.size + x, i * self.across.window + j
            yield self.image + pixel * self.channels, self.filters + tap * self.channels

    def add(self, target: Pointer, term: Term) -> None:
        target.set_vector(target.vector(self.mask) + term, self.mask)


def _filled(like: Term, value: float) -> Variable:
    return Variable(literal(like.builder, value, SINGLE).spread())


def _beats(rival: Term, best: Term) -> Term:
    """The first NaN beats all."""
    return ~((rival <= best) | best.is_nan())


def _maximum(window: _Window, x: Pointer, _: Pointer, out: Pointer) -> None:
    best = _filled(window.image, -math.inf)
    with window.taps() as (pixel, _tap):
        rival = x.at(pixel).vector(window.mask)
        best.set(((rival > best.get()) | rival.is_nan()).choose(rival, best.get()))
    out.at(window.result).set_vector(best.get(), window.mask)


def _maximum_grad(window: _Window, x: Pointer, ct: Pointer, out: Pointer) -> None:
    zero = literal(x.builder, 0, INT32)
    best, winner, turn = _filled(zero, -math.inf), Variable(zero.spread()), Variable(zero)
    with window.taps() as (pixel, _tap):
        wins = _beats(rival := x.at(pixel).vector(window.mask), best.get())
        best.set(wins.choose(rival, best.get()))
        winner.set(wins.choose(turn.get(), winner.get()))
        turn.set(turn.get() + 1)
    turn.set(zero)
    cotangent = ct.at(window.result).vector(window.mask)
    with window.taps() as (pixel, _tap):
        window.add(out.at(pixel), winner.get().equals(turn.get()).choose(cotangent, 0))
        turn.set(turn.get() + 1)


def _weighted(window: _Window, x: Pointer, weights: Pointer, out: Pointer) -> None:
    total = _filled(window.image, 0)
    with window.taps() as (pixel, tap):
        lanes = x.at(pixel).vector(window.mask)
        total.set(lanes.intrinsic("fmuladd", weights.at(tap).vector(window.mask), total.get()))
    out.at(window.result).set_vector(total.get(), window.mask)


def _weighted_input_grad(window: _Window, ct: Pointer, weights: Pointer, out: Pointer) -> None:
    cotangent = ct.at(window.result).vector(window.mask)
    with window.taps() as (pixel, tap):
        window.add(out.at(pixel), cotangent * weights.at(tap).vector(window.mask))


def _weighted_filter_grad(window: _Window, x: Pointer, ct: Pointer, out: Pointer) -> None:
    cotangent = ct.at(window.result).vector(window.mask)
    with window.taps() as (pixel, tap):
        window.add(out.at(tap), cotangent * x.at(pixel).vector(window.mask))


_Emit = Callable[[_Window, Pointer, Pointer, Pointer], None]
_KINDS: dict[str, _Emit] = {
    f.__name__: f
    for f in (_maximum, _maximum_grad, _weighted, _weighted_input_grad, _weighted_filter_grad)
}


@dataclass(frozen=True)
class _Slide:
    """A step is a row of the result. The gradient of the filters has a copy of them for each."""

    kind: str

    @property
    def spreads(self) -> bool:
        """Whether it adds into an image, so that a step must be some channels of all the rows."""
        return _KINDS[self.kind] in (_maximum_grad, _weighted_input_grad)

    def emit(self, frame: Pointer) -> None:
        start, stop, numbers, arrays = task_arguments(frame, SINGLE, SINGLE, SINGLE)
        channels, *sides = words(numbers, 1 + 2 * len(_Side._fields))
        down, across = _Side(*sides[: len(sides) // 2]), _Side(*sides[len(sides) // 2 :])
        pixels, taps, zero = down.size * across.size, down.window * across.window, start.like(0)

        def clear(first: Term, count: Term, low: Term, high: Term) -> None:
            nothing = literal(frame.builder, 0, SINGLE)
            with counting(first, first + count) as n:
                line = arrays[2].at(n * channels)
                each_vector(low, high, lambda at, mask: line.at(at).set_vector(nothing, mask))

        def slide(image: Term, row: Term, low: Term, high: Term, filters: Term) -> None:
            rows = _span(down, row)
            with counting(0, across.places) as column:
                spans = rows, _span(across, column)
                place = (image * down.places + row) * across.places + column

                def body(at: Term, mask: Term | None) -> None:
                    offsets = (n * channels + at for n in (image * pixels, place, filters))
                    first, result, weights = offsets
                    window = _Window(down, across, channels, *spans, first, result, weights, mask)
                    _KINDS[self.kind](window, *arrays)

                each_vector(low, high, body)

        with counting(start, stop) as step:
            if self.spreads:
                blocks = (channels + (_CHANNELS - 1)) / _CHANNELS
                image, low = step / blocks, step % blocks * _CHANNELS
                high = (low + _CHANNELS).at_most(channels)
                clear(image * pixels, pixels, low, high)
                with counting(0, down.places) as row:
                    slide(image, row, low, high, zero)
                return
            filters = zero
            if _KINDS[self.kind] is _weighted_filter_grad:
                clear(filters := step * taps, taps, zero, channels)
            slide(step / down.places, step % down.places, zero, channels, filters)


@functools.lru_cache(maxsize=1024)
def _plan(
    emit: _Emit,
    image: Sizes,
    window: Pair,
    stride: Pair,
    margins: Margins,
    dilation: Pair = (1, 1),
    groups: int = 1,
) -> tuple[Launch, Sizes]:
    """Also the shape of the forward pass's result."""
    (batch, *size, channels), task = image, _Slide(emit.__name__)
    down, across = (
        _Side(n, (n + sum(margin) - (k - 1) * gap - 1) // step + 1, k, step, margin[0], gap)
        for n, k, step, margin, gap in zip(size, window, stride, margins, dilation, strict=True)
    )
    shape = batch, down.places, across.places, channels
    steps = batch * (-(-channels // _CHANNELS) if task.spreads else down.places)
    work = math.prod(shape) * math.prod(window) // 2
    return Launch(task, [channels, *down, *across], steps, work), shape


def has_no_blank_window(x: Value, *_: Value, window: Pair, margins: Margins, stride: Pair) -> bool:
    return all(max(margin) < size for margin, size in zip(margins, window, strict=True))


def max_pool(x: Array, **placement: Any) -> Array:
    launch, shape = _plan(_maximum, x.shape, **placement)
    launch.run((x := contiguous(x), x, out := buffers.empty(shape, SINGLE)))
    return out


def max_pool_grad(x: Array, ct: Array, **placement: Any) -> Array:
    launch, _ = _plan(_maximum_grad, x.shape, **placement)
    launch.run((contiguous(x), contiguous(ct), out := buffers.empty(x.shape, SINGLE)))
    return out


# These skip the margins, where zero times an infinity is NaN, so they leave such values to the
# decomposition.
def depthwise(x: Array, filters: Array, **how: Any) -> Array:
    if not np.isfinite(filters).all():
        return np.asarray(convolution.conv2d.evaluate(x, filters, **how))
    launch, shape = _plan(_weighted, x.shape, filters.shape[1:3], **how)
    launch.run((contiguous(x), _channels_last(filters), out := buffers.empty(shape, SINGLE)))
    return out


def depthwise_input_grad(ct: Array, filters: Array, size: Pair, **how: Any) -> Array:
    if not np.isfinite(filters).all():
        return np.asarray(convolution.conv2d_input_grad.evaluate(ct, filters, size=size, **how))
    shape = (len(ct), *size, len(filters))
    launch, _ = _plan(_weighted_input_grad, shape, filters.shape[1:3], **how)
    launch.run((contiguous(ct), _channels_last(filters), out := buffers.empty(shape, SINGLE)))
    return out


def depthwise_filter_grad(x: Array, ct: Array, window: Pair, **how: Any) -> Array:
    launch, (batch, rows, _, channels) = _plan(_weighted_filter_grad, x.shape, window, **how)
    parts = buffers.empty((batch * rows, *window, channels), SINGLE)
    launch.run((contiguous(x), contiguous(ct), parts))
    sums: Array = np.add.reduce(parts, 0, np.float64)
    if not np.isfinite(sums).all():
        return np.asarray(convolution.conv2d_filter_grad.evaluate(x, ct, window=window, **how))
    return np.ascontiguousarray(sums.transpose(2, 0, 1)[..., None], SINGLE)


def _channels_last(filters: Array) -> Array:
    return np.ascontiguousarray(filters.transpose(1, 2, 3, 0))
