"""Which modules of shape rules the checker runs, and what it makes of their edits and faults."""

import pytest
from mypy.options import Options

from mypy_plugin._user_rules.listing import read_listing
from mypy_plugin._user_rules.loading import RuleFault, RuleModules

RULES = """\
from shapely_ad.rules import TensorSpec

def grown(x: TensorSpec) -> TensorSpec:
    return TensorSpec(x.dtype, (x.shape[0] + 1,))

def leaving(x: TensorSpec) -> TensorSpec:
    raise SystemExit(3)
"""
MODEL = """\
from typing import Any
import shapely_ad as sa
from . import other, rules

@sa.shape_rule(rules.grown)
def grow(x: Any) -> Any: ...
@sa.shape_rule(rules.leaving)
def leave(x: Any) -> Any: ...
@sa.shape_rule(other.grown)
def unlisted(x: Any) -> Any: ...
@sa.shape_rule(lambda x: x)
def nameless(x: Any) -> Any: ...
"""
USER = """\
import shapely_ad as sa
from net.model import grow, leave
x = grow(sa.ones((2,)))
leave(x)
x + sa.ones((3,))
"""
TRAP = "open('ran', 'w')\n"


def lay_out(project):
    project.write("pyproject.toml", '[tool.shapely-ad]\nrules = ["net.rules"]\n')
    project.write("net/__init__.py", TRAP)
    project.write("net/rules.py", RULES)
    project.write("net/other.py", RULES + TRAP)
    project.write("net/model.py", MODEL + TRAP)
    return project.write("use.py", USER)


def test_check_runs_the_listed_rules_alone_and_sees_an_edit(project):
    def said():
        found = project.check()[1]["diagnostics"]
        return {(d["path"], d["line"], d["code"]): d["message"] for d in found}

    lay_out(project)
    before = said()
    words = {
        ("net/model.py", 9, "shape-rule"): 'not listed. Add rules = ["net.other"]',
        ("net/model.py", 11, "shape-rule"): "only if it is given by name",
        ("use.py", 4, "shape-rule"): "the shape rule leaving raised SystemExit: 3, at rules.py:7",
    }
    assert before.keys() == words.keys()
    assert all(words[place] in message for place, message in before.items()), before
    project.write("net/rules.py", RULES.replace("+ 1", "+ 2"))
    assert said().keys() - before.keys() == {("use.py", 5, "shape")}
    assert not (project.folder / "ran").exists()


def test_the_server_follows_a_saved_rule(project, client):
    uri = client.open(lay_out(project))
    assert client.labels(uri)[0] == "F32[3]"
    project.write("net/rules.py", RULES.replace("+ 1", "+ 20"))
    assert client.labels(uri)[0] == "F32[22]"


def modules(folder, files, config="mypy.ini"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    options = Options()
    options.config_file, options.mypy_path = str(folder / config), [str(folder / "lib")]
    return RuleModules(read_listing(options))


@pytest.mark.parametrize(
    ("config", "text", "path"),
    [
        ("mypy.ini", "[mypy]\n[shapely-ad]\nrules = absent, mine", "mine.py"),
        ("setup.cfg", "[shapely-ad]\nrules =\n  absent\n  mine", "src/mine.py"),
        ("pyproject.toml", '[tool.shapely-ad]\nrules = ["mine"]', "lib/mine/__init__.py"),
    ],
)
def test_each_kind_of_configuration_and_place(tmp_path, config, text, path):
    assert modules(tmp_path, {config: text, path: "def f(): return 7"}).rule("mine.f")() == 7


@pytest.mark.parametrize(
    "statement", ["from .b import g", "from . import b; g = b.g", "import net.b; g = net.b.g"]
)
def test_a_rule_module_may_import_another(tmp_path, statement):
    files = {
        "mypy.ini": "[shapely-ad]\nrules = net.a, net.b",
        "net/__init__.py": "raise SystemExit",
        "net/a.py": f"{statement}\ndef f(): return g().n",
        "net/b.py": "import dataclasses\n@dataclasses.dataclass\nclass g:\n    n: 'int' = 7",
    }
    assert modules(tmp_path, files).rule("net.a.f")() == 7


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "there is no file for mine"),
        ({"mine.py": "def f(:"}, "SyntaxError"),
        ({"mine.py": "\n1 / 0"}, "ZeroDivisionError: division by zero, at mine.py:2"),
        ({"mine.py": "import model", "model.py": ""}, "other listed modules, not model"),
        ({"mine.py": "f = 3"}, "mine.f is not a function"),
        ({"mypy.ini": "[shapely-ad]\nrules = mine.py/x"}, "must be a list of module names"),
        ({"mypy.ini": "", "pyproject.toml": "[tool.shapely-ad"}, "cannot read pyproject.toml"),
    ],
)
def test_a_module_that_cannot_be_run_is_explained(tmp_path, files, words):
    found = modules(tmp_path, {"mypy.ini": "[shapely-ad]\nrules = mine"} | files)
    for _ in range(2):
        with pytest.raises(RuleFault, match=words):
            found.rule("mine.f")
