"""The plugin says the same however mypy is run, and nothing where there are no tensors."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mypy_plugin
from tests.checker.harness import CASES, CONFIG, errors, run_mypy, run_warm

ROOT = Path(mypy_plugin.__file__).parent.parent
WITHOUT_PLUGIN = CONFIG.replace("plugins = mypy_plugin\n", "")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(CASES, tmp_path_factory.mktemp("modes") / "cases")


@pytest.fixture(scope="module")
def cold(folder):
    messages = run_mypy(folder, ".")
    assert len(errors(messages)) > 100
    return set(messages)


def test_dependencies_from_the_cache(folder, cold):
    for name in ("across_modules.py", "calls.py", "ruled_calls.py", "transforms.py"):
        with (folder / name).open("a") as file:
            file.write("# Only this file has changed.\n")
    assert set(run_mypy(folder, ".")) == cold


def test_two_workers(folder, cold):
    assert set(run_mypy(folder, "-n", "2", "--cache-dir", ".parallel", ".")) == cold


def test_the_daemon_before_and_after_an_edit(folder, cold, tmp_path):
    project = shutil.copytree(CASES, tmp_path / "cases")
    try:
        assert set(run_mypy(project, "run", "--", ".", module="mypy.dmypy")) == cold
        models = project / "models.py"
        models.write_text(models.read_text() + "\n\nADDED = 1\n")
        assert set(run_mypy(project, "run", "--", ".", module="mypy.dmypy")) == cold
    finally:
        subprocess.run([sys.executable, "-m", "mypy.dmypy", "kill"], cwd=project, check=False)


REVIEWED = """\
# mypy: enable-error-code="shape-unchecked"
from typing import Any
from shapely_ad import F32, Tensor
from sizes import Rows

def same(x: Tensor[F32, *tuple[Any, ...]]) -> Rows:
    return x

def guarded(x: Rows, y: Tensor[F32, int]) -> Rows:
    assert y.shape == x.shape
    return y
"""


def test_the_daemon_reviews_a_function_that_it_checks_again(tmp_path):
    (tmp_path / "model.py").write_text(REVIEWED)
    try:
        for size in (3, 40):
            alias = f"Rows = sa.Tensor[sa.F32, Literal[{size}]]"
            source = f"from typing import Literal\nimport shapely_ad as sa\n{alias}\n"
            (tmp_path / "sizes.py").write_text(source)
            [found] = run_mypy(tmp_path, "run", "--", ".", module="mypy.dmypy")
            assert (found.line, found.code) == (7, "shape-unchecked")
            assert f"Literal[{size}]" in found.text
    finally:
        subprocess.run([sys.executable, "-m", "mypy.dmypy", "kill"], cwd=tmp_path, check=False)


def test_an_upgrade_is_seen_under_a_warm_cache(tmp_path, monkeypatch):
    site, project = tmp_path / "site", tmp_path / "project"
    for package in ("shapely_ad", "mypy_plugin"):
        shutil.copytree(ROOT / package, site / package)
    project.mkdir()
    (project / "model.py").write_text("import shapely_ad as sa\nsa.ones((2,)).squeeze(0)\n")
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert "can be squeezed" in run_mypy(project, "model.py")[0].text
    # A rule's body is no part of any interface, so mypy by itself would replay the old error.
    (rules,) = (p for p in site.rglob("*.py") if "can be squeezed" in p.read_text())
    rules.write_text(rules.read_text().replace("can be squeezed", "may be squeezed"))
    assert "may be squeezed" in run_mypy(project, "model.py")[0].text


TENSOR_FREE = """\
from dataclasses import dataclass
from typing import Final, Generic, Literal, TypeVar, reveal_type

N = TypeVar("N", bound=int)
SIZE: Final = 4

@dataclass
class Box(Generic[N]):
    size: N

def double(n: N, three: Literal[3]) -> N:
    reveal_type(n * 2)
    reveal_type(2 * n + three)
    reveal_type(SIZE * 3 // 2)
    return n * 2

def pair(a: N, b: N) -> Box[N]:
    return Box(a)

reveal_type(Box(3))
reveal_type(pair(3, 4))
wrong: Box[3]
boxes = [Box(1), Box(2)]
boxes.append(Box("3"))
"""


def test_code_without_tensors_is_left_alone(folder, cold):
    """Even in a build where other modules use the library."""
    project = folder.parent / "plain"
    shutil.copytree(folder / ".mypy_cache", project / ".mypy_cache")
    (project / "plain.py").write_text(TENSOR_FREE)
    (project / "neighbour.py").write_text("import shapely_ad\nimport plain\n")
    with_plugin = run_mypy(project, "plain.py", "neighbour.py")
    assert len(with_plugin) >= 8
    assert with_plugin == run_mypy(project, "plain.py", config=WITHOUT_PLUGIN)


BESIDE_PYDANTIC = """\
import pydantic
import shapely_ad as sa

class Settings(pydantic.BaseModel, frozen=True):
    width: int

Settings(widht=3)
sa.ones((2, 3)) @ sa.ones((2, 3))
"""


@pytest.mark.parametrize("order", ["mypy_plugin, pydantic.mypy", "pydantic.mypy, mypy_plugin"])
def test_beside_pydantic(order, tmp_path):
    (tmp_path / "both.py").write_text(BESIDE_PYDANTIC)
    config = f"[mypy]\nplugins = {order}\n[pydantic-mypy]\ninit_forbid_extra = True\n"
    found = errors(run_mypy(tmp_path, "both.py", config=config))
    assert [(message.line, message.code) for message in found] == [(7, "call-arg"), (8, "shape")]


def test_checked_code_is_never_run(folder, cold):
    project = folder.parent / "unrun"
    shutil.copytree(folder / ".mypy_cache", project / ".mypy_cache")
    source = "import shapely_ad as sa\nopen('ran', 'w')\nsa.ones((2,)).T\n"
    (project / "model.py").write_text(source)
    assert [message.code for message in run_mypy(project, "model.py")] == ["shape"]
    assert not (project / "ran").exists()


def test_an_old_mypy_is_told_to_upgrade():
    with pytest.raises(SystemExit, match=r"needs mypy 2\.0 or later, but this is mypy 1\.19\.1"):
        mypy_plugin.plugin("1.19.1")


def test_the_library_keeps_its_types_when_only_part_of_it_is_stale(tmp_path):
    """An upgrade of NumPy leaves it so. Here a changed option does."""
    program = "from shapely_ad import Tensor\nreveal_type(Tensor.all)\n"
    (tmp_path / "program.py").write_text(program)
    expected = run_warm(tmp_path, "program.py")
    (tmp_path / "program.py").write_text(f"{program}\n")
    changed = f"{CONFIG}[mypy-shapely_ad._tensor.storage]\nwarn_unreachable = True\n"
    assert run_mypy(tmp_path, "program.py", config=changed) == expected
