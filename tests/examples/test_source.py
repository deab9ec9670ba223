"""What the examples' source may not use, and what other checkers make of it."""

import ast
import json
import re
import subprocess
import sys

import pytest

from tests.checker.harness import run_mypy
from tests.examples.mutations import called
from tests.examples.support import EXAMPLES, MODELS, source_of

LOADERS = {"digits_cnn": {"load_data"}, "graph_net": {"load_club"}, "second_order": {"load_data"}}


def escape_hatches(source):
    found = re.findall(r"#\s*(?:type|mypy|pyright):.*", source)
    tree = ast.parse(source)
    subscripted = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Subscript)}
    for node in ast.walk(tree):
        name = getattr(node, "id", None) or getattr(node, "attr", None)
        bare = name == "Tensor" and id(node) not in subscripted
        if bare or name in {"Any", "cast", "no_type_check", "TYPE_CHECKING"}:
            found.append(name)
    return found


def test_escape_hatches_are_recognised():
    source = "def f(x: sa.Tensor, y: Tensor[F32]) -> Any: return cast(int, x)  # type: ignore"
    assert sorted(escape_hatches(source)) == ["# type: ignore", "Any", "Tensor", "cast"]


@pytest.mark.parametrize("name", [*MODELS, "demo"])
def test_no_escape_hatches(name):
    assert escape_hatches(source_of(name)) == []


@pytest.mark.parametrize("name", MODELS)
def test_realize_is_used_only_where_data_enters(name):
    users = {
        getattr(statement, "name", "the module")
        for statement in ast.parse(source_of(name)).body
        if any(called(node) == "realize" for node in ast.walk(statement))
    }
    assert users == LOADERS.get(name, set())


def test_the_character_model_passes_mypy_without_the_plugin(tmp_path):
    assert run_mypy(tmp_path, EXAMPLES / "char_model.py", config="[mypy]\nstrict = True\n") == []


def test_the_character_model_passes_pyright(tmp_path):
    (tmp_path / "char_model.py").write_text(source_of("char_model"), encoding="utf-8")
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable, "."]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    report = json.loads(result.stdout)
    assert report["generalDiagnostics"] == [] and report["summary"]["filesAnalyzed"] == 1
