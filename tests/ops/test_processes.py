"""Whole ops, with their transforms, in threads, in forked children and in a read-only install."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import shapely_ad as sa
from tests.kernels.support import run_python


def test_eight_threads_inside_transforms_at_once():
    index, barrier = sa.arange(300_000) % 3, Barrier(8, timeout=120)
    shared = sa.jit(sa.grad(lambda x: (x[index] * x[index]).sum()))

    def meeting(x):
        barrier.wait()  # Each thread is now inside its own grad and vmap.
        return (x[index] * x[index]).sum()

    def work(number):
        x = sa.full(3, number, sa.F64)
        return sa.vmap(sa.grad(meeting))(x[None])[0].tolist(), shared(x).tolist()

    with ThreadPoolExecutor(8) as pool:
        for number, gradients in enumerate(pool.map(work, range(8))):
            assert gradients == ([200_000 * number] * 3,) * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_pool_after_large_kernels():
    script = """
        import multiprocessing, warnings
        import shapely_ad as sa

        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        sa.set_num_threads(3)
        index = sa.arange(1_500_000) % 3
        gradient = sa.grad(lambda x: (x[index] * x[index]).sum())
        jitted = sa.jit(gradient)

        def work(number):
            x = sa.full(3, number, sa.F64)
            return sa.stack([gradient(x), jitted(x)])

        work(5)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*(set(y.flatten().tolist()) for y in pool.map(work, [1, 2])))
    """
    assert run_python(script) == "{1000000.0} {2000000.0}"


def test_a_read_only_install(tmp_path):
    source = Path(sa.__file__).parent
    package = tmp_path / source.name
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in place of each folder stops even root, which permissions do not.
    for init in package.rglob("__init__.py"):
        init.with_name("__pycache__").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(package / "__pycache__"))
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    before = set(tmp_path.rglob("*"))
    script = """
        import shapely_ad as sa
        x = sa.ones(1_000_000)
        print(sa.__file__, x[sa.tensor([5])].item(), sa.jit(lambda x: (x * 2 + 1).sum())(x).item())
    """
    printed = run_python(script, cwd=tmp_path, env=inherited | homes)
    assert printed == f"{package / '__init__.py'} 1.0 3000000.0"
    assert set(tmp_path.rglob("*")) == before
