"""What `wrap`, `place` and `to_torch` do with neither PyTorch nor JAX."""

import subprocess
import sys

import numpy as np
import pytest

import shapely_ad as sa


def test_a_missing_engine_says_how_to_install_it():
    code = """
import sys
sys.modules.update(torch=None, jax=None)
import shapely_ad as sa
for ask in (lambda: sa.to_torch(abs), lambda: sa.place(sa.ones(1), "jax")):
    try:
        ask()
    except ImportError as error:
        print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert len(lines) == 2
    for name, line in zip(("torch", "jax"), lines, strict=True):
        assert f"pip install {name}" in line and line.endswith(f'pip install ".[{name}]"')


def test_the_default_engine_is_a_place_too():
    x = sa.tensor([1.0, 2.0])
    (placed,) = sa.place([x], "numpy", "cpu")
    assert (placed.engine, placed.device) == ("numpy", "cpu")
    assert np.shares_memory(placed.unwrap(), x.numpy()) and not placed.unwrap().flags.writeable


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: sa.place(sa.ones(1), "cuda"), ValueError, "A device comes after it"),
        (lambda: sa.place(sa.ones(1), "numpy", "cuda"), ValueError, "only the device"),
        (lambda: sa.place(np.ones(1), "numpy"), TypeError, "not a tensor"),
        (lambda: sa.wrap(np.ones(1)), TypeError, "use sa.tensor"),
        (lambda: sa.grad(lambda x: x.unwrap())(sa.ones(())), sa.TracerError, "unwrap would lose"),
    ],
)
def test_refusals(call, kind, words):
    with pytest.raises(kind, match=words):
        call()
