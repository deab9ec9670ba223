"""Checking derivatives against finite differences, on functions from tensors to lists of them."""

import numpy as np

import shapely_ad as sa

from .support import assert_matches

# The step, and the error allowed relative to the largest value.
_PRECISION = {sa.F64: (1e-6, 1e-6), sa.F32: (4e-3, 1e-2)}


def random_like(tensors, rng):
    return [sa.tensor(rng.uniform(-1, 1, x.shape), x.dtype) for x in tensors]


def inner(left, right):
    pairs = zip(left, right, strict=True)
    return sum(np.vdot(np.asarray(a, np.float64), np.asarray(b, np.float64)) for a, b in pairs)


def check_derivatives(f, xs, rng, order=2):
    """Forward mode against differences, and reverse mode by <Jv, w> = <v, J^T w>.

    Each higher order checks both modes of the order below, so all their pairings are covered.
    """
    out, pullback = sa.vjp(f, xs)
    step, tolerance = _PRECISION[sa.F32 if any(x.dtype is sa.F32 for x in xs + out) else sa.F64]
    v, w = random_like(xs, rng), random_like(out, rng)
    _, forward = sa.jvp(f, (xs,), (v,))
    above, below = (f([x + h * d for x, d in zip(xs, v, strict=True)]) for h in (step, -step))
    for tangent, a, b in zip(forward, above, below, strict=True):
        difference = np.asarray((a - b) / (2 * step))
        assert_matches(tangent, difference, tolerance * np.abs(difference).max(initial=1))
    (backward,) = pullback(w)
    for cotangent, x in zip(backward, xs, strict=True):
        assert (cotangent.numpy().shape, cotangent.numpy().dtype) == (x.shape, x.numpy().dtype)
    exact = tolerance / 100
    np.testing.assert_allclose(inner(v, backward), inner(forward, w), rtol=exact, atol=exact)
    if order > 1:
        count = len(xs)
        check_derivatives(
            lambda zs: sa.jvp(f, (zs[:count],), (zs[count:],))[1], xs + v, rng, order - 1
        )
        check_derivatives(
            lambda zs: sa.vjp(f, zs[:count])[1](zs[count:])[0], xs + w, rng, order - 1
        )
