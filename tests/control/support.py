"""Control flow as plain Python, to compare with, and the transforms to compare under."""

import tempfile
from pathlib import Path

import numpy as np

import shapely_ad as sa
from shapely_ad._transforms.trees import leaves


class Unrolled:
    """It has no branch on a value, so it works under every transform."""

    @staticmethod
    def scan(f, init, xs, length=None, reverse=False):
        count = len(leaves(xs)[0]) if length is None else length
        carry, ys = init, {}
        for at in reversed(range(count)) if reverse else range(count):
            carry, ys[at] = f(carry, sa.tree_map(lambda x, at=at: x[at], xs))
        return carry, sa.tree_map(lambda *rows: sa.stack(rows), *map(ys.get, range(count)))

    @staticmethod
    def cond(pred, if_true, if_false, *operands):
        return sa.tree_map(lambda *ab: sa.where(pred, *ab), if_true(*operands), if_false(*operands))

    @staticmethod
    def while_loop(keep_going, body, init):
        for _ in range(6):
            init = Unrolled.cond(keep_going(init), body, lambda carry: carry, init)
        return init

    @staticmethod
    def remat(f):
        return f


def normal(*shape, seed=0, dtype=np.float64):
    return sa.tensor(np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype))


def assert_same(found, expected, tolerance=1e-9):
    assert leaves(expected)
    for a, b in zip(leaves(found), leaves(expected), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(a.numpy(), b.numpy(), tolerance, tolerance)


def total(tree):
    return sum(x.sin().sum() for x in leaves(tree) if issubclass(x.dtype, sa.Float))


def direction(tree):
    return sa.tree_map(lambda x: x.cos(), tree)


def gradient(f):
    return sa.grad(lambda tree: total(f(tree)))


def tangent(f):
    return lambda tree: sa.jvp(f, (tree,), (direction(tree),))


def linearized(f):
    def both(tree):
        out, pushforward = sa.linearize(f, tree)
        return out, pushforward(direction(tree))

    return both


def batched(f):
    return lambda tree: sa.vmap(f)(sa.tree_map(lambda x: sa.stack([x, -x, 0.3 * x]), tree))


def first_batched(f):
    """Only the first tensor has a batch axis, so the others' results must find one."""
    return lambda xs: sa.vmap(lambda x: f((x, *xs[1:])))(sa.stack([xs[0], -0.5 * xs[0]]))


def last_gradient(f):
    return lambda xs: gradient(lambda x: f((*xs[:-1], x)))(xs[-1])


def reloaded(f):
    def through_file(tree):
        with tempfile.TemporaryDirectory() as folder:
            sa.trace(f, tree).save(Path(folder) / "graph")
            return sa.Graph.load(Path(folder) / "graph")(tree)

    return through_file


REVERSE = {"grad": gradient, "grad of last": last_gradient}
OTHERS = {
    "jvp": tangent,
    "linearize": linearized,
    "vmap": batched,
    "vmap of first": first_batched,
    "jit": sa.jit,
    "file": reloaded,
}
