"""What the tests of transforms share."""

import json
import re

import numpy as np

import shapely_ad as sa


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


def f64(data):
    return sa.tensor(data, sa.F64)


def draw(*shape, seed=0):
    return sa.tensor(np.random.default_rng(seed).uniform(0.5, 1.5, shape))


def assert_close(actual, expected, tolerance=1e-10):
    got, wanted = actual.numpy(), np.asarray(expected)
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def names(x):
    return [type(dim).__name__ if isinstance(dim, sa.Axis) else None for dim in x.shape]


def ops_of(graph):
    return re.findall(r" = (\w+)\(", str(graph))


def traced(f):
    """`f`, run through a graph at each call."""
    return lambda *args: sa.trace(f, *args)(*args)


def header_of(data):
    """The header of a safetensors file, and the bytes that follow it."""
    end = 8 + int.from_bytes(data[:8], "little")
    return json.loads(data[8:end]), data[end:]


def with_header(header, body=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def description_of(path):
    return json.loads(header_of(path.read_bytes())[0]["__metadata__"]["shapely_ad"])
