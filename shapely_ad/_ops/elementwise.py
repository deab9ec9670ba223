"""Primitives that work element by element, on operands that broadcast."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import (
    EVERY_CATEGORY,
    NUMBERS,
    SINGLE,
    TRAITS_OF,
    Category,
    is_float,
    is_half,
    is_integer,
    name_of,
    share_dtype,
)
from shapely_ad._ir.parameters import is_dtype_name
from shapely_ad._ir.primitive import Check, Memory, Primitive, may_raise, never_raises
from shapely_ad._ir.program import Step
from shapely_ad._ir.values import Array, Derivative, NumpyDType, Sizes, Value, is_known, only_value
from shapely_ad._ops.structure import (
    aligned,
    broadcast_to,
    is_bilinear,
    summed_to,
    sums_its_operands,
)
from shapely_ad._shapes.dtypes import Bool, Float, Integer

_BOOL = np.dtype(np.bool_)
_TWO_FLOATS, _TWO_NUMBERS, _TWO_ALIKE = (Float,) * 2, (NUMBERS,) * 2, (EVERY_CATEGORY,) * 2


def number(like: Value, value: float) -> Value:
    """`value` as a scalar with the dtype of `like`."""
    scalar: Value = like.dtype.type(value)
    return scalar


def broadcast_shape(operands: Sequence[Value]) -> Sizes:
    shapes = {x.shape for x in operands if x.shape}
    return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())


def elementwise(
    name: str,
    evaluate: Callable[..., Value],
    *terms: Callable[..., Value] | None,
    takes: tuple[Category, ...],
    transposes: Sequence[Callable[..., Value] | None] = (),
    dtype: NumpyDType | None = None,
    check: Check = never_raises,
    **facts: Any,
) -> Primitive:
    """A broadcasting primitive. Its dtype is its last operand's, unless `dtype` is given.

    It `takes` a category of dtypes for each operand, and those with one category share a dtype.
    `terms[i](tangent, out, *operands)` is what operand `i` adds to the result's tangent, and
    `transposes[i](cotangent, *operands)` is that operand's cotangent.
    """

    def accepts(*operands: Value, **_: object) -> bool:
        pairs = list(zip(takes, operands, strict=True))
        return all(share_dtype(kind, *(x for of, x in pairs if of == kind)) for kind in takes)

    def jvp(tangents: Sequence[Derivative], out: Value, *xs: Value, **params: Any) -> Derivative:
        result = None
        for term, tangent in zip(terms, tangents, strict=True):
            if term is not None and tangent is not None:
                part = term(tangent, out, *xs, **params)
                result = part if result is None else add(result, part)
        return None if result is None else broadcast_to(result, out.shape)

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
        is_elementwise=True,
        accepts=accepts,
        check=check,
        **facts,
    )
    return primitive


def function(
    name: str,
    evaluate: Callable[..., Value],
    slope: Callable[..., Value],
    takes: Category = Float,
    **facts: Any,
) -> Primitive:
    """A function of one operand, whose derivative is `slope(x, out)`."""

    def term(tangent: Value, out: Value, x: Value, **params: Any) -> Value:
        return multiply_no_nan.bind(
            (tangent, slope(x, out, **params) if params else slope(x, out)), {}
        )

    return elementwise(name, evaluate, term, takes=(takes,), **facts)


def sum_of(a: Derivative, b: Derivative) -> Derivative:
    return b if a is None else a if b is None else add(a, b)


def _multiply_no_nan(a: Array, b: Array) -> Value:
    out = a * b
    if not out.size or (not b.ndim and math.isfinite(b) and b):
        return out
    flat = out if out.ndim == 1 else out.ravel("K")
    # Of the reductions that find any NaN, this one starts soonest.
    if math.isnan(flat.item(flat.argmax())):
        return np.where((a == 0) | (b == 0), out.dtype.type(0), out)
    return out


def _unchanged(tangent: Value, *_: Value) -> Value:
    return tangent


def _negated(tangent: Value, *_: Value) -> Value:
    return negate(tangent)


def reciprocal(x: Value) -> Value:
    return divide(number(x, 1), x)


def _one_minus(x: Value) -> Value:
    return subtract.bind((number(x, 1), x), {})


def _one_plus_square(x: Value) -> Value:
    return add(number(x, 1), multiply(x, x))


def _nan_if_infinite(x: Value) -> Value:
    """For a slope that would be zero after an overflow, and so hide it from the gradient."""
    return add.bind((x, multiply.bind((x, number(x, 0)), {})), {})


def log_slope(x: Value) -> Value:
    return reciprocal(_nan_if_infinite(x))


def indicator(mask: Value, like: Value) -> Value:
    return convert(mask, dtype=name_of(like.dtype))


def _share(own: Value, other: Value, out: Value) -> Value:
    """An operand's part in a maximum or minimum: all, none, or half in a tie."""
    mine, theirs = (indicator(attains(x, out), out) for x in (own, other))
    return divide(mine, add(mine, theirs))


def attains(x: Value, extreme: Value) -> Value:
    """Where `x` is the source of a maximum or minimum. A NaN always is."""
    return logical_or(equal(x, extreme), not_equal(x, x))


def _division(name: str, operation: np.ufunc) -> Primitive:
    def evaluate(a: Array, b: Array) -> Value:
        if not b.all():
            raise ZeroDivisionError("integer division by zero")
        result: Array = operation(a, b)
        return result

    return elementwise(name, evaluate, takes=_TWO_NUMBERS, check=may_raise)


def _power(a: Array, b: Array) -> Value:
    if is_integer(b) and (b < 0).any():
        raise ValueError(
            f"power (**): an integer to the power {b.min()} is a fraction. "
            "Convert the base with astype(F32)"
        )
    return np.power(a, b)


def _power_slope(a: Value, b: Value) -> Value:
    is_root = is_known(b) and not b.ndim and 0 < b.item() < 1
    return multiply_no_nan(
        b, power(_nan_if_infinite(a) if is_root else a, subtract(b, number(b, 1)))
    )


def _extremum(name: str, operation: np.ufunc) -> Primitive:
    return elementwise(
        name,
        operation,
        lambda t, out, a, b: multiply_no_nan(t, _share(a, b, out)),
        lambda t, out, a, b: multiply_no_nan(t, _share(b, a, out)),
        takes=_TWO_ALIKE,
    )


def _without_one(*positions: int) -> Callable[[Step, object], Step | Value]:
    """The `simplify` of an op that changes nothing if its operand at one of `positions` is 1."""

    def simplify(step: Step, makers: object) -> Step | Value:
        others = (step.operands[1 - at] for at in positions if only_value(step.operands[at]) == 1)
        return next((x for x in others if x.shape == step.result.shape), step)

    return simplify


def _log1p_by_log(x: Value) -> Value:
    """The quotient makes up for the rounding of `1 + x`."""
    rounded = subtract(shifted := add(number(x, 1), x), number(x, 1))
    correction = where(equal(rounded, x), number(x, 1), divide(x, rounded))
    return where(equal(rounded, number(x, 0)), x, multiply(log(shifted), correction))


add: Primitive = elementwise(
    "add",
    np.add,
    _unchanged,
    _unchanged,
    takes=_TWO_NUMBERS,
    transposes=(_unchanged, _unchanged),
    is_linear=sums_its_operands,
)
subtract: Primitive = elementwise(
    "subtract", np.subtract, _unchanged, _negated, takes=_TWO_NUMBERS, is_linear=sums_its_operands
)
negate: Primitive = elementwise(
    "negate",
    np.negative,
    _negated,
    takes=(NUMBERS,),
    transposes=(_negated,),
    is_linear=sums_its_operands,
)

_PRODUCT_RULE = (
    lambda t, out, a, b: multiply_no_nan.bind((t, b), {}),
    lambda t, out, a, b: multiply_no_nan.bind((a, t), {}),
)
multiply: Primitive = elementwise(
    "multiply",
    np.multiply,
    *_PRODUCT_RULE,
    takes=_TWO_NUMBERS,
    is_linear=is_bilinear,
    simplify=_without_one(0, 1),
)
multiply_no_nan: Primitive = elementwise(
    "multiply_no_nan",
    _multiply_no_nan,
    *_PRODUCT_RULE,
    transposes=(lambda ct, a, b: multiply_no_nan(ct, b), lambda ct, a, b: multiply_no_nan(a, ct)),
    takes=_TWO_FLOATS,
    is_linear=is_bilinear,
    simplify=_without_one(0, 1),
)
"""A product in which zero times anything is zero, so a branch not taken sends back no NaN."""

divide: Primitive = elementwise(
    "divide",
    np.divide,
    lambda t, out, a, b: multiply_no_nan(t, reciprocal(b)),
    lambda t, out, a, b: multiply_no_nan(t, negate(divide(out, b))),
    takes=_TWO_FLOATS,
    is_linear=lambda varies, a, b: not varies[1],
    simplify=_without_one(1),
)
power: Primitive = elementwise(
    "power",
    _power,
    lambda t, out, a, b: multiply_no_nan(t, _power_slope(a, b)),
    lambda t, out, a, b: multiply_no_nan(t, multiply_no_nan(out, log(a))),
    takes=_TWO_NUMBERS,
    check=lambda step: may_raise(step) if is_integer(step.result) else None,
)
floor_divide = _division("floor_divide", np.floor_divide)
remainder = _division("remainder", np.remainder)
maximum = _extremum("maximum", np.maximum)
minimum = _extremum("minimum", np.minimum)

sin: Primitive = function("sin", np.sin, lambda x, out: cos.bind((x,), {}))
cos: Primitive = function("cos", np.cos, lambda x, out: negate(sin(x)))
tan = function("tan", np.tan, lambda x, out: _one_plus_square(out))
atan = function("atan", np.arctan, lambda x, out: reciprocal(_one_plus_square(x)))
exp = function("exp", np.exp, lambda x, out: out)
log: Primitive = function("log", np.log, lambda x, out: log_slope(x))
log1p = function(
    "log1p",
    np.log1p,
    lambda x, out: log_slope(add(number(x, 1), x)),
    decompose=_log1p_by_log,
)
sqrt = function("sqrt", np.sqrt, lambda x, out: divide(number(x, 0.5), _nan_if_infinite(out)))
tanh = function("tanh", np.tanh, lambda x, out: _one_minus(multiply.bind((out, out), {})))
sigmoid = function(
    "sigmoid", lambda x: 1 / (1 + np.exp(-x)), lambda x, out: multiply(out, _one_minus(out))
)
sign: Primitive = elementwise("sign", np.sign, takes=(NUMBERS,))
absolute = function("abs", np.absolute, lambda x, out: sign(x), NUMBERS)
relu = function(
    "relu",
    lambda x: np.maximum(x, 0),
    lambda x, out: indicator(not_equal.bind((out, number(out, 0)), {}), out),
    NUMBERS,
)

equal: Primitive = elementwise("equal", np.equal, takes=_TWO_ALIKE, dtype=_BOOL)
not_equal: Primitive = elementwise("not_equal", np.not_equal, takes=_TWO_ALIKE, dtype=_BOOL)
less = elementwise("less", np.less, takes=_TWO_ALIKE, dtype=_BOOL)
less_equal = elementwise("less_equal", np.less_equal, takes=_TWO_ALIKE, dtype=_BOOL)
is_finite = elementwise("is_finite", np.isfinite, takes=(Float,), dtype=_BOOL)
logical_and = elementwise("and", np.logical_and, takes=(Bool, Bool))
logical_or: Primitive = elementwise("or", np.logical_or, takes=(Bool, Bool))
logical_not = elementwise("not", np.logical_not, takes=(Bool,))

stop_gradient = elementwise(
    "stop_gradient", lambda x: x, takes=(EVERY_CATEGORY,), memory=Memory.SAME
)


def _if_true(tangent: Value, mask: Value) -> Value:
    return where(mask, tangent, number(tangent, 0))


def _if_false(tangent: Value, mask: Value) -> Value:
    return where(mask, number(tangent, 0), tangent)


where: Primitive = elementwise(
    "where",
    np.where,
    None,
    lambda t, out, mask, a, b: _if_true(t, mask),
    lambda t, out, mask, a, b: _if_false(t, mask),
    transposes=(
        None,
        lambda ct, mask, a, b: _if_true(ct, mask),
        lambda ct, mask, a, b: _if_false(ct, mask),
    ),
    takes=(Bool, *_TWO_ALIKE),
    takes_halves=True,
    is_linear=sums_its_operands,
)


def _can_overflow(source: NumpyDType, target: NumpyDType) -> bool:
    return TRAITS_OF[target].category is Integer and not np.can_cast(source, target)


def _check_conversion(step: Step) -> Hashable:
    return may_raise(step) if _can_overflow(step.operands[0].dtype, step.result.dtype) else None


def _convert(x: Array, dtype: str) -> Value:
    target = np.dtype(dtype)
    if x.size and _can_overflow(x.dtype, target):
        limits = np.iinfo(target)
        for value in (x.min().item(), x.max().item()):
            if not limits.min - 1 < value < limits.max + 1:
                raise OverflowError(f"the value {value} does not fit I{limits.bits}")
    return x.astype(target)


def converted(x: Value, dtype: NumpyDType) -> Value:
    return x if x.dtype == dtype else convert(x, dtype=name_of(dtype))


def in_single_precision(formula: Callable[[Value], Value], x: Value) -> Value:
    """For a formula whose steps would each round, or overflow, in 16 bits."""
    if not is_half(x):
        return formula(x)
    result = formula(converted(x, SINGLE))
    return converted(result, x.dtype) if is_float(result) else result


convert: Primitive = Primitive(
    "convert",
    _convert,
    parameters={"dtype": is_dtype_name},
    accepts=lambda x, dtype: True,
    check=_check_conversion,
    takes_halves=True,
    is_linear=lambda varies, x, dtype: TRAITS_OF[np.dtype(dtype)].category is Float,
    is_elementwise=True,
    infer=lambda x, dtype: (x.shape, np.dtype(dtype)),
    jvp=lambda ts, out, x, dtype: convert(ts[0], dtype=dtype) if is_float(out) else None,
    transpose=lambda position, ct, x, dtype: converted(ct, x.dtype),
    batch=lambda batched, x, dtype: convert(x, dtype=dtype),
)
