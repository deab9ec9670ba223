"""`shapely-ad check` and `shapely-ad shapes`, run as a user or a CI job runs them."""

import os
import subprocess
import sys

import pytest

from tests.tools.support import BAD, COMMAND, GOOD, HEADER, counts, places

MIXED = """\
import shapely_ad as sa

def run(n: int, w: sa.Tensor[sa.F32, int, 4]) -> None:
    x = sa.zeros((2, 3))
    for _ in range(n):
        x = x.exp()
    x @ w
    x.reshape(n, 2)  # type: ignore[shape-unchecked]
    sa.zeros((2, 1)) - sa.zeros((2,))  # type: ignore[shape-broadcast]
"""


def test_help_and_version(project):
    assert subprocess.check_output([*COMMAND, "--version"]).startswith(b"shapely-ad ")
    assert "exit codes" in project.run("check", "--help").stdout
    assert project.run().returncode == project.run("check", "--strict").returncode == 2


def test_text_shows_the_line_and_the_counts(project):
    project.write("model.py", BAD)
    result = project.run("check", "model.py")
    first, *rest = result.stdout.splitlines()
    assert result.returncode == 1
    assert first.startswith("model.py:3:5: error: matmul (@) of (2, 3) and (2, 3)")
    assert rest == [
        "    3 | y = x @ x",
        "      |     ^^^^^",
        "Found 1 error in 1 file. 1 tensor op proved, 0 left to run time, 1 failed.",
    ]


def test_json_counts_characters_whatever_the_encoding(project):
    line = "é = ('😀', x @ x)"
    project.write(
        "a b.py", f"\ufeff{HEADER}x = sa.zeros((2, 3))\n\f\n{line}\n".replace("\n", "\r\n")
    )
    status, report = project.check()
    assert "matmul" in report["diagnostics"][0].pop("message")
    assert status == 1
    assert report == {
        "version": 1,
        "complete": True,
        "diagnostics": [
            {
                "path": "a b.py",
                "line": 4,
                "column": line.index("x @ x") + 1,
                "end_line": 4,
                "end_column": len(line),
                "severity": "error",
                "code": "shape",
                "notes": [],
            }
        ],
        "warnings": [],
        "summary": {"files": 1, "errors": 1, "proved": 1, "unchecked": 0, "failed": 1},
    }


def test_github_annotations_start_at_the_repository(project, monkeypatch):
    project.write("a,b.py", BAD)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.folder.parent))
    result = project.run("check", "--format", "github")
    assert result.returncode == 1
    assert result.stdout.startswith(
        "::error file=mon modèle #1/a%2Cb.py,line=3,endLine=3,col=5,endColumn=9,"
        "title=shapely-ad [shape]::mon modèle #1/a,b.py:3:5: matmul"
    )


LOST = """\
from typing import Any
import shapely_ad as sa

def run(bare: sa.Tensor[Any, *tuple[Any, ...]], x: sa.Tensor[sa.F32, 2], scale: Any) -> None:
    y = bare.relu()
    (y @ x).sum()
    z = x * scale
    z.exp() + 1
    x.exp()
    y.realize(2, dtype=sa.F32).exp()
"""


def test_each_op_counts_once_and_strict_shapes_lists_each_loss_once(project):
    for source, ops, listed in ((MIXED, (5, 2, 0), [7]), (LOST, (3, 6, 0), [5, 7])):
        project.write("model.py", source)
        status, report = project.check()
        assert (status, counts(report)) == (0, ops)
        status, report = project.check("--strict-shapes")
        assert (status, counts(report)) == (1, ops)
        assert places(report) == [("model.py", line, "shape-unchecked") for line in listed]


def test_a_warm_cache_changes_nothing(project):
    project.write("weights.py", GOOD)
    project.write("train.py", "from weights import x\nx.sum(0)\nx.sum(2)\n")
    cold = project.check("train.py")
    assert (counts(cold[1]), places(cold[1])) == ((3, 0, 1), [("train.py", 3, "shape")])
    assert project.check("train.py") == cold
    (project.folder / "weights.py").unlink()
    assert places(project.check("train.py")[1]) == [("train.py", 1, "import-not-found")]


def test_the_cache_follows_a_branch_switch(project):
    project.write("pk/__init__.py", "")
    project.write("use.py", "from pk import layers\nlayers.x.sum(1)\n")
    assert places(project.check("use.py")[1]) == [("use.py", 1, "attr-defined")]
    for shape, found in (("2, 3", []), ("2,   ", [("use.py", 2, "shape")])):
        layers = project.write("pk/layers.py", f"{HEADER}x = sa.zeros(({shape}))\n")
        os.utime(layers, (1000, 1000))  # To mypy, a file of the same size and time is the same.
        assert places(project.check("use.py")[1]) == found


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("mypy.ini", "[mypy]\nfiles = src\n[mypy-net.old]\nignore_errors = True\n"),
        (
            "setup.cfg",
            "[mypy]\npackages = net\nmypy_path = src\n[mypy-net.old]\nignore_errors = True\n",
        ),
        (
            "pyproject.toml",
            '[tool.mypy]\nfiles = ["src"]\nplugins = ["mypy_plugin"]\npretty = true\n'
            '[[tool.mypy.overrides]]\nmodule = "net.old"\nignore_errors = true\n',
        ),
    ],
)
def test_the_projects_configuration_applies(project, name, config):
    project.write(name, config)
    project.write("src/net/__init__.py", "")
    for path in ("src/net/old.py", "src/net/new.py", "scratch.py"):
        project.write(path, BAD)
    status, report = project.check()
    assert (status, places(report)) == (1, [("src/net/new.py", 3, "shape")])
    assert report["warnings"] == ["src/net/old.py was not checked: ignore_errors is set for it"]


def test_a_function_without_annotations_is_checked(project):
    project.write("model.py", HEADER + "def main():\n    sa.zeros((2, 3)).sum(2)\n")
    assert places(project.check()[1]) == [("model.py", 3, "shape")]


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({}, ["absent.py"], "no such file or folder: absent.py"),
        ({"docs/a.txt": ""}, ["docs"], "no .py[i] files"),
        ({}, ["--config-file", "absent.ini"], "cannot find the configuration file"),
        ({"mypy.ini": "[mypy\n"}, [], "mypy.ini"),
        ({"mypy.ini": "[mypy]\nstrictt = True\n"}, [], "strictt"),
        ({"mypy.ini": "[mypy]\nplugins = absent\n"}, [], "absent"),
        ({"mypy.ini": "[mypy]\nenable_error_code = shape-typo\n"}, [], "shape-typo"),
        ({"pyproject.toml": "[tool.mypy\n"}, [], "pyproject.toml"),
        ({"setup.cfg": "[mypy]\nstrict = 1\nstrict = 1\n"}, [], "setup.cfg"),
        ({"mypy.ini": "[mypy]\npackages = absent\n"}, [], "cannot find absent"),
        ({"model.py": "x = (\n"}, [], "model.py:1"),
        ({"model.py": b"x = '\xff'\n"}, [], "model.py"),
        (
            {"mypy.ini": "[mypy]\nno_site_packages = True\nignore_missing_imports = True\n"},
            [],
            "no shape can be checked",
        ),
    ],
)
def test_what_cannot_be_checked_never_passes(project, files, arguments, words):
    for name, content in {"model.py": GOOD, **files}.items():
        project.write(name, content)
    result = project.run("check", *arguments)
    assert result.returncode == 2
    assert words in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def test_shapes_prints_the_source_with_its_shapes(project):
    source = GOOD + "rows, _ = x.shape\ny = x.reshape(6).unsqueeze(0)\nname = 'é'\n"
    project.write("model.py", "\ufeff" + source.replace("\n", "\r\n"))
    result = project.run("shapes", "model.py")
    assert result.returncode == 0
    assert result.stdout.splitlines() == [
        "import shapely_ad as sa",
        "x = sa.zeros((2, 3))           # x: F32[2, 3]",
        "x = x.T                        # x: F32[3, 2]",
        "rows, _ = x.shape              # rows: 3",
        "y = x.reshape(6).unsqueeze(0)  # F32[6] -> y: F32[1, 6]",
        "name = 'é'",
    ]


def test_shapes_fails_on_an_error(project):
    project.write("script", BAD)
    result = project.run("shapes", "script")
    assert result.returncode == 1
    assert "error: matmul" in result.stdout.splitlines()[2]
    project.write("broken.py", "x = (\n")
    for name, words in (("broken.py", "broken.py:1"), ("absent.py", "cannot read absent.py")):
        result = project.run("shapes", name)
        assert (result.returncode, result.stdout) == (2, "")
        assert words in result.stderr


def test_the_server_names_its_missing_extra():
    hide = "import sys; sys.modules['pygls'] = None"
    code = f"{hide}; from shapely_ad._tools.cli import main; exit(main())"
    result = subprocess.run([sys.executable, "-c", code, "lsp"], capture_output=True, text=True)
    assert result.returncode == 2
    assert 'pip install ".[ide]"' in result.stderr
