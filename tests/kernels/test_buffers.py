import sys
from collections import deque

import numpy as np
import pytest

from shapely_ad._engines.cpu.kernels import buffers

SHAPE, DTYPE = (512, 1024), np.dtype(np.float32)


@pytest.fixture(autouse=True)
def empty_pool(monkeypatch):
    monkeypatch.setattr(buffers, "_idle", deque(maxlen=buffers._idle.maxlen))


def test_memory_is_reused_at_a_similar_size_and_another_dtype():
    first = buffers.empty(SHAPE, DTYPE)
    address = first.ctypes.data
    assert address % 64 == 0
    del first
    assert len(buffers.idle_sizes()) == 1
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
    assert len(buffers.idle_sizes()) == 1


def test_idle_memory_is_bounded_and_the_newest_stays():
    # No page of these is touched.
    arrays = [buffers.empty((size << 20,), np.dtype(np.uint8)) for size in (96, 600, *[192] * 3)]
    arrays.clear()
    assert [size >> 20 for size in buffers.idle_sizes()] == [192, 192, 96]


def test_a_block_that_is_used_again_and_again_pushes_no_other_out():
    buffers.empty((2**22,), DTYPE)
    for _ in range(200):
        buffers.empty(SHAPE, DTYPE)
    assert [size >> 20 for size in buffers.idle_sizes()] == [16, 2]


def test_no_python_code_that_could_swallow_an_interrupt_runs_when_an_array_dies():
    array, events = buffers.empty(SHAPE, DTYPE), []
    sys.setprofile(lambda frame, event, _: events.append(event))
    del array
    sys.setprofile(None)
    assert "call" not in events
    assert len(buffers.idle_sizes()) == 1


def test_the_number_of_idle_blocks_is_bounded():
    arrays = [buffers.empty(SHAPE, DTYPE) for _ in range(buffers.MAX_IDLE_BLOCKS + 3)]
    arrays.clear()
    assert len(buffers.idle_sizes()) == buffers.MAX_IDLE_BLOCKS
