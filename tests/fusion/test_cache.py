"""The disk cache of generated kernels, tried in new processes on a copy of the package."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import shapely_ad as sa
from tests.kernels.support import run_python

SCRIPT = """
    import shapely_ad as sa
    print(sa.jit(lambda x: -(x * 2 + 1))(sa.ones((50_000,)))[0].item())
"""


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("*.nb[ic]", "*.seal", "*.kernel")
    return shutil.copytree(Path(sa.__file__).parent, tmp_path / "shapely_ad", ignore=ignore)


def run_beside(package, script=SCRIPT, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return run_python(script, cwd=package.parent, env=inherited | variables)


def kernels(package):
    return list(package.parent.rglob("*.kernel"))


def test_the_cache_is_shared_by_processes_and_sizes_but_never_stale(package):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run_beside, [package] * 3)) == ["-3.0"] * 3
    other_numbers = SCRIPT.replace("50_000", "50_001").replace("2 + 1", "4 + 3")
    written = {file: file.stat().st_mtime_ns for file in kernels(package)}
    assert run_beside(package, other_numbers) == "-7.0"
    assert {file: file.stat().st_mtime_ns for file in kernels(package)} == written

    for number, file in enumerate(kernels(package)):
        code = file.read_bytes()
        file.write_bytes(code[:-9] if number % 2 else code[:200] + bytes(64) + code[264:])
    assert run_beside(package) == "-3.0"

    source = package / "_engines" / "cpu" / "native" / "functions.py"
    source.write_text(source.read_text().replace("operator.neg", "absolute"))
    assert run_beside(package) == "3.0"


def test_no_writable_cache_folder(package):
    # A file in place of each folder stops even root, which permissions do not.
    blocker = package / "_engines" / "cpu" / "native" / "__pycache__"
    shutil.rmtree(blocker, ignore_errors=True)
    blocker.touch()
    assert run_beside(package, **dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocker))) == "-3.0"
    assert not kernels(package)


def test_the_oldest_kernels_make_room(package):
    script = """
        import shapely_ad as sa
        from shapely_ad._engines.cpu.native import cache
        cache.MAX_FILES = 3
        for name in ("exp", "log", "tanh", "sqrt"):
            sa.jit(lambda x: getattr(x + 1, name)())(sa.ones((50_000,)))
    """
    run_beside(package, script)
    assert 0 < len(kernels(package)) <= 3


def test_without_the_compiler(package):
    script = SCRIPT + "    x = sa.ones((1, 99, 99, 4)); sa.nn.attention(x, x, x).gelu() @ x.mT"
    assert run_beside(package, script, NUMBA_DISABLE_JIT="1") == "-3.0"
    assert not kernels(package)


def test_the_chosen_cache_folder(package):
    run_beside(package, NUMBA_CACHE_DIR=str(package.parent / "chosen"))
    assert {file.parent.parent.name for file in kernels(package)} == {"chosen"}


def test_threads_that_compile_at_once_and_a_fork_after_them(package):
    script = """
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor
        import shapely_ad as sa

        sa.set_num_threads(3)
        double = sa.jit(lambda x: (x + x).sum())

        def total(n):
            return int(double(sa.full((1_000_000,), float(n))).item())

        def new_kernel(n):
            return total(n) + int(sa.jit(lambda x: (x * x).max())(sa.ones((1_000_000,))).item())

        with ThreadPoolExecutor(8) as pool:
            print(list(pool.map(total, range(8))) == [2_000_000 * n for n in range(8)])
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map_async(new_kernel, [1, 2]).get(120))
    """
    assert run_beside(package, script).splitlines() == ["True", "[2000001, 4000001]"]
