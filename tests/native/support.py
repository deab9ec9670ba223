import contextlib
import ctypes
import mmap

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.native import launch
from shapely_ad._ir import primitive
from shapely_ad._ir.dtypes import DTYPES
from shapely_ad._tensor.tensor import wrap


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def as_it_lies(array):
    """A tensor over the array itself, whatever its strides."""
    return wrap(array, sa.tensor(array, DTYPES[array.dtype])._spec)


@contextlib.contextmanager
def on_numpy():
    """Eager ops of any size run on NumPy, step by step. Kernels are tested against that."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(primitive, "MANY_ELEMENTS", np.inf)
        yield


@contextlib.contextmanager
def threads(count):
    before = sa.get_num_threads()
    sa.set_num_threads(count)
    try:
        yield
    finally:
        sa.set_num_threads(before)


def fenced(shape, dtype):
    """As `np.empty`, but it ends where memory that kills the process begins, and holds NaNs."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = size + -size % mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    memory.fill(0xFF)
    for page in (0, mmap.PAGESIZE + room):
        address = ctypes.c_void_p(memory.ctypes.data + page)
        assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
    return memory[mmap.PAGESIZE + room - size :][:size].view(dtype).reshape(shape)


def fenced_copy(array):
    """With its axes in the same order in memory. A view with gaps or repeats is left alone."""
    order = np.argsort([-stride for stride in array.strides], kind="stable")
    if not array.transpose(order).flags.c_contiguous:
        return array
    copy = fenced(array.transpose(order).shape, array.dtype).transpose(np.argsort(order))
    copy[...] = array
    return copy


@contextlib.contextmanager
def on_kernels():
    """Operands of any size go to the kernels, whose results and scratch are `fenced`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(primitive, "MANY_ELEMENTS", 1)
        patch.setattr(buffers, "empty", fenced)
        patch.setattr(launch, "_MAX_KEPT_SCRATCH", 0)
        patch.setattr(launch, "_kept", launch._Kept())
        patch.setattr(launch, "PART_WORK", 1)
        yield


def with_gradients(f, *tensors):
    out, pullback = sa.vjp(f, *tensors)
    return [x.numpy() for x in (out, *pullback(sa.tensor(normal(*out.shape, seed=9), out.dtype)))]


def assert_close(got, expected, tolerance=1e-5):
    assert got.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-3)
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * scale)


def assert_kernels_agree(f, *arrays):
    """With float64 on NumPy, forward and backward, and with themselves at any thread count."""
    with on_numpy():
        expected = with_gradients(f, *(sa.tensor(x, sa.F64) for x in arrays))
    tensors, runs = [as_it_lies(fenced_copy(x)) for x in arrays], []
    for count in (1, 3):
        with on_kernels(), threads(count):
            runs.append(with_gradients(f, *tensors))
    for alone, shared, reference in zip(*runs, expected, strict=True):
        assert alone.dtype == np.float32
        assert_close(alone, reference)
        assert alone.tobytes() == shared.tobytes()
