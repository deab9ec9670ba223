"""Regression with a Gaussian process, whose kernel is fitted by the gradient of its likelihood.

Each feature has a length scale of its own, so the fit finds the one that does not matter.
"""

import argparse
import math
from typing import Final, Generic, TypeVar

import numpy as np
from placement import HOST, Place, parse_with_place
from scipy import spatial, stats
from tqdm import trange

import shapely_ad as sa
from shapely_ad import F64, Tensor, linalg, nn


class Example(sa.Axis): ...


N = TypeVar("N", bound=int)
M = TypeVar("M", bound=int)
D = TypeVar("D", bound=int)

NOISE: Final = 0.1


class Process(nn.Module, Generic[D]):
    """A squared exponential kernel, and noise on each target."""

    def __init__(self, features: D) -> None:
        self.log_lengths = sa.zeros((features,), F64)
        self.log_signal = sa.zeros((), F64)
        self.log_noise = sa.zeros((), F64)

    def kernel(self, a: Tensor[F64, N, D], b: Tensor[F64, M, D]) -> Tensor[F64, N, M]:
        gaps = (a[:, None] - b[None]) / self.log_lengths.exp()
        return (2 * self.log_signal - gaps.square().sum(-1) / 2).exp()

    def factor(self, xs: Tensor[F64, N, D]) -> Tensor[F64, N, N]:
        noise = (2 * self.log_noise).exp() * sa.eye(xs.shape[0], F64)
        return linalg.cholesky(self.kernel(xs, xs) + noise)

    def log_likelihood(self, xs: Tensor[F64, N, D], ys: Tensor[F64, N]) -> Tensor[F64]:
        factor = self.factor(xs)
        whitened = linalg.solve_triangular(factor, ys)
        log_volume = sa.einsum("ii->i", factor).log().sum()
        return -(whitened @ whitened + len(ys) * math.log(2 * math.pi)) / 2 - log_volume

    def predict(
        self, xs: Tensor[F64, N, D], ys: Tensor[F64, N], queries: Tensor[F64, M, D]
    ) -> tuple[Tensor[F64, M], Tensor[F64, M]]:
        """The mean and the standard deviation of each query's target."""
        factor = self.factor(xs)
        weights = linalg.solve_triangular(factor, self.kernel(xs, queries))
        mean = weights.T @ linalg.solve_triangular(factor, ys)
        prior = (2 * self.log_signal).exp() + (2 * self.log_noise).exp()
        return mean, (prior - weights.square().sum(0)).sqrt()


def loss(model: Process[D], xs: Tensor[F64, N, D], ys: Tensor[F64, N]) -> Tensor[F64]:
    return -model.log_likelihood(xs, ys) / len(ys)


def fit(xs: Tensor[F64, N, D], ys: Tensor[F64, N], steps: int) -> Process[D]:
    model, optimizer = Process(xs.shape[1]), sa.optim.Adam(0.1)
    state = optimizer.init(model)
    for _ in trange(steps, desc="fitting"):
        model, state = optimizer.step(model, sa.grad(loss)(model, xs, ys), state)
    return model


def generate(count: N, key: sa.random.Key) -> tuple[Tensor[F64, N, 3], Tensor[F64, N]]:
    """The target varies fast with one feature, slowly with the next, and not with the last."""
    first, second = sa.random.split(key)
    xs = 4 * sa.random.uniform(first, (count, 3), F64) - 2
    noise = NOISE * sa.random.normal(second, (count,), F64)
    return xs, (3 * xs[:, 0]).sin() + xs[:, 1].cos() + noise


def scipy_likelihood(model: Process[D], xs: Tensor[F64, N, D], ys: Tensor[F64, N]) -> float:
    scaled = xs.numpy() / np.exp(model.log_lengths.numpy())
    signal, noise = (math.exp(2 * log.item()) for log in (model.log_signal, model.log_noise))
    kernel = signal * np.exp(-spatial.distance.cdist(scaled, scaled, "sqeuclidean") / 2)
    return float(stats.multivariate_normal(cov=kernel + noise * np.eye(len(xs))).logpdf(ys.numpy()))


def run(count: Example, steps: int, place: Place = HOST) -> None:
    first, second = sa.random.split(sa.random.key(0))
    xs, ys = place(generate(count, first))
    model = fit(xs, ys, steps)
    print("length scales:", ", ".join(f"{x:.1f}" for x in model.log_lengths.exp().tolist()))
    print(f"noise: {model.log_noise.exp().item():.3f}, and in truth {NOISE}")
    queries, targets = generate(500, second)
    mean, deviation = model.predict(xs, ys, queries)
    covered = ((targets - mean).abs() < 1.96 * deviation).astype(F64).mean()
    print(f"held-out error: {(targets - mean).square().mean().sqrt().item():.3f}")
    print(f"held-out targets within the 95% interval: {covered.item():.1%}")
    print(f"log likelihood: {model.log_likelihood(xs, ys).item():.6f}")
    print(f"SciPy's: {scipy_likelihood(model, xs, ys):.6f}")


if __name__ == "__main__":
    _, chosen = parse_with_place(argparse.ArgumentParser(description=__doc__), needs_f64=True)
    run(count=Example(200), steps=100, place=chosen)
