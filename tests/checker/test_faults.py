"""A fault in the plugin is one diagnostic, and the check goes on."""

import pytest

from tests.checker.harness import errors, run_mypy

SABOTAGE = """\
import os
from mypy_plugin import plugin
from mypy_plugin._hooks import annotations, dispatch
from shapely_ad._shapes.registry import RULES, Rule

def fail(*arguments):
    raise KeyError("planted")

def fail_on(target, original):
    return lambda self, name, *more: fail() if target in name else original(self, name, *more)

exec(os.environ["PLANTED_FAULT"])  # Not in this file, whose every change empties mypy's cache.
"""
CONFIG = "[mypy]\nplugins = broken.py\n"
FAULTS = {
    "in a rule": ('RULES["Tensor.relu"] = Rule("relu", lambda x: fail())', 3),
    "in an operator": ('RULES["Tensor.__add__"] = Rule("add", lambda x, other: fail())', 4),
    "in choosing a hook": ('H = dispatch.Hooks; H.for_method = fail_on(".relu", H.for_method)', 3),
    "in an annotation": ('A = annotations.Annotations; A.operator = fail_on("Add", A.operator)', 5),
}
MODEL = """\
import shapely_ad as sa
x = sa.ones((2, 3))
x.relu()
x + x
y: sa.Tensor[sa.F32, sa.Add[1, 2]]
x @ x
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "broken.py").write_text(SABOTAGE)
    return folder


@pytest.mark.parametrize("where", FAULTS)
def test_a_fault_is_reported_on_its_line(where, folder, monkeypatch):
    sabotage, line = FAULTS[where]
    monkeypatch.setenv("PLANTED_FAULT", sabotage)
    (folder / "model.py").write_text(f"{MODEL}# Checked anew, with a fault {where}.\n")
    found = errors(run_mypy(folder, "model.py", config=CONFIG, faulty=True))
    assert [(m.line, m.code) for m in found] == [(line, "shape-internal"), (6, "shape")]
    assert "KeyError: 'planted'" in found[0].text
    assert "Please report this" in found[0].text
