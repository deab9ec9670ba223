"""Rules for ops that work element by element."""

from __future__ import annotations

from collections.abc import Callable

from shapely_ad._shapes.arguments import as_size, is_dim
from shapely_ad._shapes.dims import divide_evenly
from shapely_ad._shapes.dtypes import Bool, Element, IndexInto
from shapely_ad._shapes.inferred import Coordinate
from shapely_ad._shapes.matching import broadcast
from shapely_ad._shapes.promotion import (
    adopt,
    as_dtype,
    need_bool,
    need_float,
    need_integer,
    need_number,
    operands,
)
from shapely_ad._shapes.proofs import never_negative
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.values import Spec

_FLOAT_METHODS = """
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log2 log10 log1p
    sqrt rsqrt reciprocal erf lgamma digamma
    sigmoid log_sigmoid softplus silu mish gelu elu leaky_relu hardsigmoid hardswish
"""
_NUMBER_METHODS = "abs sign square floor ceil trunc round relu relu6"


def _operator(method: str, label: str, result: Callable[[Element], Element]) -> None:
    @rule(f"Tensor.__{method}__", f"Tensor.__r{method}__", label=label)
    def binary(x: Spec, other: object) -> Spec:
        """The operands broadcast, and have one dtype."""
        dtype, tensors = operands((x, other))
        return Spec(result(dtype), broadcast(tensors))


def _comparison(method: str, sign: str) -> None:
    @rule(f"Tensor.__{method}__", label=f"compare ({sign})")
    def compare(x: Spec, other: object) -> Spec:
        return Spec(Bool, broadcast(operands((x, other))[1]))


def _division(method: str, label: str) -> None:
    @rule(f"Tensor.__r{method}__", label=label)
    def whole(x: Spec, other: object) -> Spec:
        dtype, tensors = operands((x, other))
        return Spec(need_integer(dtype, "each operand"), broadcast(tensors))

    @rule(f"Tensor.__{method}__", label=label)
    def split(x: Spec, other: object) -> Spec:
        """A flat position comes apart where the divisor is the length of a row."""
        result = whole(x, other)
        if not isinstance(x.dtype, IndexInto) or not is_dim(other) or not never_negative(other):
            return result
        if (rows := divide_evenly(x.dtype.size, other)) is None:
            return result
        return Spec(Coordinate(other if method == "mod" else rows), x.shape)


def _logical(dtype: Element) -> Element:
    return need_bool(dtype, "each operand")


_operator("add", "add (+)", need_number)
_operator("sub", "subtract (-)", need_number)
_operator("mul", "multiply (*)", need_number)
_operator("pow", "power (**)", need_number)
_operator("truediv", "divide (/)", need_float)
_division("floordiv", "floor-divide (//)")
_division("mod", "remainder (%)")
_operator("and", "and (&)", _logical)
_operator("or", "or (|)", _logical)
_operator("xor", "xor (^)", _logical)
_comparison("eq", "==")
_comparison("ne", "!=")
_comparison("lt", "<")
_comparison("le", "<=")
_comparison("gt", ">")
_comparison("ge", ">=")


@rule(*(f"Tensor.{name}" for name in _FLOAT_METHODS.split()))
def float_function(x: Spec) -> Spec:
    return Spec(need_float(x.dtype), x.shape)


@rule("Tensor.polygamma")
def polygamma(x: Spec, n: object) -> Spec:
    as_size(n, "the order")
    return float_function(x)


@rule("Tensor.__neg__", label="negate (-)")
@rule("Tensor.__pos__", label="plus (+)")
@rule("Tensor.__abs__", label="abs")
@rule(*(f"Tensor.{name}" for name in _NUMBER_METHODS.split()))
def number_function(x: Spec) -> Spec:
    return Spec(need_number(x.dtype), x.shape)


@rule("Tensor.isnan", "Tensor.isinf", "Tensor.isfinite")
def classify(x: Spec) -> Spec:
    return Spec(Bool, x.shape)


@rule("Tensor.__invert__", label="not (~)")
def invert(x: Spec) -> Spec:
    return Spec(need_bool(x.dtype, "the tensor"), x.shape)


@rule("Tensor.clip")
def clip(x: Spec, min: object = None, max: object = None) -> Spec:
    dtype = need_number(x.dtype)
    for bound in (min, max):
        if bound is not None:
            adopt(dtype, bound)
    return Spec(dtype, x.shape)


@rule("Tensor.astype")
def astype(x: Spec, dtype: object) -> Spec:
    return Spec(as_dtype(dtype), x.shape)


@rule("maximum", "minimum")
def extremum(a: object, b: object) -> Spec:
    dtype, tensors = operands((a, b))
    return Spec(need_number(dtype), broadcast(tensors))


@rule("logaddexp")
def of_two_floats(a: object, b: object) -> Spec:
    dtype, tensors = operands((a, b))
    return Spec(need_float(dtype, "each operand"), broadcast(tensors))


@rule("atan2")
def atan2(y: object, x: object) -> Spec:
    return of_two_floats(y, x)


@rule("where")
def where(mask: Spec, a: object, b: object) -> Spec:
    need_bool(mask.dtype, "the mask")
    dtype, tensors = operands((a, b))
    return Spec(dtype, broadcast([mask, *tensors]))
