"""Convolution and its two transposes, each as products that read the image's patches in place."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from shapely_ad._engines.cpu.dense import windows
from shapely_ad._engines.cpu.dense.blocks import Product
from shapely_ad._engines.cpu.dense.copying import contiguous, with_margins
from shapely_ad._engines.cpu.dense.layouts import matrices
from shapely_ad._engines.cpu.kernels import buffers, get_num_threads
from shapely_ad._engines.cpu.kernels.runs import Run, row_major
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import Array, Sizes
from shapely_ad._ops import convolution
from shapely_ad._ops.convolution import is_depthwise
from shapely_ad._ops.windows import Margins, Pair

_plans = functools.lru_cache(maxsize=1024)


def conv2d(x: Array, filters: Array, **how: Any) -> Array:
    if is_depthwise(filters.shape, how["groups"]):
        return windows.depthwise(x, filters, **how)
    image, (stride, dilation, groups) = with_margins(x, how["margins"]), _steps(**how)
    plan = _forward(image.shape, filters.shape, stride, dilation, groups, get_num_threads())
    return plan(image, contiguous(filters))


def conv2d_filter_grad(x: Array, ct: Array, window: Pair, **how: Any) -> Array:
    if is_depthwise((ct.shape[3], *window, x.shape[3] // how["groups"]), how["groups"]):
        return windows.depthwise_filter_grad(x, ct, window, **how)
    image = with_margins(x, how["margins"])
    plan = _for_filters(image.shape, ct.shape, window, *_steps(**how), get_num_threads())
    return plan(contiguous(ct), image)


def conv2d_input_grad(ct: Array, filters: Array, size: Pair, **how: Any) -> Array:
    if is_depthwise(filters.shape, how["groups"]):
        return windows.depthwise_input_grad(ct, filters, size, **how)
    threads, (down, across) = get_num_threads(), how["stride"]
    margins, phases = _for_input(
        ct.shape, filters.shape, size, how["margins"], *_steps(**how), threads
    )
    out = buffers.empty((len(ct), *size, filters.shape[3] * how["groups"]), SINGLE)
    if len(phases) < down * across:
        out.fill(0)
    image, weights = with_margins(ct, margins), contiguous(filters)
    for phase in phases:
        phase.launch.run((image, weights, out))
    # An infinite weight would meet the zeros around `ct`, and it shows in every pixel of a phase.
    if not np.isfinite(out[0, :down, :across]).all():
        return np.asarray(convolution.conv2d_input_grad.evaluate(ct, filters, size=size, **how))
    return out


def _steps(stride: Pair, dilation: Pair, groups: int, margins: Margins) -> tuple[Pair, Pair, int]:
    return stride, dilation, groups


def _pixels(image: Sizes, places: Sizes, stride: Pair) -> list[Run]:
    """Where each patch starts."""
    batch, down, across, _ = row_major(image)
    return [(places[0], batch), (places[1], down * stride[0]), (places[2], across * stride[1])]


def _taps(image: Sizes, window: Sizes, gaps: Pair) -> list[Run]:
    _, down, across, _ = row_major(image)
    return [(window[0], down * gaps[0]), (window[1], across * gaps[1])]


@_plans
def _forward(
    image: Sizes, filters: Sizes, stride: Pair, dilation: Pair, groups: int, threads: int
) -> Product:
    count, *window, channels = filters
    sides = zip(image[1:3], window, stride, dilation, strict=True)
    places = (image[0], *((n - (k - 1) * gap - 1) // step + 1 for n, k, step, gap in sides))
    rows, depth, columns = math.prod(places), math.prod(filters[1:]), count // groups
    patch = [*_taps(image, filters[1:3], dilation), (channels, 1)]
    layouts = [
        *matrices([(groups, channels)], _pixels(image, places, stride), patch),
        *matrices([(groups, columns * depth)], [(depth, 1)], [(columns, depth)]),
        *matrices([(groups, columns)], [(rows, count)], [(columns, 1)]),
    ]
    size = groups, rows, depth, columns
    return Product(size, layouts, threads, shape=(*places, count), is_by_columns=True)


@_plans
def _for_filters(
    image: Sizes, ct: Sizes, window: Pair, stride: Pair, dilation: Pair, groups: int, threads: int
) -> Product:
    """A product for each tap, or for each row of taps if those lie side by side in the image."""
    count, channels, pixels = ct[3], image[3] // groups, math.prod(ct[:3])
    taps, rows, columns = _taps(image, window, dilation), count // groups, channels
    if groups == dilation[1] == 1:
        columns *= taps.pop()[0]
    pieces, length = math.prod(n for n, _ in taps), math.prod(window) * channels
    layouts = [
        *matrices([(groups, rows), (pieces, 0)], [(rows, 1)], [(pixels, count)]),
        *matrices([(groups, channels), *taps], _pixels(image, ct, stride), [(columns, 1)]),
        *matrices([(groups, rows * length), (pieces, columns)], [(rows, length)], [(columns, 1)]),
    ]
    size = groups * pieces, rows, pixels, columns
    return Product(size, layouts, threads, shape=(count, *window, channels))


class _Phase(NamedTuple):
    """Along one side, the input's pixels that are a stride apart, and the taps that reach them."""

    first: int
    count: int
    taps: range
    # The pixel of the cotangent from which the first tap reaches the first pixel, and how far back
    # each further tap's lies.
    source: int
    gap: int


def _phases(side: int, window: int, before: int, stride: int, dilation: int) -> list[_Phase]:
    phases, common = [], math.gcd(stride, dilation)
    for first in range(min(stride, side)):
        hits = [tap for tap in range(window) if (first + before - tap * dilation) % stride == 0]
        if hits:
            taps, count = range(hits[0], window, stride // common), len(range(first, side, stride))
            source = (first + before - hits[0] * dilation) // stride
            phases.append(_Phase(first, count, taps, source, dilation // common))
    return phases


@_plans
def _for_input(
    ct: Sizes,
    filters: Sizes,
    size: Pair,
    margins: Margins,
    stride: Pair,
    dilation: Pair,
    groups: int,
    threads: int,
) -> tuple[tuple[Pair, ...], list[Product]]:
    """The zeros that the cotangent needs around it, and a convolution for each pair of phases."""
    sides = list(map(_phases, size, filters[1:3], (m[0] for m in margins), stride, dilation))
    edges = tuple(
        (
            max([0, *((len(p.taps) - 1) * p.gap - p.source for p in phases)]),
            max([0, *(p.source + p.count - length for p in phases)]),
        )
        for phases, length in zip(sides, ct[1:3], strict=True)
    )
    image = (ct[0], ct[1] + sum(edges[0]), ct[2] + sum(edges[1]), ct[3])
    count, channels = filters[0] // groups, filters[3]
    out = (ct[0], *size, channels * groups)

    def corner(shape: Sizes, top: int, left: int) -> int:
        return (top * shape[2] + left) * shape[3]

    def product(y: _Phase, x: _Phase) -> Product:
        places, window = (ct[0], y.count, x.count), (len(y.taps), len(x.taps))
        length = math.prod(filters[1:])
        layouts = [
            *matrices(
                [(groups, count)],
                _pixels(image, places, (1, 1)),
                [*_taps(image, window, (-y.gap, -x.gap)), (count, 1)],
                corner(image, y.source + edges[0][0], x.source + edges[1][0]),
            ),
            *matrices(
                [(groups, count * length)],
                [*_taps(filters, window, (y.taps.step, x.taps.step)), (count, length)],
                [(channels, 1)],
                corner(filters, y.taps.start, x.taps.start),
            ),
            *matrices(
                [(groups, channels)],
                _pixels(out, places, stride),
                [(channels, 1)],
                corner(out, y.first, x.first),
            ),
        ]
        extent = groups, math.prod(places), math.prod(window) * count, channels
        return Product(extent, layouts, threads)

    return edges, list(itertools.starmap(product, itertools.product(*sides)))
