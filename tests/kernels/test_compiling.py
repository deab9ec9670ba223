"""The disk cache, tried on a copy of the layer as a package of its own."""

import os
import shutil
from pathlib import Path

import pytest

from shapely_ad._engines.cpu import kernels

from .support import run_python, zero_some_code

CHECK = """
    import numpy as np
    import layer
    try:
        layer.check_range(np.array([0, 5]), 3)
    except IndexError as error:
        print(error.value)
"""


@pytest.fixture
def layer(tmp_path):
    source = Path(kernels.__file__).parent
    return shutil.copytree(source, tmp_path / "layer", ignore=shutil.ignore_patterns("__pycache__"))


def run_beside(layer, script, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return run_python(script, cwd=layer.parent, env=inherited | variables)


def test_importing_does_not_import_numba(layer):
    assert run_beside(layer, "import sys, layer; print('numba' in sys.modules)") == "False"


def test_the_cache_is_used_but_never_stale(layer):
    assert run_beside(layer, CHECK) == "5"
    assert "data loaded" in run_beside(layer, CHECK, NUMBA_DEBUG_CACHE="1")

    # The kernel is in another file, which does not change.
    callee = layer / "numba_backend.py"
    text = callee.read_text()
    callee.write_text(text.replace("gep(items, [start])", "gep(items, [start.type(1)])"))
    assert callee.read_text() != text
    shifted = CHECK.replace("np.array([0, 5])", "np.array([0, 5, 0])[:2]")
    assert run_beside(layer, shifted) == "0"


def test_damaged_machine_code_is_rebuilt_once(layer):
    run_beside(layer, CHECK)
    zero_some_code(*layer.rglob("*.nbc"))
    assert run_beside(layer, CHECK) == "5"
    assert "data loaded" in run_beside(layer, CHECK, NUMBA_DEBUG_CACHE="1")


def test_no_writable_cache_folder(layer):
    # A file in place of each folder stops even root, which permissions do not.
    blocker = layer / "__pycache__"
    blocker.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocker))
    assert run_beside(layer, CHECK, **homes) == "5"
    assert not list(layer.parent.rglob("*.nbi"))
