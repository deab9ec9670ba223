"""The kernel tests once more, with every read and write checked against its array's bounds."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shapely_ad._engines.cpu.kernels.arrays import Input, Output
from shapely_ad._engines.cpu.kernels.compiling import kernel
from shapely_ad._engines.cpu.kernels.memory import tail

PLUGIN = f"{__package__}.bounds_checked"
# With the fixture `scale`, these take the paths for large inputs too.
FILES = ["indexing", "layout", "masking", "positions", "searching"]


@kernel
def read_at(items: Input, out: Output, start: int, step: int) -> None:
    out[0] = tail(items, start)[step]


def stray_reads_are_caught():
    """Collected only under the plugin: without it, these would read whatever lies there."""
    items, out = np.arange(3), np.zeros(1, int)
    read_at(items, out, 2, -1)
    assert out[0] == 1
    for start, step in ((2, 1), (1, -2)):
        with pytest.raises(IndexError):
            read_at(items, out, start, step)
    with pytest.raises(IndexError):
        read_at(items, out[:0], 0, 0)


def test_no_kernel_leaves_its_arrays():
    here = Path(__file__)
    files = [here.with_name(f"test_{name}.py") for name in FILES]
    command = [sys.executable, "-m", "pytest", "-qx", "-p", PLUGIN, "-p", "no:cacheprovider"]
    command += ["-o", "python_functions=test_ stray_", f"{here}::stray_reads_are_caught", *files]
    done = subprocess.run(command, cwd=here.parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
