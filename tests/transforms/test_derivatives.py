"""`grad`, `jvp`, `vjp`, `linearize` and the Jacobians, over trees and as decorators."""

import inspect
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import shapely_ad as sa

from .support import Batch, Time, assert_close, draw, f64, names


class Pair(NamedTuple):
    left: object
    right: object


@dataclass(frozen=True)
class Record:
    value: object
    label: str


class Scaler(sa.nn.Module):
    def __init__(self, weight):
        self.weight = weight
        self.order = sa.tensor([1, 0])
        self.power = 2

    def __call__(self, x):
        return (self.weight**self.power * x).index_select(self.order)

    @sa.grad
    def slope(self, x):
        return self(x).sum()

    @sa.jit
    def compiled(self, x):
        return self(x)

    @sa.jacrev
    def jacobian(self, x):
        return self(x)


def test_a_gradient_has_the_structure_of_its_argument():
    tree = {"a": [f64(2.0), None], "b": Pair(f64(3.0), 7), "c": Record(f64(5.0), "five")}
    grads = sa.grad(lambda t: t["a"][0] * t["b"].left * t["b"].right)(tree)
    assert (grads["a"][0].item(), grads["a"][1]) == (21.0, None)
    assert (type(grads["b"]), grads["b"].left.item(), grads["b"].right) == (Pair, 14.0, 7)
    assert (type(grads["c"]), grads["c"].value.item(), grads["c"].label) == (Record, 0.0, "five")


def test_transforms_decorate_methods():
    model, x = Scaler(f64([1.0, 2.0])), f64([3.0, 4.0])
    grads = model.slope(x)
    assert (type(grads), grads.order.tolist(), grads.power) == (Scaler, [1, 0], 2)
    assert_close(grads.weight, [6.0, 16.0])
    assert_close(model.compiled(x), [16.0, 3.0])
    assert_close(model.jacobian(x).weight, [[0.0, 16.0], [6.0, 0.0]])


@pytest.mark.parametrize(
    "transform",
    [sa.grad, sa.value_and_grad, sa.jacfwd, sa.jacrev, sa.hessian, sa.vmap, sa.jit, sa.custom_vjp],
)
def test_a_decorated_function_keeps_its_name_and_signature(transform):
    def energy(x, *, power=2):
        """Its docstring."""

    decorated = transform(energy)
    assert (decorated.__name__, decorated.__doc__) == ("energy", "Its docstring.")
    assert inspect.signature(decorated) == inspect.signature(energy)
    with pytest.raises(TypeError, match="takes a function"):
        transform(f64(1.0))


def test_other_arguments_are_constants():
    x = f64(3.0)
    assert_close(sa.grad(lambda a, b, *, c: a * b * c)(x, x, c=x), 9.0)


def test_a_tensor_that_occurs_twice_gets_a_gradient_for_each_place():
    x = f64(3.0)
    assert [g.item() for g in sa.grad(lambda p: p[0] + 2 * p[1])((x, x))] == [1.0, 2.0]


def test_aux_comes_back_as_plain_values():
    def f(x):
        return (x * x).sum(), {"cube": x**3, "best": x.argmax(), "note": "hello"}

    x = f64([1.0, 2.0])
    gradient, aux = sa.grad(f, has_aux=True)(x)
    (value, same_aux), same_gradient = sa.value_and_grad(f, has_aux=True)(x)
    assert (value.item(), gradient.tolist(), same_gradient.tolist()) == (5.0, [2, 4], [2, 4])
    for found in (aux, same_aux):
        assert (found["cube"].tolist(), found["best"].item(), found["note"]) == ([1, 8], 1, "hello")


def test_aux_keeps_an_outer_derivative():
    inner = sa.grad(lambda x: (x, x**3), has_aux=True)
    assert_close(sa.grad(lambda x: inner(x)[1])(f64(2.0)), 12.0)


def test_gradients_keep_dtypes_and_names():
    tree = sa.ones((Batch(2), 3)), sa.ones((Time(4),), sa.F64)
    first, second = sa.grad(lambda t: t[0].sum().astype(sa.F64) * t[1].sum())(tree)
    assert (first.dtype, names(first)) == (sa.F32, ["Batch", None])
    assert (second.dtype, names(second)) == (sa.F64, ["Time"])


def test_python_may_branch_under_a_derivative():
    slope = sa.grad(lambda x: x * x if x > 0 else -x)
    assert [slope(f64(x)).item() for x in (3.0, -3.0)] == [6.0, -1.0]


def test_stop_gradient_stops_every_level():
    def f(x):
        return x * x * sa.stop_gradient({"x": x})["x"]

    assert_close(sa.grad(f)(f64(3.0)), 18.0)
    assert_close(sa.hessian(f)(f64(3.0)), 6.0)


def test_linear_maps_can_be_reused_without_running_the_function():
    calls = []

    def f(a, b):
        calls.append(None)
        return {"product": a * b, "constant": f64(1.0)}

    a, b = f64(2.0), f64(5.0)
    pushforward, pullback = sa.linearize(f, a, b)[1], sa.vjp(f, a, b)[1]
    for size in (1.0, 10.0):
        tangent = pushforward(f64(size), f64(1.0))
        assert (tangent["product"].item(), tangent["constant"].item()) == (5 * size + 2, 0.0)
        cotangents = pullback({"constant": f64(9.0), "product": f64(size)})
        assert [x.item() for x in cotangents] == [5 * size, 2 * size]
    assert len(calls) == 2


@pytest.mark.parametrize("jacobian", [sa.jacfwd, sa.jacrev])
class TestJacobians:
    def test_shaped_output_then_input(self, jacobian):
        w, x = draw(4, 2), draw(2, 3, seed=1)
        slopes = np.cos(w.numpy() @ x.numpy())
        expected = np.einsum("ij,ik,jl->ijkl", slopes, w.numpy(), np.eye(3))
        assert_close(jacobian(lambda x: (w @ x).sin())(x), expected)

    def test_trees_nest_the_input_in_the_output(self, jacobian):
        def f(p):
            return p["a"] * p["b"], p["a"].sum(), p["n"]

        product, total, count = jacobian(f)({"a": f64([1, 2]), "n": sa.tensor(7), "b": f64(3)})
        assert_close(product["a"], 3 * np.eye(2))
        assert_close(product["b"], [1, 2])
        assert_close(total["a"], [1, 1])
        assert_close(total["b"], 0)
        assert count.item() == total["n"].item() == 7

    def test_names_and_dtype(self, jacobian):
        found = jacobian(lambda x: x.sum(Time).astype(sa.F64))(sa.ones((Batch(2), Time(3))))
        assert (found.dtype, names(found)) == (sa.F64, ["Batch", "Batch", "Time"])

    def test_an_empty_input(self, jacobian):
        assert jacobian(lambda x: x.sum() + sa.ones((2,)))(sa.zeros((0,))).shape == (2, 0)

    def test_a_result_without_floats(self, jacobian):
        with pytest.raises(sa.DTypeError, match="no float tensor"):
            jacobian(lambda x: x.argmax())(draw(3))


def test_hessians():
    a, x = draw(3, 3), draw(3, seed=1)
    assert_close(sa.hessian(lambda x: x @ a @ x)(x), a.numpy() + a.numpy().T)
    assert_close(sa.hessian(lambda x: x.sum())(x), np.zeros((3, 3)))
    cubes = np.einsum("i,ij,ik->ijk", 6 * x.numpy(), np.eye(3), np.eye(3))
    assert_close(sa.hessian(lambda x: x**3)(x), cubes)


X = f64([1.0, 2.0])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: sa.grad(lambda x: x)(X), sa.ShapeError, r"scalar, but returns \(2,\)"),
        (lambda: sa.grad(lambda x: (x.sum(), x))(X), sa.ShapeError, "has_aux=True"),
        (lambda: sa.grad(lambda x: x.sum(), has_aux=True)(X), sa.ShapeError, r"\(loss, aux\)"),
        (lambda: sa.grad(lambda x: x.argmax())(X), sa.DTypeError, "must return a float"),
        (lambda: sa.grad(lambda x: x.sum())(sa.arange(2)), sa.DTypeError, "no derivative"),
        (lambda: sa.grad(lambda x: x * x)(3.0), sa.DTypeError, "sa.tensor"),
        (lambda: sa.grad(lambda x: x.sum())(x=X), TypeError, "by position"),
        (lambda: sa.grad(lambda x: x.sum(), 1), TypeError, "no argument numbers"),
        (lambda: sa.grad(lambda x: f64(x.sum().item()))(X), sa.TracerError, "stop_gradient"),
        (lambda: sa.jvp(lambda x: x, X, X), TypeError, "as tuples"),
        (lambda: sa.jvp(lambda x: x, (X,), (X[:1],)), sa.ShapeError, "the tangent"),
        (lambda: sa.jvp(lambda x: x, (X,), (X.astype(sa.F32),)), sa.DTypeError, "F32"),
        (lambda: sa.vjp(lambda x: (x, x), X)[1]((X,)), sa.ShapeError, "same structure"),
        (lambda: sa.linearize(lambda x: x, X)[1](X[0]), sa.ShapeError, "the tangent"),
    ],
)
def test_misuse_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
