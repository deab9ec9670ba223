"""Logistic regression on scikit-learn's breast cancer data, with second derivatives.

Newton's method, with `hessian`, fits it in a few steps. Per-example gradients, with `vmap(grad)`,
then show which examples pull hardest on the fit.
"""

import argparse
from typing import Final, TypeVar

from placement import HOST, Place, parse_with_place
from sklearn.datasets import load_breast_cancer
from tqdm import trange

import shapely_ad as sa
from shapely_ad import F64, Add, Tensor


class Example(sa.Axis): ...


class Feature(sa.Axis): ...


N = TypeVar("N", bound=int)
D = TypeVar("D", bound=int)

PENALTY: Final = 1e-3


def example_loss(weights: Tensor[F64, D], x: Tensor[F64, D], y: Tensor[F64]) -> Tensor[F64]:
    logit = weights @ x
    return sa.stack((sa.zeros_like(logit), logit)).logsumexp() - y * logit


def objective(weights: Tensor[F64, D], xs: Tensor[F64, N, D], ys: Tensor[F64, N]) -> Tensor[F64]:
    losses = sa.vmap(example_loss, in_axes=(None, 0, 0))(weights, xs, ys)
    return losses.mean() + PENALTY / 2 * (weights @ weights)


def inverse(matrix: Tensor[F64, D, D]) -> Tensor[F64, D, D]:
    """Gauss-Jordan elimination. A positive definite matrix needs no exchange of rows."""
    size = matrix.shape[0]
    identity = sa.eye(size, F64)
    rows = sa.concat((matrix, identity), axis=1)  # (D, 2*D)
    for i in range(size):
        rows = rows - sa.outer(rows[:, i] - identity[i], rows[i] / rows[i, i])
    return rows[:, size:]


def fit(xs: Tensor[F64, N, D], ys: Tensor[F64, N], steps: int) -> Tensor[F64, D]:
    weights = sa.zeros((xs.shape[1],), F64)
    for _ in trange(steps, desc="Newton steps"):
        curvature = sa.hessian(objective)(weights, xs, ys)  # (D, D)
        weights = weights - inverse(curvature) @ sa.grad(objective)(weights, xs, ys)
    return weights


def influence(weights: Tensor[F64, D], xs: Tensor[F64, N, D], ys: Tensor[F64, N]) -> Tensor[F64, N]:
    """For each example, about how much its loss would rise if it were left out of the fit."""
    gradients = sa.vmap(sa.grad(example_loss), in_axes=(None, 0, 0))(weights, xs, ys)  # (N, D)
    shifts = gradients @ inverse(sa.hessian(objective)(weights, xs, ys)) / len(xs)
    return sa.einsum("nd,nd->n", shifts, gradients)


def load_data() -> tuple[Tensor[F64, Example, Add[Feature, 1]], Tensor[F64, Example]]:
    """Standardised measurements with a column of ones, and 1 where the tumour is benign."""
    tumours = load_breast_cancer()
    xs = sa.tensor(tumours.data, F64).realize(Example, Feature)
    xs = (xs - xs.mean(Example)) / xs.var(Example).sqrt()
    return xs.pad(((0, 0), (0, 1)), value=1.0), sa.tensor(tumours.target, F64).realize(Example)


def run(steps: int, place: Place = HOST) -> None:
    xs, ys = place(load_data())
    weights = fit(xs, ys, steps)
    value, gradient = sa.value_and_grad(objective)(weights, xs, ys)
    correct = (xs @ weights > 0) == (ys > 0)
    print(f"objective: {value.item():.6f}")
    print(f"largest gradient entry: {gradient.abs().max().item():.1e}")
    print(f"fits {correct.sum().item()} of {len(correct)} examples")
    _, strongest = influence(weights, xs, ys).top_k(5, Example)
    print(f"most influential examples: {strongest.tolist()}")


if __name__ == "__main__":
    _, chosen = parse_with_place(argparse.ArgumentParser(description=__doc__), needs_f64=True)
    run(steps=10, place=chosen)
