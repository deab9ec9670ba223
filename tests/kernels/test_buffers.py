import numpy as np
import pytest

from shapely_ad._kernels import buffers

SHAPE, DTYPE = (512, 1024), np.dtype(np.float32)


@pytest.fixture(autouse=True)
def empty_pool(monkeypatch):
    monkeypatch.setattr(buffers, "_idle", {})


def test_memory_is_reused_at_a_similar_size_and_another_dtype():
    first = buffers.empty(SHAPE, DTYPE)
    address = first.ctypes.data
    assert address % 64 == 0
    del first
    assert len(buffers._idle) == 1
    second = buffers.empty((2**18 - 5,), np.dtype(np.int64))
    assert second.ctypes.data == address
    assert not buffers._idle


@pytest.mark.parametrize(
    "share",
    [
        lambda x: x[3:].T[::2],
        lambda x: x.view(np.int32).ravel(),
        lambda x: np.broadcast_to(x[0], (2, 1024)),
        lambda x: x.__dlpack__(),
        np.from_dlpack,
        memoryview,
    ],
)
def test_memory_is_not_reused_while_anything_refers_to_it(share):
    holder = share(buffers.empty(SHAPE, DTYPE))
    assert not buffers._idle
    del holder
    assert len(buffers._idle) == 1


def test_idle_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(buffers, "MAX_IDLE_BYTES", 7 << 20)
    arrays = [buffers.empty(SHAPE, DTYPE) for _ in range(10)]
    arrays.append(buffers.empty((2**22,), DTYPE))
    arrays.clear()
    assert len(buffers._idle) == 3


def test_the_number_of_idle_blocks_is_bounded():
    arrays = [buffers.empty(SHAPE, DTYPE) for _ in range(buffers.MAX_IDLE_BLOCKS + 3)]
    arrays.clear()
    assert len(buffers._idle) == buffers.MAX_IDLE_BLOCKS
