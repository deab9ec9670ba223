"""Notebooks, in the command line and over the protocol."""

import ast
import json

import pytest

from shapely_ad._tools.analysis.notebooks.cells import Cells, read_cells
from shapely_ad._tools.analysis.notebooks.script import Script
from shapely_ad._tools.analysis.results import SetupError
from tests.tools.client import position
from tests.tools.support import GOOD, HEADER, Project, counts

X = HEADER + "x = sa.zeros((2, 3))"
# Each line that ends in `# E` has one shape error, and no other line has any error.
CELLS = [
    "md:# A title\n\nx @ x",
    "%load_ext autoreload\n!pip install \\\n  numpy\n" + X,
    "pip install numpy",
    "\n\nfiles = !ls\nx?\nfor name in files:\n    !echo {name}\ndisplay(x, _, In[1])\nx @ x  # E",
    "%%time\ny = x.T\ny @ y  # E",
    "%time z = y.T\nw = %time z.T\n%timeit -n 3 -r1 z = w @ w  # E\nz @ w",
    "%%timeit -n 2\nx = x.T\nx.sum(2)  # E",
    "%%capture out\n%%time\nx @ y\nprint(out)",
    "%%bash\nfor i in 1 2; do echo $i; done",
    "import asyncio\nawait asyncio.sleep(0)\nasync with asyncio.Lock():\n    x + y  # E",
    "from __future__ import annotations\nfrom typing import Final, TypeVar",
    "    indented = x.T\n    indented @ indented  # E",
    'N = TypeVar("N", bound=int)\nK: Final = 2\nlosses = []\nv: sa.Tensor[sa.F32, 2, 3] = x\n'
    "def f(a: sa.Tensor[sa.F32, N]) -> sa.Tensor[sa.F32, N]: return a\n"
    "class Net:\n    w = sa.zeros((K,))",
    "raise SystemExit",
    'N = TypeVar("N", bound=int)\nK: Final = 3\nlosses = []\nv: sa.Tensor[sa.F32, 3, 2] = v.T\n'
    "def f(a: sa.Tensor[sa.F32, N, 3]) -> sa.Tensor[sa.F32, 3, N]: return a.T\n"
    'class Net:\n    w = sa.zeros((K,))\n    def same(self) -> "Net": return self',
    "while True:\n    losses.append(1)",
    "f(x) @ x\nx @ Net().same().w\nx @ v\n('é', f(x) @ v)  # E",
    "def late() -> None:\n    x @ y\n    y @ y  # E",
    "x = 'text now'\nfrom math import sqrt as y\nprint(x.upper(), y(2))",
    "%run other.ipynb\nprint(defined_there)",
]


def test_every_kind_of_cell(project):
    project.notebook("notes/a b.ipynb", *CELLS)
    project.write("notes/.ipynb_checkpoints/a b-checkpoint.ipynb", "{")
    project.write("notes/a b.py", GOOD)
    status, report = project.check()
    found = [(d["path"], d["cell"], d["line"], d["code"]) for d in report["diagnostics"]]
    assert found == [
        ("notes/a b.ipynb", cell, number, "shape")
        for cell, text in enumerate(CELLS, 1)
        for number, line in enumerate(text.split("\n"), 1)
        if line.endswith("# E")
    ], report["diagnostics"]
    excerpts = [
        CELLS[d["cell"] - 1].split("\n")[d["line"] - 1][d["column"] - 1 : d["end_column"] - 1]
        for d in report["diagnostics"]
    ]
    assert excerpts == [
        *(
            "x @ x",
            "y @ y",
            "w @ w",
            "x.sum(2)",
            "x + y",
            "indented @ indented",
            "f(x) @ v",
            "y @ y",
        )
    ]
    assert (status, report["warnings"], counts(report)[1:]) == (1, [], (0, len(found)))


def test_each_format_and_shapes(project):
    axis = "class Batch(sa.Axis): ...\n"
    first = f"{HEADER}{axis}x = sa.zeros((Batch(2),))"
    project.notebook("nb.ipynb", "md:Notes", first, f"{axis}x = x + sa.ones((Batch(2),))")
    text = project.run("check", "nb.ipynb").stdout.splitlines()
    assert text[0].startswith(
        "nb.ipynb:cell 3:2:5: error: add (+) of (Batch,) and (Batch (redefined),)"
    )
    assert text[1:3] == ["    2 | x = x + sa.ones((Batch(2),))", f"      |     {'^' * 24}"]
    github = project.run("check", "--format", "github").stdout
    assert github.startswith(
        "::error file=nb.ipynb,title=shapely-ad [shape]::nb.ipynb:cell 3:2:5: "
    )
    project.notebook("nb.ipynb", X, "md:Notes", "%%time\nx = x.T\n")
    assert project.run("shapes", "nb.ipynb").stdout.splitlines() == [
        *("# %% cell 1", "import shapely_ad as sa", "x = sa.zeros((2, 3))  # x: F32[2, 3]", ""),
        *("# %% cell 3", "%%time", "x = x.T               # x: F32[3, 2]"),
    ]


def test_what_is_left_out_never_looks_like_a_pass(project):
    project.notebook("r.ipynb", "x <- 1", kernelspec={"language": "R"})
    project.notebook("nb.ipynb", X, "%%custom\nx @ x", "y = 1\nx = (", "x.sum(2)\nprint(y)")
    project.write("merged.ipynb", "<<<<<<< HEAD\n{}")
    status, report = project.check()
    assert (status, report["complete"]) == (2, False)
    assert [(d["path"], d.get("cell"), d["line"], d["code"]) for d in report["diagnostics"]] == [
        ("merged.ipynb", None, None, None),
        ("nb.ipynb", 3, 2, "syntax"),
        ("nb.ipynb", 4, 1, "shape"),
    ]
    assert report["warnings"] == [
        "nb.ipynb cell 2 was not checked: it is not known whether %%custom takes Python",
        "r.ipynb was not checked: its language is R",
    ]
    assert project.run("check", "r.ipynb").returncode == 2
    assert project.run("shapes", "nb.ipynb").returncode == 2


def test_a_notebook_is_read_however_it_was_saved(tmp_path):
    project = Project(tmp_path)
    saved = project.notebook("a.ipynb", "é = 1\r\nx = 2").read_text()
    old = {"cell_type": "code", "input": "é = 1\nx = 2", "outputs": [], "language": "python"}
    third = {"metadata": {}, "nbformat": 3, "nbformat_minor": 0, "worksheets": [{"cells": [old]}]}
    for text in ("\ufeff" + saved.replace("\n", "\r\n"), json.dumps(third)):
        assert read_cells(str(project.write("b.ipynb", text))).lines == [["é = 1", "x = 2"]]
    assert read_cells(str(project.write("new.ipynb", ""))).lines == []
    for text in ("[]", "{}", '{"nbformat": 4, "cells": 3}', saved[:-9], saved.encode("utf-16")):
        with pytest.raises(SetupError, match="not a valid notebook"):
            read_cells(str(project.write("b.ipynb", text)))


@pytest.mark.parametrize(
    "later",
    [
        "def f(x): return x\nout = f(5)",
        "x = 2\ndef f():\n    x = 7\n    return x\nout = f(), x",
        "x = 2\ndef f():\n    global x\n    x += 1\nf()\nout = x",
        "x = 2\nout = [x * 2 for x in range(x)], x, (lambda x=x: x)(), dict(x=x), f'{x} {x + 1}'",
        "x = 2\nclass C:\n    x = x + 1\n    y = x\n    def f(self): return x\nout = C.y, C().f()",
        "if x > 5:\n    x = 9\nfor _ in range(3):\n    x = x * 2\nout = x",
        "for x in range(4): pass\nout = x",
        "x, f = f(), x\nout = x, f, (x := x + 1), x",
        "from math import pi as x, floor\nimport os.path\nimport math as f\nout = x, f.e",
        "x = 2\ntry:\n    1 / 0\nexcept Exception as x:\n    out = str(x)",
        "x = 2\nmatch [x, 4]:\n    case [x, *f]:\n        out = x, f",
        "from math import *\ndef g(): return sqrt(h())\ndef h(): return 4\nout = g()",
        "x = 2\ndel x\nx = 3\nout = x",
        "class f: ...\nx = f\nout = x is f",
    ],
)
def test_renaming_keeps_the_meaning(later):
    cells = ["x = 1\ndef f(): return 10", later]
    expected, found = {}, {}
    for cell in cells:
        exec(cell, expected)
    text = Script("nb.ipynb", Cells(cells)).text
    exec(ast.unparse(ast.parse(text)), found)
    [name] = (name for name in found if name.startswith("out"))
    assert found[name] == expected["out"], text


def test_cells_in_an_editor(project, client):
    assert client.capabilities["notebookDocumentSync"]["notebookSelector"]
    project.write("lib/weights.py", X)
    path = project.folder / "lib" / "never saved.ipynb"
    first, notes, last = client.open_notebook(
        path, "!ls\nfrom weights import x\ny = x", "md:y @ y", "%time y = y.T\ny @ y"
    )
    assert (client.hints(first), client.hints(notes)) == ([(2, 1, ": F32[2, 3]")], [])
    assert client.hints(last) == [(0, 7, ": F32[3, 2]")]
    assert client.hover(last, 0, 10) == "F32[2, 3]"
    [diagnostic] = client.diagnostics(last)
    assert diagnostic["range"] == {"start": position(1, 0), "end": position(1, 5)}
    assert client.diagnostics(first) == []

    client.change_cell(path, first, ".sum(", (2, 5))
    assert (client.labels(last), client.faults(last)) == (["F32[3, 2]"], [(1, "shape")])
    assert client.diagnostics(first) == []
    client.change_cell(path, first, "0)[None]", (2, 10))
    client.wait_for(lambda message: message.get("method") == "workspace/inlayHint/refresh")
    assert client.labels(last) == ["F32[3, 1]"]

    _, square, broken, _ = client.replace_cells(path, 1, 1, "y = y.T @ y", "\nnever parsed")
    assert (client.labels(square), client.faults(last)) == (["F32[3, 3]"], [])
    [warning] = client.diagnostics(broken)
    assert (warning["severity"], warning["range"]["start"]["line"]) == (2, 1)
    client.replace_cells(path, 1, 2)
    assert (client.diagnostics(broken), client.faults(last)) == ([], [(1, "shape")])
    client.close_notebook(path.as_uri())
    assert client.diagnostics(last) == []
