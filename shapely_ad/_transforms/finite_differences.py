"""`check_grads`: derivatives against central differences."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapely_ad._interpreters.linearity import NotLinear
from shapely_ad._ir.values import Array
from shapely_ad._shapes.dtypes import HALVES
from shapely_ad._shapes.errors import DTypeError
from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._transforms.derivatives import jvp, need_function, vjp
from shapely_ad._transforms.tangents import has_derivative
from shapely_ad._transforms.trees import leaves
from shapely_ad._transforms.trees.walking import with_data


def check_grads(
    f: Callable[..., Any],
    args: tuple[Any, ...],
    order: int = 2,
    *,
    eps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Raise `AssertionError` unless the derivatives of `f` at `args` match finite differences.

    Every mix of forward and reverse mode is checked up to `order`, along fixed random directions,
    except that forward mode is left out where a custom op has none. The step `eps` is 1e-6 and the
    tolerances 1e-5, or 1e-3 and 1e-2 if an argument or result is `F32`, which is too coarse to
    show small errors.
    """
    need_function("check_grads", f)
    if not isinstance(args, tuple):
        raise TypeError("check_grads takes the arguments as a tuple: check_grads(f, (x,))")
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"check_grads: the order must be an int of at least 1, but is {order!r}")
    if eps is not None and not eps > 0:
        raise ValueError(f"check_grads: eps must be positive, but is {eps}")
    out = f(*args)
    if not any(map(has_derivative, leaves(out))):
        raise DTypeError("check_grads: the function returns no float tensor, so nothing to check")
    if any(x.dtype in HALVES for x in leaves((args, out))):
        raise DTypeError("check_grads: 16 bits are too few for finite differences. Check in F64")
    is_coarse = any(x._data.dtype == np.float32 for x in leaves((args, out)))
    step, tolerance = (1e-3, 1e-2) if is_coarse else (1e-6, 1e-5)
    _Checker(
        np.random.default_rng(0),
        step if eps is None else eps,
        tolerance if rtol is None else rtol,
        tolerance if atol is None else atol,
        float(np.finfo(np.float32 if is_coarse else np.float64).eps),
    ).check(f, args, order, ())


@dataclass
class _Checker:
    generator: np.random.Generator
    eps: float
    rtol: float
    atol: float
    precision: float

    def check(
        self, f: Callable[..., Any], args: tuple[Any, ...], order: int, inner: tuple[str, ...]
    ) -> None:
        out, pullback = vjp(f, *args)
        tangents, cotangent = self._random_like(args), self._random_like(out)
        above, below = (_flat(f(*_moved(args, tangents, h))) for h in (self.eps, -self.eps))
        with np.errstate(all="ignore"):
            slopes = (above - below) / (2 * self.eps)
            rounding = 4 * self.precision * abs(above) / self.eps
            slack = self.atol + self.rtol * abs(slopes) + rounding
            weights = _flat(cotangent)
            # Independent errors add in quadrature.
            along = weights @ slopes, math.hypot(*weights * slack)
        _compare(("reverse", *inner), _flat(pullback(cotangent)) @ _flat(tangents), *along)

        def pulled_back(*point: Any) -> Any:
            return vjp(f, *point[:-1])[1](point[-1])

        def pushed_forward(*point: Any) -> Any:
            return jvp(f, point, tangents)[1]

        if order > 1:
            self.check(pulled_back, (*args, cotangent), order - 1, ("reverse", *inner))
        with contextlib.suppress(NotLinear):
            _compare(("forward", *inner), _flat(pushed_forward(*args)), slopes, slack)
            if order > 1:
                self.check(pushed_forward, args, order - 1, ("forward", *inner))

    def _random_like(self, tree: Any) -> Any:
        def direction(x: AnyTensor) -> Array:
            draw = np.asarray(self.generator.standard_normal(x._data.shape), x._data.dtype)
            return np.zeros_like(draw) if is_frozen(x) else draw

        return with_data(
            tree, [direction(x) if has_derivative(x) else x._data for x in leaves(tree)]
        )


def _moved(tree: Any, direction: Any, distance: float) -> Any:
    pairs = zip(leaves(tree), leaves(direction), strict=True)
    return with_data(tree, [(x + distance * d if has_derivative(x) else x)._data for x, d in pairs])


def _flat(tree: object) -> Array:
    return np.concatenate(
        [np.zeros(0), *(x.numpy().ravel() for x in leaves(tree) if has_derivative(x))]
    )


def _compare(modes: tuple[str, ...], found: Any, expected: Any, slack: Any) -> None:
    with np.errstate(all="ignore"):
        wrong = np.flatnonzero(~(abs(found - expected) <= slack))
    if wrong.size:
        raise AssertionError(
            f"check_grads: the derivative of order {len(modes)} by {' over '.join(modes)} mode is "
            f"{np.ravel(found)[wrong[0]]:.6g} along a random direction, but finite differences "
            f"give {np.ravel(expected)[wrong[0]]:.6g}"
        )
