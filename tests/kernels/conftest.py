import numpy as np
import pytest

from shapely_ad._engines.cpu import kernels
from shapely_ad._engines.cpu.kernels import buffers, grouping, layout, reading, threads, updating


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def restore_thread_count():
    count = kernels.get_num_threads()
    yield
    kernels.set_num_threads(count)


@pytest.fixture(params=["as_shipped", "as_if_large"])
def scale(request, monkeypatch):
    """Run a test twice, the second time with small inputs on the paths meant for large ones."""
    if request.param == "as_if_large":
        kernels.set_num_threads(3)
        monkeypatch.setattr(threads, "PART_WORK", 1)
        monkeypatch.setattr(buffers, "MIN_POOLED_BYTES", 64)
        monkeypatch.setattr(layout, "LARGE_COPY", 2)
        monkeypatch.setattr(reading, "LARGE_COPY", 2)
        monkeypatch.setattr(reading, "_CACHE_BYTES", 0)
        monkeypatch.setattr(updating, "CACHED_ELEMENTS", 0)
        monkeypatch.setattr(grouping, "MIN_CHUNK", 1)
