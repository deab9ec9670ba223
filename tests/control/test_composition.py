"""Control flow gives what plain Python does, under every transform and every pair of them."""

import itertools
import random

import pytest

import shapely_ad as sa

from .support import OTHERS, REVERSE, Unrolled, assert_same, gradient, normal, tangent

TRANSFORMS = REVERSE | OTHERS
ARGUMENTS = normal(3), normal(4, 3), normal(3, 3)
TOKENS = sa.tensor([[2, 0], [1, 1], [3, 0]])


def recurrence(flow, h, xs, w):
    def step(carry, x):
        h = (w @ carry["h"] + x * w[0].sin()).tanh()
        return {"count": carry["count"] + 1, "h": h}, (h.sum(), x, w[1], h > 0)

    return flow.scan(step, {"count": sa.tensor(0), "h": h}, xs)


def backwards_with_swapped_carries(flow, h, xs, w):
    def step(carry, _):
        return (carry[1] @ w, carry[2], carry[0].cos()), carry[0].reshape(3, 1).T

    return flow.scan(step, (h, sa.ones_like(h), sa.zeros_like(h)), None, length=4, reverse=True)


def lookups(flow, h, xs, w):
    def step(carry, ids):
        picked = w.gather((ids % 3).broadcast_to((3, 2))[:, :1])
        return (carry * xs.index_select(ids[:1])[0] + picked[:, 0]).softmax(0), None

    return flow.scan(step, h, TOKENS)


def nested_scans(flow, h, xs, w):
    def outer(carry, x):
        return flow.scan(lambda c, row: ((c * row + x).sin(), c[0]), carry, w)

    return flow.scan(outer, h, xs)


def branch(flow, h, xs, w):
    return flow.cond(
        h.sum() > 0, lambda a: ((w @ a).exp(), xs.sum()), lambda a: (a * a, sa.zeros((), sa.F64)), h
    )


def branch_in_scan(flow, h, xs, w):
    def step(carry, x):
        return flow.cond(x[0] > 0, lambda: (w @ carry).tanh(), lambda: carry + x), carry

    return flow.scan(step, h, xs)


def recomputed(flow, h, xs, w):
    block = flow.remat(lambda a, factor: {"y": (a @ w).tanh() * factor, "top": a.argmax()})
    return flow.scan(lambda c, x: (block(c + x, 2.0)["y"], None), block(h, 1.0)["y"], xs)


def until_small(flow, h, xs, w):
    def keep_going(carry):
        return (carry[0] < 5) & (carry[1].abs().sum() > 0.4)

    def body(carry):
        return carry[0] + 1, 0.3 * (w @ carry[1]).tanh(), carry[2] + xs[0] * carry[1]

    return flow.while_loop(keep_going, body, (sa.tensor(0), h, sa.zeros_like(h)))


PROGRAMS = [
    *(recurrence, backwards_with_swapped_carries, lookups, nested_scans),
    *(branch, branch_in_scan, recomputed, until_small),
]


def check(program, *transforms):
    found, expected = (lambda xs, flow=flow: program(flow, *xs) for flow in (sa, Unrolled))
    for transform in transforms:
        found = transform(found)
        expected = expected if transform in (sa.jit, OTHERS["file"]) else transform(expected)
    assert_same(found(ARGUMENTS), expected(ARGUMENTS))


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("inner", TRANSFORMS)
def test_under_one_transform_and_under_two(program, inner):
    names = OTHERS if program is until_small else TRANSFORMS
    if inner in names:
        check(program, names[inner])
        for outer in names.values():
            check(program, names[inner], outer)
    else:
        with pytest.raises(sa.TracerError, match=r"while_loop has no reverse mode.*sa\.scan"):
            check(program, REVERSE[inner])


@pytest.mark.parametrize("program", PROGRAMS)
def test_with_no_transform_and_at_third_order(program):
    check(program)
    modes = [tangent] if program is until_small else [tangent, gradient]
    for transforms in random.Random(0).sample(list(itertools.product(modes, repeat=3)), len(modes)):
        check(program, *transforms)


@pytest.mark.parametrize("jacobian", [sa.jacfwd, sa.jacrev, sa.hessian])
@pytest.mark.parametrize("program", [recurrence, branch, recomputed])
def test_jacobians(jacobian, program):
    check(program, lambda f: lambda xs: jacobian(lambda h: f((h, *xs[1:])))(xs[0]))
