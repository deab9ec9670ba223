"""Linear algebra on singular, degenerate and large matrices, and inside other programs."""

import itertools

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import shapely_ad as sa
from shapely_ad import linalg

from .support import assert_matches, f64, gradient_of_sum

SINGULAR, RNG = [[1.0, 0.0], [2.0, 0.0]], np.random.default_rng(0)


@pytest.mark.parametrize(
    ("f", "bad", "words"),
    [
        (linalg.inv, SINGULAR, "inv: {} is singular"),
        (lambda a: linalg.solve(a, f64([1, 2])), SINGULAR, "solve: {} is singular"),
        (lambda a: linalg.solve_triangular(a, a), SINGULAR, "{} is singular, with a zero"),
        (linalg.cholesky, [[1.0, 2.0], [2.0, 1.0]], "cholesky: {} is not positive definite"),
        *(
            (f, [[1.0, 0.0], [0.0, value]], "{} holds NaN or infinity")
            for f in (linalg.cholesky, linalg.eigh, linalg.svd)
            for value in (np.nan, np.inf)
        ),
    ],
)
def test_a_bad_matrix_is_named(f, bad, words):
    for run in (f, sa.jit(f), sa.jit(lambda a: (f(a), a)[1])):
        with pytest.raises(LinAlgError, match=words.format("the matrix")):
            run(f64(bad))
    with pytest.raises(LinAlgError, match=words.format(r"matrix \[1\] of the stack")):
        f(f64([np.eye(2).tolist(), bad]))


def expanded_determinant(a):
    total = f64(0.0)
    for order in itertools.permutations(range(3)):
        sign = round(np.linalg.det(np.eye(3)[list(order)]))
        total = total + sign * a[0, order[0]] * a[1, order[1]] * a[2, order[2]]
    return total


@pytest.mark.parametrize("rank", range(4))
def test_the_determinant_has_three_derivatives_at_any_rank(rank):
    a = f64(np.array([[1, 2, 0], [0, -1, 3], [2, 1, 1]]) * (np.arange(3) < rank))
    ours, exact = linalg.det, expanded_determinant
    for derivative in (sa.jacrev, sa.jacfwd, sa.jacrev):
        ours, exact = derivative(ours), derivative(exact)
        assert_matches(ours(a), exact(a))


def test_slogdet_of_a_singular_matrix_has_values_and_no_derivative():
    assert [x.item() for x in linalg.slogdet(f64(SINGULAR))] == [0, -np.inf]
    with pytest.raises(LinAlgError, match="singular"):
        sa.grad(lambda a: linalg.slogdet(a)[1])(f64(SINGULAR))


@pytest.mark.parametrize(
    ("values", "top_vector"),
    [
        (lambda a: linalg.eigh(a)[0], lambda a: linalg.eigh(a)[1][:, -1]),
        (lambda a: linalg.svd(a)[1], lambda a: linalg.svd(a)[0][:, 0]),
    ],
)
def test_repeated_values_spoil_only_their_own_vectors(values, top_vector):
    a = f64(np.diag([1.0, 1.0, 3.0]))
    assert_matches(gradient_of_sum(lambda a: values(a) ** 2, a), 2 * a.numpy())
    sa.check_grads(lambda a: top_vector(a) * top_vector(a)[2], (a,), order=1)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("size", [4, 20])
@pytest.mark.parametrize("stacks", [((), ()), ((), (2,)), ((2, 1), (3,))])
def test_a_triangular_solve_reads_one_triangle(stacks, size, lower):
    a = RNG.normal(size=(*stacks[0], size, size)) + 9 * np.eye(size)
    b, read = RNG.normal(size=(*stacks[1], size, 2)), np.tri(size, dtype=bool)
    read = read if lower else read.T
    x = linalg.solve_triangular(f64(np.where(read, a, np.nan)), f64(b), lower)
    assert_matches(x, np.linalg.solve(a * read, b))


def test_ops_with_several_results_work_inside_a_scan():
    def step(a, _):
        q, r = linalg.qr(a)
        return r @ q, linalg.slogdet(a)[1] + linalg.svd(r)[1][0]

    a = f64([[3.0, 1.0], [0.5, 2.0]])
    sa.check_grads(lambda a: sa.scan(step, a, None, length=3), (a,), order=1)


def test_axis_names_are_kept():
    class Point(sa.Axis): ...

    class Feature(sa.Axis): ...

    u, s, vh = linalg.svd(sa.ones((Point(5), Feature(3))))
    assert [type(dim) for dim in u.shape + s.shape + vh.shape] == [Point, *[Feature] * 4]
    with pytest.raises(sa.ShapeError, match="must be square"):
        linalg.inv(sa.ones((Point(3), Feature(3))))
