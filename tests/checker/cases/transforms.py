"""Transforms keep a function's shape signature."""

from collections.abc import Callable
from typing import (
    Generic,
    assert_type,
)

from prelude import KEY, Batch, D, M, N, S

import shapely_ad as sa
from shapely_ad import F32, Add, Mul, Tensor, nn


class Model(nn.Module, Generic[D]):
    def __init__(self, width: D) -> None:
        self.layer = nn.Linear(width, 1, key=KEY)

    def __call__(self, x: Tensor[F32, D]) -> Tensor[F32]:
        return self.layer(x).sum()

    @sa.jit
    def doubled(self, x: Tensor[F32, N]) -> Tensor[F32, Mul[2, N]]:
        return x.repeat(2)

    @sa.vmap
    def rows(self, x: Tensor[F32, N]) -> Tensor[F32]:
        return x.sum()


def loss(model: Model[D], x: Tensor[F32, D]) -> Tensor[F32]:
    return model(x)


def energy(w: Tensor[F32, M, N], x: Tensor[F32, N]) -> Tensor[F32]:
    return (w @ x).sum()


def energy_and_rows(w: Tensor[F32, M, N]) -> tuple[Tensor[F32], Tensor[F32, M]]:
    return w.sum(), w.sum(1)


def double(x: Tensor[F32, N]) -> Tensor[F32, Mul[2, N]]:
    return x.repeat(2)


def cube(x: Tensor[F32, *S]) -> Tensor[F32, *S]:
    return x**3


@sa.grad
def slope(x: Tensor[F32, N], y: Tensor[F32, Add[N, 1]]) -> Tensor[F32]:
    return (x * y[1:]).sum()


@sa.vmap
def doubled_rows(x: Tensor[F32, N]) -> Tensor[F32, Mul[2, N]]:
    return double(x)


STEP = sa.jit(sa.value_and_grad(energy))


def gradients(w: Tensor[F32, 3, 4], x: Tensor[F32, 4], model: Model[4]) -> None:
    assert_type(sa.grad(energy)(w, x=x), Tensor[F32, 3, 4])
    assert_type(STEP(w, x), tuple[Tensor[F32], Tensor[F32, 3, 4]])
    assert_type(sa.grad(energy_and_rows, has_aux=True)(w), tuple[Tensor[F32, 3, 4], Tensor[F32, 3]])
    assert_type(sa.value_and_grad(energy_and_rows, True)(w)[0][1], Tensor[F32, 3])
    assert_type(sa.grad(loss)(model, x), Model[4])
    assert_type(sa.grad(energy)(*(w, x)), Tensor[F32, 3, 4])
    assert_type(sa.jit(energy, donate=0)(w, x), Tensor[F32])
    assert_type(sa.grad(model)(x), Tensor[F32, 4])
    assert_type(sa.grad(sa.grad(cube))(x[0]), Tensor[F32])
    assert_type(sa.grad(lambda v: (v @ x).sum())(w), Tensor[F32, 3, 4])
    stored = sa.jit(lambda v: v @ x)
    assert_type(stored(w), Tensor[F32, 3])
    assert_type(sa.grad(nn.mse_loss)(x, x), Tensor[F32, 4])
    assert_type(slope(x[1:], x), Tensor[F32, 3])
    assert_type(sa.stop_gradient(model), Model[4])
    sa.grad(double)  # E: shape must return a scalar, but returns (2*N,)
    sa.grad(cube)(x)  # E: shape must return a scalar
    sa.grad(energy_and_rows)  # E: shape has_aux=True
    sa.grad(energy, has_aux=True)  # E: shape (loss, aux)
    sa.grad(lambda v: v @ x)(w)  # E: shape must return a scalar
    sa.jit(sa.grad(lambda v: (x @ v).sum()))(w)  # E: shape matmul
    sa.grad(nn.mse_loss)(x, w)  # E: shape mse_loss
    sa.grad(lambda v: v.sum())(sa.arange(3))  # E: shape-dtype no derivative
    STEP(w.T, x)  # E: shape has 4 at axis 0
    STEP(w)  # E: call-arg Missing positional argument "x"
    slope(x, x)  # E: shape N+1
    sa.grad(loss)(model, x[1:])  # E: shape has 3


def linear_maps(w: Tensor[F32, 3, 4], x: Tensor[F32, 4]) -> None:
    assert_type(sa.jvp(double, (x,), (x,)), tuple[Tensor[F32, 8], Tensor[F32, 8]])
    assert_type(sa.jvp(lambda a, b: a @ b, (w, x), (w, x))[1], Tensor[F32, 3])
    out, pullback = sa.vjp(energy, w, x)
    assert_type(pullback(out), tuple[Tensor[F32, 3, 4], Tensor[F32, 4]])
    _, pushforward = sa.linearize(double, x)
    assert_type(pushforward(x), Tensor[F32, 8])
    assert_type(sa.jacfwd(double)(x), Tensor[F32, 8, 4])
    assert_type(sa.jacrev(cube)(w), Tensor[F32, 3, 4, 3, 4])
    assert_type(sa.hessian(energy)(w, x), Tensor[F32, 3, 4, 3, 4])
    assert_type(sa.jacfwd(sa.jacrev(double))(x), Tensor[F32, 8, 4, 4])
    assert_type(sa.trace(double, x)(x), Tensor[F32, 8])
    sa.jvp(double, (x,), (x[1:],))  # E: shape has 3
    pullback(x)  # E: shape where the signature has ()
    sa.trace(double, x)(x[1:])  # E: shape has 3


def mapping(w: Tensor[F32, 3, 4], xs: Tensor[F32, Batch, 4], model: Model[4]) -> None:
    assert_type(sa.vmap(double)(xs), Tensor[F32, Batch, 8])
    assert_type(sa.vmap(double, in_axes=1)(xs), Tensor[F32, 4, Mul[2, Batch]])
    assert_type(sa.vmap(sa.vmap(double))(xs[None]), Tensor[F32, 1, Batch, 8])
    assert_type(sa.vmap(sa.grad(energy), (None, 0))(w, xs), Tensor[F32, Batch, 3, 4])
    assert_type(sa.vmap(model)(xs), Tensor[F32, Batch])
    assert_type(sa.vmap(model.layer)(xs), Tensor[F32, Batch, 1])
    assert_type(
        sa.vmap(lambda x: (x.sum(), w @ x))(xs), tuple[Tensor[F32, Batch], Tensor[F32, Batch, 3]]
    )
    assert_type(doubled_rows(xs), Tensor[F32, Batch, 8])
    assert_type(model.doubled(xs[0]), Tensor[F32, 8])
    sa.vmap(double)(xs[0, 0])  # E: shape no axis 0
    sa.vmap(double)(xs[0])  # E: shape Give it 1 axis
    sa.vmap(energy)(w[None], xs)  # E: shape mapped axis of argument 2 is Batch
    sa.vmap(energy, (None,))(w, xs)  # E: shape in_axes
    doubled_rows(xs[0])  # E: shape Give it 2 axes


def as_a_value(
    x: Tensor[F32, 4],
) -> Callable[[Tensor[F32, 3, 4], Tensor[F32, 4]], Tensor[F32, 3, 4]]:
    return sa.grad(energy)


@sa.custom_vjp
def custom(x: Tensor[F32, N]) -> Tensor[F32, Mul[2, N]]:
    return double(x)


def own_rules(x: Tensor[F32, 4]) -> None:
    assert_type(custom(x), Tensor[F32, 8])
    assert_type(sa.jacrev(custom)(x), Tensor[F32, 8, 4])


def mapped_by_name(x: Tensor[F32, 3, Batch], w: Tensor[F32, 2, 3]) -> None:
    assert_type(sa.vmap(double, in_axes=Batch)(x), Tensor[F32, Batch, 6])
    assert_type(sa.vmap(energy, (None, Batch))(w, x), Tensor[F32, Batch])
    sa.vmap(double, Batch)(w)  # E: shape Batch


def recomputed(x: Tensor[F32, N]) -> None:
    assert_type(sa.remat(lambda t: t[None])(x), Tensor[F32, 1, N])
