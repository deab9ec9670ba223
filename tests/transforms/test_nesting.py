"""Transforms in every order, against derivatives worked out by hand."""

import itertools

import numpy as np
import pytest

import shapely_ad as sa

from .support import assert_close, f64, traced


def by_jvp(f):
    return lambda x: sa.jvp(f, (x,), (sa.ones_like(x),))[1]


def by_vjp(f):
    return lambda x: sa.vjp(f, x)[1](sa.ones_like(x))[0]


def by_linearize(f):
    return lambda x: sa.linearize(f, x)[1](sa.ones_like(x))


def through_vmap(f):
    return lambda x: sa.vmap(f)(sa.stack([x + 1, x]))[1]


# Each maps a function of a scalar to another, and takes this many derivatives.
TRANSFORMS = {
    "grad": (sa.grad, 1),
    "jvp": (by_jvp, 1),
    "vjp": (by_vjp, 1),
    "linearize": (by_linearize, 1),
    "jacfwd": (sa.jacfwd, 1),
    "jacrev": (sa.jacrev, 1),
    "hessian": (sa.hessian, 2),
    "vmap": (through_vmap, 0),
    "jit": (sa.jit, 0),
    "trace": (traced, 0),
}
POINT = 0.3


def plain(x):
    return (2 * x).exp() * x


@sa.custom_vjp
def custom(x):
    """`plain`, with a body that has no derivative, so that only the rule can give one."""
    return plain(sa.stop_gradient(x))


custom.defvjp(lambda x: (custom(x), x), lambda x, ct: (ct * (2 * x).exp() * (2 * x + 1),))


def derivative(order):
    return 2.0 ** (order - 1) * np.exp(2 * POINT) * (2 * POINT + order)


def check(f, names):
    for name in reversed(names):
        f = TRANSFORMS[name][0](f)
    expected = derivative(sum(TRANSFORMS[name][1] for name in names))
    assert f(f64(POINT)).item() == pytest.approx(expected, rel=1e-12), names


@pytest.mark.parametrize("f", [plain, custom], ids=["plain", "custom"])
@pytest.mark.parametrize("outer", TRANSFORMS)
def test_every_pair(f, outer):
    for inner in TRANSFORMS:
        check(f, (outer, inner))


@pytest.mark.parametrize("f", [plain, custom], ids=["plain", "custom"])
def test_every_triple_of_interpreters(f):
    for names in itertools.product(["grad", "jvp", "linearize", "vmap", "jit", "trace"], repeat=3):
        check(f, names)


@pytest.mark.parametrize("outer", [sa.grad, by_jvp, by_linearize])
@pytest.mark.parametrize("inner", [sa.grad, by_jvp, by_linearize])
@pytest.mark.parametrize("between", [lambda f: f, sa.jit, traced, through_vmap])
def test_nested_derivatives_do_not_confuse_their_tangents(outer, inner, between):
    def f(x):
        return x * between(inner(lambda y: x * y * y))(f64(2.0))

    assert_close(outer(f)(f64(3.0)), 24.0)


def test_an_inner_derivative_ignores_the_outer_variable():
    assert_close(sa.grad(lambda x: x * sa.grad(lambda y: x + y)(x))(f64(3.0)), 1.0)


def test_a_jitted_closure_is_not_kept_from_one_derivative_to_the_next():
    scale = None
    scaled = sa.jit(lambda y: y * scale)

    def f(x):
        nonlocal scale
        scale = x * x
        return scaled(f64(1.0))

    assert [sa.grad(f)(f64(x)).item() for x in (1.0, 2.0)] == [2.0, 4.0]


def test_pullbacks_and_pushforwards_can_be_transformed():
    x, basis = f64([1.0, 2.0]), f64(np.eye(2))
    pullback, pushforward = sa.vjp(lambda x: x * x, x)[1], sa.linearize(lambda x: x * x, x)[1]
    assert_close(sa.vmap(pullback)(basis)[0], np.diag([2.0, 4.0]))
    assert_close(sa.jit(sa.vmap(pushforward))(basis), np.diag([2.0, 4.0]))
    assert_close(sa.grad(lambda t: pushforward(t).sum())(x), [2.0, 4.0])
