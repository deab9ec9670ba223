"""What keeps a whole run short, and the same however it was started."""

import gc
import signal

import pytest

# Each of these takes a worker for long. Started last, one would leave the other workers idle.
SLOWEST = (
    "kernels/test_bounds_checked.py",
    "checker/test_modes.py",
    "tools/test_command_line.py",
    "tools/test_server.py",
    "fuzz/test_fuzz.py",
    "examples/test_mutations.py",
    "checker/test_other_checkers.py",
)


def pytest_addoption(parser):
    words = "give XLA every sample in tests/peers/engines, and not a share of them"
    parser.addoption("--every-sample", action="store_true", help=words)


def pytest_configure(config):
    config.addinivalue_line("markers", "one_in(count): the share of its cases that JAX runs")
    # The collector would otherwise walk all the tests, and Numba, again and again.
    gc.set_threshold(50_000, 20, 50)
    # A shell starts a background job with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.partition("::")[0].endswith(SLOWEST))
