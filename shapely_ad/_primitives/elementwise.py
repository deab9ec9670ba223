"""Primitives that work cell by cell, on operands that broadcast."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad import _kernels
from shapely_ad._core.primitive import Array, NumpyDType, Primitive, Sizes, Tracer, Value
from shapely_ad._primitives.structure import aligned, stretched, summed_to

_BOOL = np.dtype(np.bool_)


def number(like: Value, value: float) -> Value:
    """`value` as a scalar with the dtype of `like`."""
    return like.dtype.type(value)


def broadcast_shape(operands: Sequence[Value]) -> Sizes:
    shapes = {x.shape for x in operands if x.shape}
    return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())


def elementwise(
    name: str,
    evaluate: Callable[..., Value],
    *terms: Callable[..., Value] | None,
    transposes: Sequence[Callable[..., Value] | None] = (),
    dtype: NumpyDType | None = None,
) -> Primitive:
    """A broadcasting primitive. Its dtype is its last operand's, unless `dtype` is given.

    `terms[i](tangent, out, *operands)` is what operand `i` adds to the result's tangent, and
    `transposes[i](cotangent, *operands)` is that operand's cotangent.
    """

    def jvp(tangents: Sequence[Value], out: Value, *operands: Value, **params: Any) -> Value:
        result = None
        for term, tangent in zip(terms, tangents, strict=True):
            if term is not None and tangent is not None:
                part = term(tangent, out, *operands, **params)
                result = part if result is None else add(result, part)
        return None if result is None else stretched(result, out.shape)

    def transpose(position: int, ct: Value, *operands: Value) -> Value:
        rule = transposes[position]
        assert rule is not None, f"{name} is not linear in operand {position}"
        return summed_to(rule(ct, *operands), operands[position].shape)

    primitive: Primitive = Primitive(
        name,
        evaluate,
        infer=lambda *xs, **_: (broadcast_shape(xs), xs[-1].dtype if dtype is None else dtype),
        jvp=jvp if terms else None,
        transpose=transpose if transposes else None,
        batch=lambda batched, *xs, **params: primitive(*aligned(batched, xs), **params),
        terms=terms,
    )
    return primitive


def function(name: str, evaluate: Callable[..., Value], slope: Callable[..., Value]) -> Primitive:
    """A function of one operand, whose derivative is `slope(x, out)`."""

    def term(tangent: Value, out: Value, x: Value, **params: Any) -> Value:
        return scale.bind((tangent, slope(x, out, **params) if params else slope(x, out)), {})

    return elementwise(name, evaluate, term)


def _scale(a: Array, b: Array) -> Value:
    out = a * b
    if not out.size or (not b.ndim and math.isfinite(b) and b):
        return out
    flat = out if out.ndim == 1 else out.ravel("K")
    # Of the reductions that find any NaN, this one starts soonest.
    if math.isnan(flat.item(flat.argmax())):
        return np.where((a == 0) | (b == 0), number(out, 0), out)
    return out


def _unchanged(tangent: Value, *_: Value) -> Value:
    return tangent


def _negated(tangent: Value, *_: Value) -> Value:
    return negate(tangent)


def _reciprocal(x: Value) -> Value:
    return divide(number(x, 1), x)


def _one_minus(x: Value) -> Value:
    return subtract.bind((number(x, 1), x), {})


def _one_plus_square(x: Value) -> Value:
    return add(number(x, 1), multiply(x, x))


def _nan_if_infinite(x: Value) -> Value:
    """For a slope that would be zero after an overflow, and so hide it from the gradient."""
    return add.bind((x, multiply.bind((x, number(x, 0)), {})), {})


def indicator(mask: Value, like: Value) -> Value:
    return convert(mask, dtype=like.dtype.name)


def _share(own: Value, other: Value, out: Value) -> Value:
    """An operand's part in a maximum or minimum: all, none, or half in a tie."""
    mine, theirs = (indicator(attains(x, out), out) for x in (own, other))
    return divide(mine, add(mine, theirs))


def attains(x: Value, extreme: Value) -> Value:
    """Where `x` is the source of a maximum or minimum. A NaN always is."""
    return logical_or(equal(x, extreme), not_equal(x, x))


def _nonzero_divisor(operation: np.ufunc) -> Callable[[Array, Array], Value]:
    def evaluate(a: Array, b: Array) -> Value:
        if not b.all():
            raise ZeroDivisionError("integer division by zero")
        return operation(a, b)

    return evaluate


def _power(a: Array, b: Array) -> Value:
    if b.dtype.kind == "i" and (b < 0).any():
        raise ValueError(
            f"power (**): an integer to the power {b.min()} is a fraction. "
            "Convert the base with astype(F32)"
        )
    return np.power(a, b)


def _power_slope(a: Value, b: Value) -> Value:
    is_root = not isinstance(b, Tracer) and not b.ndim and 0 < b < 1
    return scale(b, power(_nan_if_infinite(a) if is_root else a, subtract(b, number(b, 1))))


def _extremum(name: str, operation: np.ufunc) -> Primitive:
    return elementwise(
        name,
        operation,
        lambda t, out, a, b: scale(t, _share(a, b, out)),
        lambda t, out, a, b: scale(t, _share(b, a, out)),
    )


add: Primitive = elementwise(
    "add", np.add, _unchanged, _unchanged, transposes=(_unchanged, _unchanged)
)
subtract: Primitive = elementwise("subtract", np.subtract, _unchanged, _negated)
negate: Primitive = elementwise("negate", np.negative, _negated, transposes=(_negated,))

_PRODUCT_RULE = (
    lambda t, out, a, b: scale.bind((t, b), {}),
    lambda t, out, a, b: scale.bind((a, t), {}),
)
multiply: Primitive = elementwise("multiply", np.multiply, *_PRODUCT_RULE)
scale: Primitive = elementwise(
    "scale",
    _scale,
    *_PRODUCT_RULE,
    transposes=(lambda ct, a, b: scale(ct, b), lambda ct, a, b: scale(a, ct)),
)
"""A product in which zero times anything is zero, so a branch not taken sends back no NaN."""

divide: Primitive = elementwise(
    "divide",
    np.divide,
    lambda t, out, a, b: scale(t, _reciprocal(b)),
    lambda t, out, a, b: scale(t, negate(divide(out, b))),
)
power: Primitive = elementwise(
    "power",
    _power,
    lambda t, out, a, b: scale(t, _power_slope(a, b)),
    lambda t, out, a, b: scale(t, scale(out, log(a))),
)
floor_divide = elementwise("floor_divide", _nonzero_divisor(np.floor_divide))
remainder = elementwise("remainder", _nonzero_divisor(np.remainder))
maximum = _extremum("maximum", np.maximum)
minimum = _extremum("minimum", np.minimum)

sin: Primitive = function("sin", np.sin, lambda x, out: cos.bind((x,), {}))
cos: Primitive = function("cos", np.cos, lambda x, out: negate(sin(x)))
tan = function("tan", np.tan, lambda x, out: _one_plus_square(out))
atan = function("atan", np.arctan, lambda x, out: _reciprocal(_one_plus_square(x)))
exp = function("exp", np.exp, lambda x, out: out)
log: Primitive = function("log", np.log, lambda x, out: _reciprocal(_nan_if_infinite(x)))
sqrt = function("sqrt", np.sqrt, lambda x, out: divide(number(x, 0.5), _nan_if_infinite(out)))
tanh = function("tanh", np.tanh, lambda x, out: _one_minus(multiply.bind((out, out), {})))
sigmoid = function(
    "sigmoid", lambda x: 1 / (1 + np.exp(-x)), lambda x, out: multiply(out, _one_minus(out))
)
sign: Primitive = elementwise("sign", np.sign)
absolute = function("abs", np.absolute, lambda x, out: sign(x))
relu = function(
    "relu",
    lambda x: np.maximum(x, 0),
    lambda x, out: indicator(not_equal.bind((out, number(out, 0)), {}), out),
)

equal: Primitive = elementwise("equal", np.equal, dtype=_BOOL)
not_equal: Primitive = elementwise("not_equal", np.not_equal, dtype=_BOOL)
less = elementwise("less", np.less, dtype=_BOOL)
less_equal = elementwise("less_equal", np.less_equal, dtype=_BOOL)
is_finite = elementwise("is_finite", np.isfinite, dtype=_BOOL)
logical_and = elementwise("and", np.logical_and)
logical_or: Primitive = elementwise("or", np.logical_or)
logical_not = elementwise("not", np.logical_not)

stop_gradient = elementwise("stop_gradient", lambda x: x)


def _if_true(tangent: Value, mask: Value) -> Value:
    return where(mask, tangent, number(tangent, 0))


def _if_false(tangent: Value, mask: Value) -> Value:
    return where(mask, number(tangent, 0), tangent)


where: Primitive = elementwise(
    "where",
    _kernels.where,
    None,
    lambda t, out, mask, a, b: _if_true(t, mask),
    lambda t, out, mask, a, b: _if_false(t, mask),
    transposes=(
        None,
        lambda ct, mask, a, b: _if_true(ct, mask),
        lambda ct, mask, a, b: _if_false(ct, mask),
    ),
)


def _convert(x: Array, dtype: str) -> Value:
    target = np.dtype(dtype)
    if target.kind == "i" and x.size and not np.can_cast(x.dtype, target):
        limits = np.iinfo(target)
        for value in (x.min().item(), x.max().item()):
            if not limits.min - 1 < value < limits.max + 1:
                raise OverflowError(f"the value {value} does not fit I{limits.bits}")
    return x.astype(target)


def converted(x: Value, dtype: NumpyDType) -> Value:
    return x if x.dtype == dtype else convert(x, dtype=dtype.name)


convert: Primitive = Primitive(
    "convert",
    _convert,
    infer=lambda x, dtype: (x.shape, np.dtype(dtype)),
    jvp=lambda ts, out, x, dtype: convert(ts[0], dtype=dtype) if out.dtype.kind == "f" else None,
    transpose=lambda position, ct, x, dtype: converted(ct, x.dtype),
    batch=lambda batched, x, dtype: convert(x, dtype=dtype),
)
