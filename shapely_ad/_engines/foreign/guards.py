"""Routes of the ops that raise for some values. Neither library checks these as we do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from shapely_ad._engines.foreign.engine import Engine, Route, as_on_host
from shapely_ad._ir.dtypes import SINGLE, TRAITS_OF, is_float, is_half, is_integer
from shapely_ad._ir.primitive import AnyPrimitive, Primitive
from shapely_ad._ir.values import Value, elements
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import factorisations, functions, sampling, solvers
from shapely_ad._ops.contraction import swapped
from shapely_ad._ops.reductions import argmax, reduce_max, reduce_min
from shapely_ad._ops.structure import constant
from shapely_ad._shapes.dtypes import Integer


def _division(primitive: Primitive, engine: Engine, a: Value, b: Value) -> Value:
    is_fine = e.not_equal(b, e.number(b, 0))
    fault = as_on_host(primitive, (a, b), {}, ZeroDivisionError, "integer division by zero")
    (b,) = engine.require(is_fine, fault, e.where(is_fine, b, e.number(b, 1)))
    return engine.lowered(primitive, (a, b), {})[0]


def _power(engine: Engine, a: Value, b: Value) -> Value:
    if is_integer(b):
        fault = as_on_host(e.power, (a, b), {}, ValueError, "an integer has a negative power")
        (b,) = engine.require(e.less_equal(e.number(b, 0), b), fault, e.relu(b))
    return engine.lowered(e.power, (a, b), {})[0]


def _convert(engine: Engine, x: Value, dtype: str) -> Value:
    target = np.dtype(dtype)
    if TRAITS_OF[target].category is not Integer or np.can_cast(x.dtype, target):
        return engine.lowered(e.convert, [x], {"dtype": dtype})[0]
    bits = 8 * engine.stored_dtype(target).itemsize
    whole = functions.trunc(e.converted(x, SINGLE) if is_half(x) else x) if is_float(x) else x
    # In floats the greatest integer rounds up to one that does not fit.
    top, within = (2 ** (bits - 1), e.less) if is_float(x) else (2 ** (bits - 1) - 1, e.less_equal)
    fits = e.less_equal(e.number(whole, -(2 ** (bits - 1))), whole)
    fits = e.logical_and(fits, within(whole, e.number(whole, top)))
    problem = f"a value does not fit the {bits} bits in which {engine.transform} holds {dtype}"
    fault = as_on_host(e.convert, [x], {"dtype": dtype}, OverflowError, problem)
    return engine.require(fits, fault, *engine.lowered(e.convert, [x], {"dtype": dtype}))[0]


def _bernoulli(engine: Engine, draw: Value, p: Value) -> Value:
    is_chance = e.logical_and(e.less_equal(e.number(p, 0), p), e.less_equal(p, e.number(p, 1)))
    problem = "p must be between 0 and 1"
    fault = as_on_host(sampling.bernoulli, (draw, p), {}, ValueError, problem)
    return engine.require(is_chance, fault, e.less(draw, p))[0]


def _checked_argmax(engine: Engine, scores: Value) -> Value:
    last = scores.ndim - 1
    is_fine = e.less(e.number(scores, -math.inf), reduce_max(scores, axes=(last,)))
    problem = "a logit is NaN, or every logit of a draw is -inf"
    fault = as_on_host(sampling.checked_argmax, [scores], {}, ValueError, problem)
    return engine.require(is_fine, fault, argmax(scores, axis=last))[0]


def are_finite(a: Value) -> Value:
    """For each matrix of a stack."""
    if not elements(a):
        return constant(a.shape[:-2], np.dtype(bool), True)
    return reduce_min(e.is_finite(a), axes=(a.ndim - 2, a.ndim - 1))


def _solver(primitive: Primitive, engine: Engine, *operands: Value, **params: Any) -> Value:
    """A singular matrix shows as an infinity or NaN that no operand had."""
    (out,) = engine.lowered(primitive, operands, params)
    is_fine = are_finite(out)
    for x in operands:
        is_fine = e.logical_or(is_fine, e.logical_not(are_finite(x)))
    fault = as_on_host(primitive, operands, params, LinAlgError, "a matrix is singular")
    return engine.require(is_fine, fault, out)[0]


def _symmetric(a: Value) -> Value:
    half = functions.times(a, 0.5)
    return e.add(half, swapped(half))


def _cholesky(engine: Engine, a: Value) -> Value:
    """Its lowering gives NaN where it fails."""
    out = engine.one(factorisations.cholesky, _symmetric(a))
    problem = "a matrix is not positive definite"
    fault = as_on_host(factorisations.cholesky, [a], {}, LinAlgError, problem)
    return engine.require(e.is_finite(out), fault, out)[0]


def _of_finite(primitive: AnyPrimitive, engine: Engine, a: Value) -> Sequence[Value]:
    is_fine = e.is_finite(a)
    fault = as_on_host(primitive, [a], {}, LinAlgError, "a matrix holds NaN or infinity")
    (a,) = engine.require(is_fine, fault, e.where(is_fine, a, e.number(a, 0)))
    return engine.lowered(primitive, [_symmetric(a) if primitive is factorisations.eigh else a], {})


ROUTES: dict[AnyPrimitive, Route] = {
    **{p: partial(_division, p) for p in (e.floor_divide, e.remainder)},
    **{p: partial(_solver, p) for p in (solvers.solve, solvers.solve_triangular, solvers.inv)},
    **{p: partial(_of_finite, p) for p in (factorisations.eigh, factorisations.svd)},
    e.power: _power,
    e.convert: _convert,
    sampling.bernoulli: _bernoulli,
    sampling.checked_argmax: _checked_argmax,
    factorisations.cholesky: _cholesky,
}
