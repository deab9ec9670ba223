"""A Kalman filter that tracks a drifting object in the plane, and learns its own noise levels.

The filter is one `scan`. It gives the likelihood of the readings, whose gradient fits the model.
"""

import argparse
import math
from typing import Final, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from placement import HOST, Place, parse_with_place
from scipy import stats
from tqdm import trange

import shapely_ad as sa
from shapely_ad import F64, Tensor, linalg, nn


class Time(sa.Axis): ...


T = TypeVar("T", bound=int)
D = TypeVar("D", bound=int)  # The size of the state.
M = TypeVar("M", bound=int)  # The size of a reading.

Belief: TypeAlias = tuple[Tensor[F64, D], Tensor[F64, D, D]]  # A mean and a covariance.

# The state is two positions and two velocities. The sensors read each position, and their sum.
MOTION: Final = sa.tensor([[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 0.9, 0], [0, 0, 0, 0.9]], F64)
SENSORS: Final = sa.tensor([[1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 0]], F64)


class Noise(nn.Module, Generic[M]):
    """The logarithms of standard deviations: one for the motion, and one for each sensor."""

    def __init__(self, motion: Tensor[F64], sensors: Tensor[F64, M]) -> None:
        self.motion = motion.log()
        self.sensors = sensors.log()


class System(Generic[D, M]):
    def __init__(self, motion: Tensor[F64, D, D], sensors: Tensor[F64, M, D]) -> None:
        self.motion = motion
        self.sensors = sensors

    def simulate(
        self, noise: Noise[M], length: T, key: sa.random.Key
    ) -> tuple[Tensor[F64, T, D], Tensor[F64, T, M]]:
        """The states and their readings. The first state is standard normal."""
        m, d = self.sensors.shape
        keys = sa.random.split(key, 3)
        kicks = noise.motion.exp() * sa.random.normal(keys[0], (length, d), F64)
        errors = noise.sensors.exp() * sa.random.normal(keys[1], (length, m), F64)
        start = sa.random.normal(keys[2], (d,), F64)
        _, states = sa.scan(lambda x, kick: (self.motion @ x + kick, x), start, kicks)
        return states, states @ self.sensors.T + errors

    def filter(
        self, noise: Noise[M], readings: Tensor[F64, T, M]
    ) -> tuple[Tensor[F64, T, D], Tensor[F64]]:
        """Each state's mean given the readings up to it, and the log likelihood of them all."""
        a, c = self.motion, self.sensors
        m, d = c.shape
        q = (2 * noise.motion).exp() * sa.eye(d, F64)
        r = (2 * noise.sensors).exp() * sa.eye(m, F64)

        def step(
            belief: Belief[D], reading: Tensor[F64, M]
        ) -> tuple[Belief[D], tuple[Tensor[F64, D], Tensor[F64]]]:
            mean, covariance = belief
            surprise, spread = reading - c @ mean, c @ covariance @ c.T + r
            gain = linalg.solve(spread, c @ covariance).T
            mean = mean + gain @ surprise
            # In Joseph's form, rounding cannot make the covariance indefinite.
            rest = sa.eye(d, F64) - gain @ c
            covariance = rest @ covariance @ rest.T + gain @ r @ gain.T
            _, log_volume = linalg.slogdet(2 * math.pi * spread)
            log_density = -(surprise @ linalg.solve(spread, surprise) + log_volume) / 2
            return (a @ mean, a @ covariance @ a.T + q), (mean, log_density)

        _, (means, log_densities) = sa.scan(step, (sa.zeros((d,), F64), sa.eye(d, F64)), readings)
        return means, log_densities.sum()


def fit(system: System[D, M], readings: Tensor[F64, T, M], steps: int) -> Noise[M]:
    def loss(noise: Noise[M]) -> Tensor[F64]:
        return -system.filter(noise, readings)[1] / len(readings)

    noise = Noise(sa.ones((), F64), sa.ones((readings.shape[1],), F64))
    optimizer, gradient = sa.optim.Adam(0.1), sa.jit(sa.grad(loss))
    state = optimizer.init(noise)
    for _ in trange(steps, desc="fitting"):
        noise, state = optimizer.step(noise, gradient(noise), state)
    return noise


def scipy_likelihood(system: System[D, M], noise: Noise[M], readings: Tensor[F64, T, M]) -> float:
    """With no filter: all readings are one normal vector, a linear map of the start and kicks."""
    a, c, length = system.motion.numpy(), system.sensors.numpy(), len(readings)
    lags = [c @ np.linalg.matrix_power(a, k) for k in range(length)]
    scales = np.repeat([1.0] + [noise.motion.exp().item()] * (length - 1), len(a))
    blocks = [[lags[t - s] * (s <= t) for s in range(length)] for t in range(length)]
    mixing: NDArray[np.float64] = np.block(blocks) * scales
    errors = np.diag(np.tile(np.exp(2 * noise.sensors.numpy()), length))
    normal = stats.multivariate_normal(cov=mixing @ mixing.T + errors)
    return float(normal.logpdf(readings.numpy().ravel()))


def run(length: Time, steps: int, place: Place = HOST) -> None:
    system = System(place(MOTION), place(SENSORS))
    truth = Noise(sa.tensor(0.2, F64), sa.tensor([0.5, 1.0, 2.0], F64))
    states, readings = system.simulate(truth, length, sa.random.key(0))
    noise = fit(system, readings, steps)
    for name, levels in (("true", truth), ("fitted", noise)):
        sensors = ", ".join(f"{level:.2f}" for level in levels.sensors.exp().tolist())
        print(f"{name} noise: motion {levels.motion.exp().item():.2f}, sensors {sensors}")
    means, likelihood = system.filter(noise, readings)
    for name, guess in (("the readings", readings[:, :2]), ("the filter", means[:, :2])):
        print(f"mean error of {name}: {(guess - states[:, :2]).norm(1).mean().item():.2f}")
    print(f"log likelihood: {likelihood.item():.6f}")
    print(f"SciPy's: {scipy_likelihood(system, noise, readings):.6f}")


if __name__ == "__main__":
    _, chosen = parse_with_place(argparse.ArgumentParser(description=__doc__), needs_f64=True)
    run(length=Time(200), steps=100, place=chosen)
