"""What is public is listed and documented, and stays: programs depend on it."""

import inspect
import re
from pathlib import Path

import pytest

import shapely_ad as sa

SNAPSHOT = Path(__file__).with_name("public_names.txt")
MODULES = [sa, sa.nn.init, *(x for x in map(vars(sa).get, sa.__all__) if inspect.ismodule(x))]


def is_ours(value):
    return getattr(value, "__module__", "").startswith("shapely_ad")


def public_members():
    """Each public function, class, method and property, by its dotted name."""
    for module in MODULES:
        for name in module.__all__:
            value = getattr(module, name)
            if not (inspect.isfunction(value) or inspect.isclass(value)):
                continue
            yield f"{module.__name__}.{name}", value
            for base in filter(is_ours, getattr(value, "__mro__", ())):
                for key, member in vars(base).items():
                    is_code = inspect.isroutine(member) or isinstance(member, property)
                    if is_code and not key.startswith("_"):
                        yield f"{module.__name__}.{name}.{key}", getattr(value, key)


def snapshot():
    def parameters(value):
        if isinstance(value, property) or (inspect.isclass(value) and not is_ours(value.__init__)):
            return ""
        signature = inspect.signature(value.__init__ if inspect.isclass(value) else value)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        text = str(inspect.Signature(bare)).replace("shapely_ad._shapes.dtypes.", "")
        return re.sub(r"<function (\w+) at \w+>", r"\1", text)

    return "".join(sorted({f"{name}{parameters(value)}\n" for name, value in public_members()}))


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_only_listed_names_are_ours_and_public(module):
    defined = {
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }
    assert defined <= set(module.__all__) <= set(vars(module))


def test_everything_public_has_a_docstring():
    assert [name for name, value in public_members() if not inspect.getdoc(value)] == []


def test_names_and_parameters_match_the_snapshot():
    advice = "Nothing may go or be renamed. To record an addition, run: make snapshots"
    assert snapshot() == SNAPSHOT.read_text(), advice
