"""Elementwise functions and reductions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import reductions, special
from shapely_ad._ops.indexing import gather
from shapely_ad._ops.structure import flattened, reduce_sum, reshaped, slice_along
from shapely_ad._shapes.dtypes import I64, Bool, Index
from shapely_ad._tensor.checking import (
    check,
    check_flag,
    corrects_method_keywords,
    position,
    positions,
)
from shapely_ad._tensor.operators import Operators
from shapely_ad._tensor.storage import (
    NUMPY_DTYPES,
    AnyTensor,
    Axes,
    AxisLike,
    D_co,
    Scalar,
    TensorOf,
    data_of,
    sizes,
)


def _over(primitive: Primitive) -> Callable[[Value, Sizes], Value]:
    return lambda x, axes: primitive(x, axes=axes)


def _countable(x: Value) -> Value:
    return e.converted(x, NUMPY_DTYPES[I64]) if x.dtype == bool else x


def _any(x: Value, axes: Sizes) -> Value:
    counts = reduce_sum(_countable(x), axes=axes)
    return e.less(e.number(counts, 0), counts)


def _all(x: Value, axes: Sizes) -> Value:
    return e.logical_not(_any(e.logical_not(x), axes))


@corrects_method_keywords
class Maths(Operators[D_co]):
    __slots__ = ()

    def sin(self) -> Self:
        """The sine, of radians."""
        return self._unary("Tensor.sin", e.sin)

    def cos(self) -> Self:
        """The cosine, of radians."""
        return self._unary("Tensor.cos", e.cos)

    def tan(self) -> Self:
        """The tangent, of radians."""
        return self._unary("Tensor.tan", e.tan)

    def atan(self) -> Self:
        """The inverse tangent, in radians."""
        return self._unary("Tensor.atan", e.atan)

    def exp(self) -> Self:
        """The exponential."""
        return self._unary("Tensor.exp", e.exp)

    def log(self) -> Self:
        """The natural logarithm."""
        return self._unary("Tensor.log", e.log)

    def log1p(self) -> Self:
        """`log(1 + x)`, accurate where `x` is small."""
        return self._unary("Tensor.log1p", e.log1p)

    def sqrt(self) -> Self:
        """The square root."""
        return self._unary("Tensor.sqrt", e.sqrt)

    def tanh(self) -> Self:
        """The hyperbolic tangent."""
        return self._unary("Tensor.tanh", e.tanh)

    def abs(self) -> Self:
        """The absolute value. Its derivative at 0 is 0."""
        return self._unary("Tensor.abs", e.absolute)

    def relu(self) -> Self:
        """`max(x, 0)`. Its derivative at 0 is 0."""
        return self._unary("Tensor.relu", e.relu)

    def sigmoid(self) -> Self:
        """`1 / (1 + exp(-x))`."""
        return self._unary("Tensor.sigmoid", e.sigmoid)

    def lgamma(self) -> Self:
        """The logarithm of the absolute value of the gamma function."""
        return self._unary("Tensor.lgamma", special.lgamma)

    def digamma(self) -> Self:
        """The derivative of `lgamma`."""
        spec = check("Tensor.digamma", self)
        return self._like(special.polygamma(self._data, order=0), spec)

    def polygamma(self, n: int) -> Self:
        """The `n`th derivative of `digamma`."""
        spec = check("Tensor.polygamma", self, n)
        return self._like(special.polygamma(self._data, order=int(n)), spec)

    def gelu(self, approximate: bool = False) -> Self:
        """`x` times the normal distribution function: by erf or, if `approximate`, by tanh."""
        spec = check("Tensor.gelu", self)
        approximate = check_flag("gelu", "approximate", approximate)
        return self._like(special.gelu(self._data, approximate=approximate), spec)

    def clip(self, min: Scalar | None = None, max: Scalar | None = None) -> Self:
        """Limit the values to a range. The derivative is 1 inside it and on its ends."""
        spec, x = check("Tensor.clip", self, min, max), self._data
        if min != min or max != max:
            raise ValueError("clip: a bound is NaN. For no bound, pass None")
        if min is not None and max is not None and min > max:
            raise ValueError(f"clip: min is {min}, which is above max, {max}. Swap them")
        if min is not None:
            low = data_of(min, spec)
            x = e.where(e.less(x, low), low, x)
        if max is not None:
            high = data_of(max, spec)
            x = e.where(e.less(high, x), high, x)
        return self._like(x, spec)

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

    def var(self, axis: Axes | None = None, keepdims: bool = False) -> TensorOf[D_co]:
        """The biased variance: the mean squared distance from the mean."""
        return self._reduce(
            "Tensor.var", lambda x, axes: reductions.moments(x, axes)[2], axis, keepdims
        )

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

    def argmax(self, axis: AxisLike | None = None, keepdims: bool = False) -> TensorOf[Index[Any]]:
        """The position of the first maximum along an axis, or in the flattened tensor."""
        spec = check("Tensor.argmax", self, axis, keepdims)
        if axis is None:
            out = reductions.argmax(flattened(self._data), axis=0)
        else:
            out = reductions.argmax(self._data, axis=position(self._spec, axis))
        return self._of(reshaped(out, sizes(spec)), spec)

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
        order = reductions.argsort(self._data, axis=along, descending=True)
        top = slice_along(order, along, 0, int(k))
        return self._of(gather(self._data, top, axis=along), values), self._of(top, places)
