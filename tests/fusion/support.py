import numpy as np

import shapely_ad as sa
from shapely_ad._ir.recording import Recorder
from shapely_ad._transforms.tracing import record
from shapely_ad._transforms.trees import leaves
from tests.native.support import on_numpy

VIEWS = {"reshape", "permute", "broadcast", "slice", "windows", "stop_gradient"}


def normal(*shape, seed=0, dtype=np.float32):
    return sa.tensor(np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype))


def integers(high, *shape, seed=0, dtype=np.int64):
    return sa.tensor(np.random.default_rng([seed, *shape]).integers(0, high, shape, dtype))


def calls(f, *args):
    return record(Recorder("jit"), f, args, {}).executable.calls


def work(f, *args):
    """What a jitted call runs, apart from views and range checks: "kernel" or a primitive."""
    names = ["kernel" if c.step is None else c.step.primitive.name for c in calls(f, *args)]
    return [name for name in names if name not in VIEWS | {"in_range"}]


def assert_matches_eager(f, *args, tolerance=2e-5):
    assert "kernel" in work(f, *args)
    with on_numpy():
        references = leaves(f(*args))
    for got, expected in zip(leaves(sa.jit(f)(*args)), references, strict=True):
        got, expected = got.numpy(), expected.numpy()
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        if got.dtype.kind == "f":
            relative = tolerance if got.dtype == np.float32 else tolerance * 1e-8
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-4)
            np.testing.assert_allclose(got, expected, rtol=relative, atol=relative * scale)
        else:
            np.testing.assert_array_equal(got, expected)
