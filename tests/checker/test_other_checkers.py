"""Pyright, and mypy without the plugin, show less, and raise only the false alarms that we list."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checker.bugs import BUGS, HEADER
from tests.checker.harness import errors, run_mypy, run_warm
from tests.checker.test_samples import sample_functions
from tests.project.test_docs import ROOT, program
from tests.sparse.test_ops import returned_samples

CHAR_MODEL = ROOT / "examples" / "char_model.py"
# What these checkers do still catch, one to a line after the header.
MISTAKES = """\
def swapped(x: Tensor[F32, B, D]) -> Tensor[F32, D, B]: return x.relu()
def rank(x: Tensor[F32, B, D]) -> Tensor[F32, B]: return x.exp()
def dtype(x: Tensor[F64, B]) -> Tensor[F32, B]: return x.tanh()
def argument(x: Tensor[F32, B]) -> object: return swapped(x)
def habit(x: Tensor[F32, B]) -> object: return x.sum(dim=0)
"""
ADVICE = (ROOT / "docs" / "types.md").read_text(encoding="utf-8").partition("## Other checkers")[2]
# For each row of the docs' table: code that gets its false error, and the spelling that passes.
PRELUDE = """\
from typing import Generic, Literal, TypeVar, assert_type
from shapely_ad import F32, Tensor
B = TypeVar("B", bound=int)
D = TypeVar("D", bound=int)
class Net(Generic[D]):
    def __init__(self, width: D) -> None: self.width = width
def swap(x: Tensor[F32, B, D]) -> Tensor[F32, D, B]: return x.T
def any_int(x: Tensor[F32, int]) -> None: ...
def any_dim(x: Tensor[F32, D]) -> None: ...
def wide(net: Net[Literal[16]]) -> None: ...
"""
SPELLINGS = [
    ("(x: Tensor[F32, 3]) -> None: ...", "(x: Tensor[F32, Literal[3]]) -> None: ..."),
    (
        "(x: Tensor[F32, B, D]) -> None: assert_type(x.sum(0), Tensor[F32, D])",
        "(x: Tensor[F32, B, D]) -> None: y: Tensor[F32, D] = x.sum(0)",
    ),
    (
        "(x: Tensor[F32, B, D]) -> None: x = swap(x)",
        "(x: Tensor[F32, B, D]) -> None: y = swap(x)",
    ),
    ("(x: Tensor[F32, B]) -> None: any_int(x)", "(x: Tensor[F32, B]) -> None: any_dim(x)"),
    ("() -> None: net = Net(16); wide(net)", "() -> None: net = Net[Literal[16]](16); wide(net)"),
]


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


def pyrights_findings(folder):
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    result = subprocess.run([*command, "."], cwd=folder, capture_output=True, text=True)
    return json.loads(result.stdout)["generalDiagnostics"]


def place(found):
    return Path(found["file"]).name, found["range"]["start"]["line"] + 1


def pyright(folder):
    return {
        place(found): found["message"]
        for found in pyrights_findings(folder)
        if found["severity"] == "error" or place(found)[0] == CHAR_MODEL.name
    }


@pytest.fixture(autouse=True)
def without_looking_for_a_newer_pyright(monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")


@pytest.mark.parametrize("check", [mypy_alone, pyright])
def test_only_real_mistakes_are_reported(check, folder):
    found = check(folder)
    assert {where: text for where, text in found.items() if where[0] != "mistakes.py"} == {}
    assert len(found) == MISTAKES.count("\n")


def write_spellings(folder):
    for name, column in (("false.py", 0), ("quiet.py", 1)):
        lines = (f"def case_{at}{pair[column]}\n" for at, pair in enumerate(SPELLINGS))
        (folder / name).write_text(PRELUDE + "".join(lines))


def test_each_false_error_has_its_rule_and_a_spelling_that_passes(tmp_path):
    write_spellings(tmp_path)
    rules = re.findall(r"^\|.*?\| `(report\w+)`", ADVICE, re.M)
    assert [(*place(found), found["rule"]) for found in pyrights_findings(tmp_path)] == [
        ("false.py", line, rule) for line, rule in enumerate(rules, PRELUDE.count("\n") + 1)
    ]
    assert errors(run_warm(tmp_path, ".")) == []


def test_the_advised_settings_keep_pyright_quiet(tmp_path):
    lines = (line for line in program(ROOT / "docs" / "tutorial.md") if "# error:" not in line)
    (tmp_path / "spiral.py").write_text("\n".join(lines), encoding="utf-8")
    (tmp_path / "pyproject.toml").write_text(re.search(r"```toml\n(.*?)```", ADVICE, re.S)[1])
    assert pyrights_findings(tmp_path) == []
    write_spellings(tmp_path)
    mode = re.search(r"`(typeCheckingMode.*?)`", ADVICE)[1]
    (tmp_path / "pyproject.toml").write_text(f"[tool.pyright]\n{mode}\n")
    assert pyrights_findings(tmp_path) == []
