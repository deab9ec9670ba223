"""Projects as researchers lay them out. Each command must find the same module for an import."""

import os
import re

import pytest
from mypy.options import Options

from shapely_ad._tools.analysis.discovery import find_files, survey
from shapely_ad._tools.analysis.layout import Layout
from tests.tools.support import BAD, GOOD, HEADER, Project, counts, places


def weights(size):
    return f"{HEADER}x = sa.zeros(({size},))\n"


def user(module, size):
    """Its one error shows the size of the tensor that it has imported."""
    return f"from {module} import x\nx.sum(1)  # {size}\n"


LAYOUTS = {
    "experiments": {
        "model.py": weights(1),
        "train.py": user("model", 1),
        "one/model.py": weights(2),
        "one/train.py": user("model", 2),
        "runs/2024-05/model.py": weights(3),
        "runs/2024-05/train.py": user("model", 3),
        "tools/plot.py": user("model", 1),
    },
    "folders as packages": {
        "train.py": user("models.net", 1),
        "utils.py": weights(1),
        "models/utils.py": weights(2),
        "models/models.py": user("models.utils", 2),
        "models/net.py": "from utils import x as x\n",
        "models/vision/head.py": user("..utils", 2),
        "src/data/__init__.py": weights(3),
        "src/fit.py": user("src.data", 3),
    },
    "src and tests": {
        "src/net/__init__.py": weights(1),
        "tests/conftest.py": user("net", 1),
        "tests/helpers.py": weights(2),
        "tests/unit/conftest.py": user("helpers", 2),
        "lib/extra.py": weights(3),
        "scripts/fit.v2.py": user("extra", 3),
    },
    "one module under two names": {
        "exp/model.py": weights(1),
        "exp/run.py": user("model", 1),
        "test_model.py": user("exp.model", 1),
        "exp.py.py": "",
        "my-tool/__init__.py": "",
        "my-tool/go.py": user("exp.model", 1),
    },
}


def lay_out(project, files):
    return [str(project.write(name, text)) for name, text in files.items()]


def sizes(files):
    return {name: found[1] for name, text in files.items() if (found := re.search(r"# (\d)", text))}


def sizes_in(messages):
    return [re.match(r"sum of \((\d),\)", message)[1] for message in messages]


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_check_finds_each_import(project, files):
    lay_out(project, files)
    status, report = project.check()
    found = [(d["path"], *sizes_in([d["message"]])) for d in report["diagnostics"]]
    assert (status, found) == (1, sorted(sizes(files).items()))
    assert (report["summary"]["files"], counts(report)[2]) == (len(files), len(found))


def test_the_other_commands_agree(project, client):
    for layout, name in [
        ("src and tests", "scripts/fit.v2.py"),
        ("folders as packages", "models/models.py"),
    ]:
        lay_out(project, LAYOUTS[layout])
        size = sizes(LAYOUTS[layout])[name]
        [found] = project.check(name)[1]["diagnostics"]
        [shown] = client.diagnostics(client.open(project.folder / name))
        printed = project.run("shapes", name).stdout.partition("error: ")[2]
        assert sizes_in([found["message"], shown["message"], printed]) == [size] * 3


def batches(folder, monkeypatch, files, targets=None):
    (folder / ".git").mkdir()
    monkeypatch.chdir(folder)
    paths = lay_out(Project(folder), files)
    paths = [str(folder / name) for name in targets] if targets else paths
    return [
        (sorted(batch.modules.values()), [os.path.relpath(f) for f in batch.search_path])
        for batch in Layout(Options(), paths, {}).batches(paths)
    ]


@pytest.mark.parametrize(
    ("files", "targets", "expected"),
    [
        ({"a/x.py": "", "b/y.py": "import x"}, None, [(["x", "y"], ["a", ".", "b"])]),
        ({"a/random.py": "", "b/y.py": "import random"}, ["b/y.py"], [(["y"], ["b", "."])]),
        ({"a/numpy.py": "", "b/y.py": "import numpy"}, ["b/y.py"], [(["y"], ["b", "."])]),
        ({"a/x.py": "", "b/x.py": "", "y.py": "import x"}, ["y.py"], [(["y"], ["."])]),
        (
            {"a/x.py": "", "b/x.py": "", "y.py": "import x"},
            ["y.py", "b/x.py"],
            [(["x", "y"], [".", "b"])],
        ),
        ({"a/x.py": "", "a/y.py": "", "b/y.py": "import x"}, ["b/y.py"], [(["y"], ["b", "."])]),
        (
            {"a/x.py": "import z", "b/z.py": "", "y.py": "import x"},
            ["y.py"],
            [(["y"], [".", "a", "b"])],
        ),
        ({"x.py": "", "x/__init__.py": ""}, None, [(["x", "x_py"], ["."])]),
        (
            {"src/n/__init__.py": "import n.x", "src/n/x.py": "", "y.py": "import src.n"},
            ["src/n/x.py"],
            [(["n.x"], ["src", "."])],
        ),
    ],
    ids=[
        *("one run", "standard", "installed", "ambiguous", "named", "alike", "a chain"),
        *("behind a package", "its own name"),
    ],
)
def test_names_and_search_paths(tmp_path, monkeypatch, files, targets, expected):
    assert batches(tmp_path.resolve(), monkeypatch, files, targets) == expected


def test_stray_files_stop_nothing_and_are_named(project):
    project.write("model.py", GOOD)
    project.write("model/settings.py", "")
    project.write("setup.cfg", "[flake8]\nignore = 1\nignore = 2\n")
    project.write("venv/pyvenv.cfg", "")
    project.write("venv/bin/tool.py", BAD)
    (project.folder / "latest.py").symlink_to("absent.py")
    (project.folder / "model" / "up").symlink_to("..")
    result = project.run("check")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "warning: latest.py was not checked: it is a link to nothing",
        "No errors in 2 files, and 1 not fully checked. 2 tensor ops proved, 0 left to run time.",
    ]


def test_a_broken_script_fails_the_run_and_hides_no_other(project):
    project.write("old.py", "print 'hello'\n")
    project.write("model.py", BAD)
    status, report = project.check()
    assert (status, report["complete"]) == (2, False)
    assert places(report) == [("model.py", 3, "shape"), ("old.py", 1, "syntax")]


def test_a_survey_leaves_data_alone_but_a_check_reads_it_all(tmp_path):
    project = Project(tmp_path)
    for number in range(600):
        project.write(f"data/{number}.jpg", "")
    near, far = lay_out(project, {"train.py": "", "data/tools/convert.py": ""})
    assert survey(str(tmp_path), lambda path: False) == [near]
    assert find_files([str(tmp_path)], lambda path: False).files == [far, near]
