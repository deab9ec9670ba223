"""Functions that read values, as single steps."""

import gc
from typing import TypeVar

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import F64, Index, Tensor

from ..fusion.support import work
from ..transforms.support import Time, f64, names, ops_of
from .support import OTHERS, REVERSE, assert_same, gradient, normal, tangent

N = TypeVar("N", bound=int)
M = TypeVar("M", bound=int)
A = normal(3, 3) + 4 * sa.eye(3, sa.F64)


def make_inverse(forward_reads=False, backward_reads=False):
    @sa.custom_op
    def inverse(a: Tensor[F64, N, N]) -> Tensor[F64, N, N]:
        return sa.tensor(np.linalg.inv(a.numpy()))

    def forward(a):
        out = sa.tensor(np.linalg.inv(a.numpy())) if forward_reads else inverse(a)
        return out, out

    def backward(out, ct):
        return (-out.T @ (sa.tensor(ct.numpy()) if backward_reads else ct) @ out.T,)

    inverse.defvjp(forward, backward)
    return inverse


def by_iteration(a):
    x = a.T / (a * a).sum()
    for _ in range(16):
        x = 2 * x - x @ a @ x
    return x


@pytest.mark.parametrize("inner", REVERSE | OTHERS)
@pytest.mark.parametrize("outer", REVERSE | OTHERS)
def test_under_two_transforms(inner, outer):
    transforms, inverse = REVERSE | OTHERS, make_inverse()
    found, expected = (
        transforms[outer](transforms[inner](lambda xs, f=f: f(xs[0])))
        for f in (inverse, by_iteration)
    )
    if inner == "file" and outer in (*REVERSE, "jvp", "linearize"):
        with pytest.raises(sa.TracerError, match="Trace and save the derivative"):
            found((A,))
    else:
        assert_same(found((A,)), expected((A,)))


@pytest.mark.parametrize("reads", [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize("outer", ["vmap", "jit", "file"])
def test_rules_that_read_values_become_steps_too(reads, outer):
    found, expected = (OTHERS[outer](gradient(f)) for f in (make_inverse(*reads), by_iteration))
    assert_same(found(A), expected(A))
    with pytest.raises(sa.TracerError, match=r"higher derivatives|in a loaded graph"):
        gradient(OTHERS[outer](gradient(make_inverse(*reads))))(A)


def test_forward_mode_needs_a_backward_function_of_tensor_ops():
    with pytest.raises(sa.TracerError, match="no forward mode"):
        tangent(make_inverse(backward_reads=True))(A)


@sa.custom_op
def ranked(
    x: Tensor[F64, N], k: M, *, largest: bool = True
) -> tuple[Tensor[F64, M], Tensor[Index[N], M]]:
    order = np.argsort(-x.numpy() if largest else x.numpy())[:k]
    return sa.tensor(x.numpy()[order]), sa.tensor(order)


def test_several_results_sizes_and_keywords():
    f = lambda x: ranked(x, Time(2), largest=False)  # noqa: E731
    for way in (sa.jit, lambda f: f):
        values, places = way(f)(f64([3.0, 1.0, 2.0]))
        assert (values.tolist(), places.tolist(), names(values)) == ([1, 2], [1, 2], ["Time"])
    with pytest.raises(TypeError, match="defvjp"):
        gradient(f)(f64([3.0, 1.0, 2.0]))


def test_the_rest_still_fuses_and_vmap_is_one_loop():
    def f(x):
        return (ranked((x * x + 1).tanh(), 40_000)[0] * 2 + 1).exp()

    assert work(f, normal(50_000)) == ["kernel", "opaque_call", "kernel"]
    assert (
        ops_of(sa.trace(sa.vmap(lambda x: ranked(x, 2)), normal(100, 3))).count("opaque_call") == 1
    )


def test_an_op_that_gives_positions_needs_no_derivative():
    @sa.custom_op
    def order(x: Tensor[F64, N]) -> Tensor[Index[N], N]:
        return sa.tensor(np.argsort(x.numpy()))

    slope = sa.grad(lambda x: (x.take(order(x)) * f64([1.0, 2.0, 3.0])).sum())
    assert (
        slope(f64([3.0, 1.0, 2.0])).tolist()
        == sa.jit(slope)(f64([3.0, 1.0, 2.0])).tolist()
        == [3, 1, 2]
    )


@pytest.mark.parametrize("way", [lambda f: f, sa.jit])
def test_arguments_and_results_are_held_to_the_annotations(way):
    @sa.custom_op
    def short(x: Tensor[F64, N]) -> Tensor[F64, N]:
        return x[1:]

    with pytest.raises(sa.ShapeError, match="short"):
        way(short)(normal(3))
    with pytest.raises(sa.DTypeError, match="short"):
        way(short)(sa.ones((3,)))


def test_an_error_in_the_function_reaches_the_caller():
    with pytest.raises(np.linalg.LinAlgError):
        sa.jit(make_inverse())(0 * A)


def test_eval_shape_does_not_call_it():
    assert sa.eval_shape(lambda: make_inverse()(0 * A)).shape == (3, 3)


def test_a_file_names_the_op_and_holds_none_of_its_code(tmp_path):
    graph = sa.trace(make_inverse(), A)
    later = make_inverse()
    with pytest.raises(ValueError, match="a later op has taken that name"):
        graph.save(tmp_path / "graph")
    sa.trace(later, A).save(tmp_path / "graph")
    del graph, later
    gc.collect()
    loaded = sa.Graph.load(tmp_path / "graph")
    with pytest.raises(LookupError, match=r"make_inverse.*inverse, which is not defined"):
        loaded(A)
    inverse = make_inverse()
    assert_same(loaded(A), inverse(A))


def test_an_argument_that_a_file_cannot_hold_is_refused(tmp_path):
    @sa.custom_op
    def apply(x: Tensor[F64, N], f: object) -> Tensor[F64, N]:
        return sa.tensor(f(x.numpy()))

    with pytest.raises(ValueError, match="takes a ufunc"):
        sa.trace(lambda x: apply(x, np.sin), normal(3)).save(tmp_path / "graph")


@sa.custom_op
def solve(a: Tensor[F64, N, N], b: Tensor[F64, N]) -> Tensor[F64, N]:
    return sa.tensor(np.linalg.solve(a.numpy(), b.numpy()))


def solve_backward(residuals, ct):
    a, x = residuals
    db = solve(a.T, ct)
    return -sa.outer(db, x), db


solve.defvjp(lambda a, b: (x := solve(a, b), (a, x)), solve_backward)


def test_a_backward_function_may_pass_the_cotangent_to_an_op_that_is_linear_in_it():
    sa.check_grads(solve, (A, normal(3)), order=3)
    sa.check_grads(sa.jit(sa.vmap(solve, (None, 0))), (A, normal(2, 3)))
    inverse, op = make_inverse(), sa.custom_vjp(lambda a: a)
    op.defvjp(lambda a: (a, None), lambda _, ct: (inverse(ct),))
    with pytest.raises(sa.TracerError, match="no forward mode"):
        tangent(op)(A)
