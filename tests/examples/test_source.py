"""What the examples' source may not use."""

import ast
import re

import pytest

from tests.examples.mutations import called
from tests.examples.support import MODELS, source_of

# Where data enters, or decides a size.
LOADERS = {
    **{name: {"load_data"} for name in ("digits_cnn", "second_order", "diffusion")},
    "graph_net": {"load_club"},
    "llama": {"teach"},
    "bert": {"padded"},
    "resnet": {"read_images"},
    "vit": {"classify"},
    "whisper": {"log_mel"},
    "mixture_of_experts": {"Mixture", "run"},
    "recommender": {"generate"},
}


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


@pytest.mark.parametrize("name", [*MODELS, "demo", "pretrained", "placement"])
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
