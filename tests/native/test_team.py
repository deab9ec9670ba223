"""The threads that share native tasks, and the code for other CPUs, in processes of their own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from shapely_ad._engines.cpu.native.target import cpu
from tests.kernels.support import run_python

ROOT = Path(__file__).parents[2]


def test_the_same_bits_alone_from_several_callers_and_after_a_fork():
    script = """
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor
        import shapely_ad as sa

        def f(x, w):
            y = (x @ w).softmax(1) * x.sin()
            return y, y.sum(0), y.sum()

        x, w = (sa.random.normal(sa.random.key(0), (rows, 70)) for rows in (4001, 70))
        jitted = sa.jit(f)

        def bits(_=None):
            return hash(tuple(result.numpy().tobytes() for result in jitted(x, w)))

        sa.set_num_threads(1)
        alone = bits()
        sa.set_num_threads(4)
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(bits, range(100)))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results += pool.map_async(bits, [0]).get(120)
        print(set(results) == {alone})
    """
    assert run_python(script) == "True"


def test_helpers_take_part_and_then_go_to_sleep():
    script = """
        import time
        import shapely_ad as sa
        from shapely_ad._engines.cpu.native import launch
        from shapely_ad._engines.cpu.native.team import State

        def eventually(holds):
            deadline = time.monotonic() + 60
            while not (held := holds()) and time.monotonic() < deadline:
                time.sleep(0.01)
            return held

        sa.set_num_threads(3)
        x, team = sa.ones((800, 800)), launch._team
        print(eventually(lambda: (x @ x).shape and team._state[State.FINISHED] > 0))
        print(eventually(lambda: team._state[State.RETIRED] == team._invited))
    """
    assert run_python(script).split() == ["True", "True"]


def test_a_read_past_the_fence_is_noticed():
    script = "from tests.native.support import *; x = fenced((3,), 'f'); "
    stray = "np.lib.stride_tricks.as_strided(x, (4,))[3]"
    runs = (subprocess.run([sys.executable, "-c", script + x], cwd=ROOT) for x in ("x[2]", stray))
    assert [run.returncode != 0 for run in runs] == [False, True]


@pytest.mark.parametrize("name", ["generic", "haswell"])
def test_narrower_cpus(name):
    """Each has its own tile, and the first leaves float32 products to BLAS."""
    features = "+avx,+avx2,+fma" if name == "haswell" else ""
    if features and (platform.machine() != "x86_64" or not cpu().has("avx2")):
        pytest.skip("this CPU cannot run that code")
    script = """
        from tests.native import test_attention, test_images, test_products
        from shapely_ad import BF16

        for sizes in test_products.SIZES[1::2]:
            test_products.test_matrices_by_rows_and_by_columns(*sizes)
        test_products.test_sixteen_bits_are_summed_in_float32((30, 270, 33), BF16)
        test_images.test_the_other_convolutions()
        test_images.test_the_first_maximum_or_nan_wins()
        test_attention.test_sizes(((2,), 4, 2, 31, 70, 20, 70), True)
        from shapely_ad._engines.cpu.dense.tiles import tile
        print(tile().vectors)
    """
    settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    assert run_python(script, cwd=ROOT, env=os.environ | settings) == "1"
