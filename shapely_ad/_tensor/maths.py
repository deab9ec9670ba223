"""Reductions, and other ops that work across an axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self

from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import products, reductions, sorting
from shapely_ad._ops.indexing import gather
from shapely_ad._ops.structure import flattened, reduce_sum, reshaped
from shapely_ad._shapes.dtypes import I64, Bool, Index
from shapely_ad._tensor.checking import (
    check,
    check_flag,
    check_number,
    corrects_method_keywords,
    position,
    positions,
)
from shapely_ad._tensor.functions import Functions
from shapely_ad._tensor.storage import AnyTensor, Axes, AxisLike, D_co, TensorOf, sizes


def _over(primitive: Primitive) -> Callable[[Value, Sizes], Value]:
    return lambda x, axes: primitive(x, axes=axes)


def _countable(x: Value) -> Value:
    return e.converted(x, NUMPY_DTYPES[I64]) if x.dtype == bool else x


def _variance(op: str, correction: float) -> Callable[[Value, Sizes], Value]:
    if not math.isfinite(number := check_number(op, "correction", correction)):
        raise ValueError(f"{op}: correction must be finite, not {number}")
    return lambda x, axes: reductions.variance(x, axes, number)


def _any(x: Value, axes: Sizes) -> Value:
    counts = reduce_sum(_countable(x), axes=axes)
    return e.less(e.number(counts, 0), counts)


def _all(x: Value, axes: Sizes) -> Value:
    return e.logical_not(_any(e.logical_not(x), axes))


@corrects_method_keywords
class Maths(Functions[D_co]):
    __slots__ = ()

    def _reduce(
        self, op: str, reduce: Callable[[Value, Sizes], Value], axis: object, keepdims: bool
    ) -> AnyTensor:
        spec = check(op, self, axis, keepdims)
        axes = positions(self._spec, axis)
        out = e.in_single_precision(lambda x: reduce(x, axes), self._data)
        return self._of(reshaped(out, sizes(spec)) if keepdims else out, spec)

    def sum(self, axis: Axes | None = None, keepdims: bool = False) -> AnyTensor:
        """The sum over some axes, or over all. A `Bool` tensor is counted, as `I64`."""
        return self._reduce(
            "Tensor.sum", lambda x, axes: reduce_sum(_countable(x), axes=axes), axis, keepdims
        )

    def mean(self, axis: Axes | None = None, keepdims: bool = False) -> TensorOf[D_co]:
        """The mean over some axes, or over all."""
        return self._reduce("Tensor.mean", reductions.mean, axis, keepdims)

    def prod(self, axis: Axes | None = None, keepdims: bool = False) -> AnyTensor:
        """The product over some axes, or over all. A `Bool` tensor gives `I64`."""
        return self._reduce(
            "Tensor.prod", lambda x, axes: products.prod(_countable(x), axes=axes), axis, keepdims
        )

    def var(
        self, axis: Axes | None = None, keepdims: bool = False, correction: float = 0
    ) -> TensorOf[D_co]:
        """The squared distances from the mean, summed and divided by `count - correction`."""
        return self._reduce("Tensor.var", _variance("var", correction), axis, keepdims)

    def std(
        self, axis: Axes | None = None, keepdims: bool = False, correction: float = 0
    ) -> TensorOf[D_co]:
        """The square root of `var`. Where that is 0, so is the derivative."""
        variance = _variance("std", correction)
        return self._reduce(
            "Tensor.std", lambda x, axes: reductions.length(variance(x, axes)), axis, keepdims
        )

    def norm(self, axis: Axes | None = None, keepdims: bool = False) -> TensorOf[D_co]:
        """The square root of the sum of squares. Its derivative at 0 is 0."""
        return self._reduce("Tensor.norm", reductions.norm, axis, keepdims)

    def logsumexp(self, axis: Axes | None = None, keepdims: bool = False) -> TensorOf[D_co]:
        """`log(sum(exp(x)))`, without overflow."""
        return self._reduce("Tensor.logsumexp", _over(reductions.logsumexp), axis, keepdims)

    def max(self, axis: Axes | None = None, keepdims: bool = False) -> TensorOf[D_co]:
        """The greatest value. NaN propagates, and ties share the derivative equally."""
        return self._reduce("Tensor.max", _over(reductions.reduce_max), axis, keepdims)

    def min(self, axis: Axes | None = None, keepdims: bool = False) -> TensorOf[D_co]:
        """The least value. NaN propagates, and ties share the derivative equally."""
        return self._reduce("Tensor.min", _over(reductions.reduce_min), axis, keepdims)

    def any(self, axis: Axes | None = None, keepdims: bool = False) -> TensorOf[Bool]:
        """Whether any element of a `Bool` tensor is true."""
        return self._reduce("Tensor.any", _any, axis, keepdims)

    def all(self, axis: Axes | None = None, keepdims: bool = False) -> TensorOf[Bool]:
        """Whether every element of a `Bool` tensor is true."""
        return self._reduce("Tensor.all", _all, axis, keepdims)

    def _locate(self, find: Primitive, axis: AxisLike | None, keepdims: bool) -> AnyTensor:
        spec = check(f"Tensor.{find.name}", self, axis, keepdims)
        if axis is None:
            out = find(flattened(self._data), axis=0)
        else:
            out = find(self._data, axis=position(self._spec, axis))
        return self._of(reshaped(out, sizes(spec)), spec)

    def argmax(self, axis: AxisLike | None = None, keepdims: bool = False) -> TensorOf[Index[Any]]:
        """The position of the first maximum along an axis, or in the flattened tensor."""
        return self._locate(reductions.argmax, axis, keepdims)

    def argmin(self, axis: AxisLike | None = None, keepdims: bool = False) -> TensorOf[Index[Any]]:
        """The position of the first minimum along an axis, or in the flattened tensor."""
        return self._locate(reductions.argmin, axis, keepdims)

    def softmax(self, axis: AxisLike) -> Self:
        """Probabilities in proportion to `exp(x)`, along an axis."""
        spec = check("Tensor.softmax", self, axis)
        return self._like(reductions.softmax(self._data, axes=positions(spec, axis)), spec)

    def log_softmax(self, axis: AxisLike) -> Self:
        """The logarithm of `softmax`, without overflow."""
        spec = check("Tensor.log_softmax", self, axis)
        return self._like(reductions.log_softmax(self._data, axes=positions(spec, axis)), spec)

    def cumsum(self, axis: AxisLike) -> AnyTensor:
        """Running sums along an axis. A `Bool` tensor is counted, as `I64`."""
        spec = check("Tensor.cumsum", self, axis)
        return self._of(reductions.cumsum(_countable(self._data), axis=position(spec, axis)), spec)

    def cumprod(self, axis: AxisLike) -> AnyTensor:
        """Running products along an axis. A `Bool` tensor gives `I64`."""
        spec = check("Tensor.cumprod", self, axis)
        return self._of(products.cumprod(_countable(self._data), axis=position(spec, axis)), spec)

    def sort(self, axis: AxisLike, descending: bool = False) -> Self:
        """The values in order along an axis. NaN counts as greatest."""
        spec = check("Tensor.sort", self, axis)
        descending = check_flag("sort", "descending", descending)
        out = sorting.sort(self._data, axis=position(spec, axis), descending=descending)
        return self._like(out, spec)

    def argsort(self, axis: AxisLike, descending: bool = False) -> TensorOf[Index[Any]]:
        """The positions that sort an axis. Ties keep their order, and NaN counts as greatest."""
        spec = check("Tensor.argsort", self, axis)
        descending = check_flag("argsort", "descending", descending)
        order = reductions.argsort(self._data, axis=position(spec, axis), descending=descending)
        return self._of(order, spec)

    def top_k(self, k: int, axis: AxisLike) -> tuple[TensorOf[D_co], TensorOf[Index[Any]]]:
        """The `k` greatest values along an axis, greatest first, and their positions."""
        values, places = check("Tensor.top_k", self, k, axis)
        along = position(self._spec, axis)
        top = sorting.top_positions(self._data, axis=along, count=int(k))
        return self._of(gather(self._data, top, axis=along), values), self._of(top, places)
