"""What the examples' source may not use."""

import ast
import re

import pytest

from tests.examples.mutations import called
from tests.examples.support import GENERATORS, LIKELIHOODS, MODELS, source_of

LOADERS = {"digits_cnn": {"load_data"}, "graph_net": {"load_club"}, "second_order": {"load_data"}}
# Here the data also decides a size.
LOADERS |= {"mixture_of_experts": {"Mixture", "run"}, "recommender": {"generate"}}
LOADERS["diffusion"] = {"load_data"}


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


@pytest.mark.parametrize("name", [*MODELS, *GENERATORS, *LIKELIHOODS, "demo"])
def test_no_escape_hatches(name):
    assert escape_hatches(source_of(name)) == []


@pytest.mark.parametrize("name", MODELS + GENERATORS + LIKELIHOODS)
def test_realize_is_used_only_where_data_enters(name):
    users = {
        getattr(statement, "name", "the module")
        for statement in ast.parse(source_of(name)).body
        if any(called(node) == "realize" for node in ast.walk(statement))
    }
    assert users == LOADERS.get(name, set())
