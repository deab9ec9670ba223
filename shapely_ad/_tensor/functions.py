"""Elementwise functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.values import Value
from shapely_ad._ops import activations, functions, special
from shapely_ad._ops import elementwise as e
from shapely_ad._shapes.dtypes import Bool
from shapely_ad._tensor.checking import check, check_flag, check_number, check_plain
from shapely_ad._tensor.operators import Operators
from shapely_ad._tensor.storage import D_co, Scalar, TensorOf, data_of


def _is_finite(x: Value) -> Value:
    return e.is_finite(x) if is_float(x) else e.equal(x, x)


class Functions(Operators[D_co]):
    __slots__ = ()

    def _formula(self, op: str, compute: Callable[[Value], Value]) -> Self:
        spec = check_plain(op, self._spec)
        return self._like(compute(self._data), spec)

    def _rounded(self, op: str, primitive: Primitive) -> Self:
        return self._formula(op, lambda x: primitive(x) if is_float(x) else x)

    def sin(self) -> Self:
        """The sine, of radians."""
        return self._unary("Tensor.sin", e.sin)

    def cos(self) -> Self:
        """The cosine, of radians."""
        return self._unary("Tensor.cos", e.cos)

    def tan(self) -> Self:
        """The tangent, of radians."""
        return self._unary("Tensor.tan", e.tan)

    def asin(self) -> Self:
        """The inverse sine, in radians."""
        return self._unary("Tensor.asin", functions.asin)

    def acos(self) -> Self:
        """The inverse cosine, in radians."""
        return self._unary("Tensor.acos", functions.acos)

    def atan(self) -> Self:
        """The inverse tangent, in radians."""
        return self._unary("Tensor.atan", e.atan)

    def exp(self) -> Self:
        """The exponential."""
        return self._unary("Tensor.exp", e.exp)

    def expm1(self) -> Self:
        """`exp(x) - 1`, accurate where `x` is small."""
        return self._unary("Tensor.expm1", functions.expm1)

    def log(self) -> Self:
        """The natural logarithm."""
        return self._unary("Tensor.log", e.log)

    def log2(self) -> Self:
        """The logarithm to base 2."""
        return self._unary("Tensor.log2", functions.log2)

    def log10(self) -> Self:
        """The logarithm to base 10."""
        return self._unary("Tensor.log10", functions.log10)

    def log1p(self) -> Self:
        """`log(1 + x)`, accurate where `x` is small."""
        return self._unary("Tensor.log1p", e.log1p)

    def sqrt(self) -> Self:
        """The square root."""
        return self._unary("Tensor.sqrt", e.sqrt)

    def rsqrt(self) -> Self:
        """`1 / sqrt(x)`."""
        return self._unary("Tensor.rsqrt", functions.rsqrt)

    def square(self) -> Self:
        """`x * x`."""
        return self._formula("Tensor.square", functions.square)

    def reciprocal(self) -> Self:
        """`1 / x`."""
        return self._formula("Tensor.reciprocal", e.reciprocal)

    def sinh(self) -> Self:
        """The hyperbolic sine."""
        return self._unary("Tensor.sinh", functions.sinh)

    def cosh(self) -> Self:
        """The hyperbolic cosine."""
        return self._unary("Tensor.cosh", functions.cosh)

    def tanh(self) -> Self:
        """The hyperbolic tangent."""
        return self._unary("Tensor.tanh", e.tanh)

    def asinh(self) -> Self:
        """The inverse hyperbolic sine."""
        return self._unary("Tensor.asinh", functions.asinh)

    def acosh(self) -> Self:
        """The inverse hyperbolic cosine."""
        return self._unary("Tensor.acosh", functions.acosh)

    def atanh(self) -> Self:
        """The inverse hyperbolic tangent."""
        return self._unary("Tensor.atanh", functions.atanh)

    def abs(self) -> Self:
        """The absolute value. Its derivative at 0 is 0."""
        return self._unary("Tensor.abs", e.absolute)

    def sign(self) -> Self:
        """-1, 0 or 1. The sign of NaN is NaN."""
        return self._unary("Tensor.sign", e.sign)

    def floor(self) -> Self:
        """Round down."""
        return self._rounded("Tensor.floor", functions.floor)

    def ceil(self) -> Self:
        """Round up."""
        return self._rounded("Tensor.ceil", functions.ceil)

    def trunc(self) -> Self:
        """Round towards zero."""
        return self._rounded("Tensor.trunc", functions.trunc)

    def round(self) -> Self:
        """Round to the nearest whole number, and a half to the even one."""
        return self._rounded("Tensor.round", functions.round_to_even)

    def isnan(self) -> TensorOf[Bool]:
        """Which elements are NaN."""
        spec = check("Tensor.isnan", self)
        return self._of(e.not_equal(self._data, self._data), spec)

    def isinf(self) -> TensorOf[Bool]:
        """Which elements are infinite, with either sign."""
        spec, x = check("Tensor.isinf", self), self._data
        return self._of(e.logical_and(e.equal(x, x), e.logical_not(_is_finite(x))), spec)

    def isfinite(self) -> TensorOf[Bool]:
        """Which elements are neither NaN nor infinite."""
        spec = check("Tensor.isfinite", self)
        return self._of(_is_finite(self._data), spec)

    def relu(self) -> Self:
        """`max(x, 0)`. Its derivative at 0 is 0."""
        return self._unary("Tensor.relu", e.relu)

    def relu6(self) -> Self:
        """`relu`, capped at 6."""
        return self._formula("Tensor.relu6", activations.relu6)

    def leaky_relu(self, slope: float = 0.01) -> Self:
        """`x` where it is positive, else `slope * x`."""
        spec, slope = check("Tensor.leaky_relu", self), check_number("leaky_relu", "slope", slope)
        return self._like(activations.leaky_relu(self._data, slope), spec)

    def elu(self, alpha: float = 1.0) -> Self:
        """`x` where it is positive, else `alpha * (exp(x) - 1)`."""
        spec, alpha = check("Tensor.elu", self), check_number("elu", "alpha", alpha)
        return self._like(activations.elu(self._data, alpha), spec)

    def sigmoid(self) -> Self:
        """`1 / (1 + exp(-x))`."""
        return self._unary("Tensor.sigmoid", e.sigmoid)

    def log_sigmoid(self) -> Self:
        """The logarithm of `sigmoid`, without overflow."""
        return self._formula("Tensor.log_sigmoid", activations.log_sigmoid)

    def softplus(self) -> Self:
        """`log(1 + exp(x))`, without overflow."""
        return self._unary("Tensor.softplus", activations.softplus)

    def silu(self) -> Self:
        """`x * sigmoid(x)`, also called swish."""
        return self._unary("Tensor.silu", activations.silu)

    def mish(self) -> Self:
        """`x * tanh(softplus(x))`."""
        return self._formula("Tensor.mish", activations.mish)

    def hardsigmoid(self) -> Self:
        """`relu6(x + 3) / 6`."""
        return self._formula("Tensor.hardsigmoid", activations.hardsigmoid)

    def hardswish(self) -> Self:
        """`x * hardsigmoid(x)`."""
        return self._formula("Tensor.hardswish", activations.hardswish)

    def erf(self) -> Self:
        """The error function."""
        return self._unary("Tensor.erf", special.erf)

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
