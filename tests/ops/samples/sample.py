"""What a sample is, and the seeded arrays that samples take."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import shapely_ad as sa

NAMESPACE = {
    "sa": sa,
    "nn": sa.nn,
    "KEY": sa.random.key(0),
    **{name: getattr(sa, name) for name in ("F32", "F64", "I32", "I64", "Bool")},
}


@dataclass(frozen=True, eq=False)
class Sample:
    """`expression` uses `NAMESPACE` and the `inputs`, as tensors.

    `reference` takes the inputs by name, as arrays. It gives arrays for tensors, a tuple for a
    tuple or an iterator, and the tensors that a layer or a state holds in their place.
    """

    expression: str
    inputs: dict[str, np.ndarray]
    reference: Callable[..., object]

    def run(self, **tensors):
        """The expression's value, with `tensors` in place of those inputs, or of `KEY`."""
        given = {name: sa.tensor(array) for name, array in self.inputs.items()}
        return eval(self.expression, NAMESPACE | given | tensors)


def sample(expression, reference, **inputs):
    """A sample whose inputs are arrays, or draws, which are seeded by the expression."""
    rng = np.random.default_rng(zlib.crc32(expression.encode()))
    arrays = {name: np.asarray(x(rng) if callable(x) else x) for name, x in inputs.items()}
    return Sample(expression, arrays, reference)


def floats(*shape, low=-2.0, high=2.0, dtype=np.float64):
    return lambda rng: rng.uniform(low, high, shape).astype(dtype)


def positive(*shape):
    return floats(*shape, low=0.5, high=3.0)


def singles(*shape):
    return floats(*shape, dtype=np.float32)


def ints(*shape, low=-9, high=10, dtype=np.int64):
    return lambda rng: rng.integers(low, high, shape, dtype)


def positions(*shape, into, dtype=np.int64):
    return ints(*shape, low=0, high=into, dtype=dtype)


def bools(*shape):
    return lambda rng: rng.random(shape) < 0.5
