"""The engines and devices that the tests run on. Those for CUDA are skipped without it."""

import contextlib
import os
import zlib

import pytest

from .support import TARGETS, Target

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
with contextlib.suppress(ImportError):
    import jax

    jax.config.update("jax_num_cpu_devices", 2)
    # Each of thousands of tiny programs runs once.
    jax.config.update("jax_disable_most_optimizations", True)


def pytest_collection_modifyitems(config, items):
    """XLA takes ten minutes over all cases. Where a test says so, it gets a fixed share of them."""

    def is_spared(item):
        mark = item.get_closest_marker("one_in")
        return mark and "jax" in item.name and zlib.crc32(item.name.encode()) % mark.args[0]

    if not config.getoption("--every-sample"):
        config.hook.pytest_deselected(items=list(filter(is_spared, items)))
        items[:] = [item for item in items if not is_spared(item)]


@contextlib.contextmanager
def running_on(target, has_64_bits=True):
    if target.engine != "numpy":
        library = pytest.importorskip(target.engine)
    if target.engine == "torch":
        if target.device == "cuda" and not library.cuda.is_available():
            pytest.skip("PyTorch finds no CUDA device")
        library.backends.cudnn.allow_tf32 = False
    if target.engine != "jax":
        yield target
        return
    if target.device == "cuda" and library.default_backend() != "gpu":
        pytest.skip("JAX finds no CUDA device")
    library.config.update("jax_enable_x64", has_64_bits)
    try:
        with library.default_matmul_precision("highest"):
            yield target
    finally:
        library.config.update("jax_enable_x64", False)


@pytest.fixture(params=TARGETS, ids=str)
def target(request):
    """PyTorch, and JAX in its 64-bit mode."""
    with running_on(request.param) as running:
        yield running


@pytest.fixture(params=[Target("numpy", "cpu"), *TARGETS], ids=str)
def default_target(request):
    """All three engines, as they are with no setting changed."""
    with running_on(request.param, has_64_bits=False) as running:
        yield running


@pytest.fixture(params=[t for t in TARGETS if t.engine == "torch"], ids=str)
def on_torch(request):
    with running_on(request.param) as running:
        yield running


@pytest.fixture(params=[t for t in TARGETS if t.engine == "jax"], ids=str)
def on_jax(request):
    """Without the 64-bit mode."""
    with running_on(request.param, has_64_bits=False) as running:
        yield running
