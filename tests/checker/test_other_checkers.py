"""Pyright, and mypy without the plugin, show less and raise no false alarm."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checker.bugs import BUGS, HEADER
from tests.checker.harness import errors, run_mypy
from tests.checker.test_samples import sample_functions
from tests.sparse.test_ops import returned_samples

CHAR_MODEL = Path(__file__).parents[2] / "examples" / "char_model.py"
# What these checkers do still catch, one to a line after the header.
MISTAKES = """\
def swapped(x: Tensor[F32, B, D]) -> Tensor[F32, D, B]: return x.relu()
def rank(x: Tensor[F32, B, D]) -> Tensor[F32, B]: return x.exp()
def dtype(x: Tensor[F64, B]) -> Tensor[F32, B]: return x.tanh()
def argument(x: Tensor[F32, B]) -> object: return swapped(x)
def habit(x: Tensor[F32, B]) -> object: return x.sum(dim=0)
"""


def with_literals(source):
    """Plain ints in annotations need the plugin."""
    lines = (line.partition(": return ") for line in source.splitlines(keepends=True))
    return "".join(
        re.sub(r"(?<=[\[ ])\d+(?=[,\]])", r"Literal[\g<0>]", head) + colon + body
        for head, colon, body in lines
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("others")
    fixes = (bug.function(f"case_{number}", bug.right) for number, bug in enumerate(BUGS))
    (folder / "fixes.py").write_text(HEADER + with_literals("".join(fixes)))
    samples = with_literals("".join(sample_functions("object", "return {}")))
    (folder / "samples.py").write_text(HEADER + "from shapely_ad import I32\n" + samples)
    (folder / "sparse_samples.py").write_text(returned_samples())
    (folder / "mistakes.py").write_text(HEADER + MISTAKES)
    shutil.copy(CHAR_MODEL, folder)
    return folder


def mypy_alone(folder):
    found = errors(run_mypy(folder, ".", config="[mypy]\nstrict = True\n"))
    return {(Path(message.file).name, message.line): message.text for message in found}


def pyright(folder):
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    result = subprocess.run([*command, "."], cwd=folder, capture_output=True, text=True)
    return {
        (Path(found["file"]).name, found["range"]["start"]["line"] + 1): found["message"]
        for found in json.loads(result.stdout)["generalDiagnostics"]
        if found["severity"] == "error" or Path(found["file"]).name == CHAR_MODEL.name
    }


@pytest.mark.parametrize("check", [mypy_alone, pyright])
def test_only_real_mistakes_are_reported(check, folder, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # Or it looks for a newer release.
    found = check(folder)
    assert {where: text for where, text in found.items() if where[0] != "mistakes.py"} == {}
    assert len(found) == MISTAKES.count("\n")
