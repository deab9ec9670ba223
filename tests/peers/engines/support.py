"""Placing trees, and comparing what an engine gives with what the default one does."""

from typing import NamedTuple

import numpy as np

import shapely_ad as sa
from shapely_ad._transforms.trees import leaves

TOLERANCES = {sa.F64: 1e-7, sa.F32: 1e-4, sa.F16: 1e-2, sa.BF16: 5e-2}


class Target(NamedTuple):
    engine: str
    device: str

    def __str__(self):
        return f"{self.engine}-{self.device}"

    def __call__(self, tree):
        return sa.place(tree, self.engine, self.device)

    def at_once(self, f):
        """On JAX, one program compiles much sooner than each of its ops does."""
        return sa.jit(f) if self.engine == "jax" else f


TARGETS = [Target(engine, device) for engine in ("torch", "jax") for device in ("cpu", "cuda")]


def assert_same(found, expected, engine=None, tolerance=None):
    """The same types, names and values. With `engine`, each tensor is on that."""
    assert leaves(expected)
    for a, b in zip(leaves(found), leaves(expected), strict=True):
        assert (a.dtype, repr(a.shape)) == (b.dtype, repr(b.shape))
        assert engine in (None, a.engine)
        ours, theirs = b.numpy(), a.numpy()
        assert (theirs.dtype, theirs.shape) == (ours.dtype, ours.shape)
        if a.dtype not in TOLERANCES:
            np.testing.assert_array_equal(theirs, ours)
            continue
        ours, theirs = ours.astype(float), theirs.astype(float)
        share = tolerance or TOLERANCES[a.dtype]
        scale = np.abs(ours[np.isfinite(ours)]).max(initial=1)
        np.testing.assert_allclose(theirs, ours, rtol=0, atol=share * scale)
