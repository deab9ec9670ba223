"""Loading the examples, which are scripts and not a package."""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

import shapely_ad as sa

EXAMPLES = Path(__file__).parents[2] / "examples"
TUTORIALS = ("char_model", "digits_cnn", "gpt2", "graph_net", "second_order")
ZOO = ("llama", "bert", "resnet", "vit", "whisper", "diffusion", "lstm", "mixture_of_experts")
ZOO += ("recommender", "kalman", "gaussian_process")
MODELS = TUTORIALS + ZOO
sys.path.append(str(EXAMPLES))  # Some import `pretrained`.


def source_of(name):
    return (EXAMPLES / f"{name}.py").read_text(encoding="utf-8")


def load(name, source=None):
    """A fresh module for an example, or for other source under its name."""
    module = ModuleType(f"example_{name}")
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    exec(compile(source or source_of(name), EXAMPLES / f"{name}.py", "exec"), vars(module))
    return module


def shrink_diffusion(example):
    """Few levels and images, and no jit, whose compiling would take longer than the run."""
    example.LEVELS, example.BATCH, example.COLUMNS = example.Level(5), 3, 2
    example.BETAS = sa.linspace(0.3, 0.6, example.LEVELS)
    example.SIGNAL = (1 - example.BETAS).cumprod(0)
    example.sa = SimpleNamespace(**vars(sa) | {"jit": lambda f: f})


def run_script(script, *arguments, cwd):
    """Run an example as a user does. BLAS threads would only spin beside the other tests."""
    command = [sys.executable, EXAMPLES / script, *map(str, arguments)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": "1"}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")


def refusal(script, *arguments, capsys):
    """What an example says as it refuses these arguments, having printed nothing else."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.syspath_prepend(EXAMPLES)
        patch.setattr(os, "environ", dict(os.environ))
        patch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    output = capsys.readouterr()
    assert stop.value.code in (1, 2) and not output.out
    return output.err
