"""Kernels between matrix products, which run on OpenBLAS's threads if it has any."""

import os

import numpy as np
import pytest

from shapely_ad._engines.cpu.fusion import blas_threads
from tests.kernels.support import run_python

SCRIPT = """
    import multiprocessing
    from concurrent.futures import ThreadPoolExecutor
    import numpy as np
    import shapely_ad as sa

    def f(x, w):
        y = (x @ w).softmax(1) * x
        return y, y.sum(0), y.sum()

    x, w = (sa.random.normal(sa.random.key(0), (rows, 70)) for rows in (4001, 70))
    jitted = sa.jit(f)

    def bits(_=None):
        return [result.numpy().tobytes() for result in jitted(x, w)]

    sa.set_num_threads(1)
    alone = bits()
    sa.set_num_threads(4)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(bits, range(4)))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results += pool.map_async(bits, [0]).get(120)
    pairs = zip(jitted(x, w), f(x, w))
    print(results == [alone] * 5, all(np.allclose(a, b, atol=1e-3) for a, b in pairs))
"""
HIDDEN = """
    import ctypes
    ctypes.PyDLL.gotoblas_pthread = property()  # Reading it raises AttributeError.
    from shapely_ad._engines.cpu.fusion import blas_threads
    assert blas_threads.team() is None
"""


@pytest.mark.parametrize("start", ["", HIDDEN], ids=["as installed", "with the symbol hidden"])
def test_the_same_bits_alone_from_several_threads_and_after_a_fork(start):
    assert run_python(start + SCRIPT, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}) == "True True"


def test_the_threads_of_numpys_own_wheels_are_found_unless_it_hides_them():
    blas = np.show_config("dicts")["Build Dependencies"]["blas"]
    if blas["name"] != "scipy-openblas" or os.uname().sysname != "Linux":
        pytest.skip("NumPy has another BLAS")
    team = blas_threads.team()
    assert team.size() >= 1 if team else np.lib.NumpyVersion(np.__version__) >= "2.5.0"
