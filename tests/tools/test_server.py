"""The language server, driven over its real protocol."""

import pytest

from tests.tools.client import Client, position
from tests.tools.support import BAD, GOOD, HEADER

MODEL = """\
from typing import TypeVar

import shapely_ad as sa
from shapely_ad import F32, Tensor, nn

class Batch(sa.Axis): ...
T = TypeVar("T", bound=int)
D = TypeVar("D", bound=int)

def project(x: Tensor[F32, Batch, T, D], key: sa.random.Key) -> None:
    b, t, d = x.shape
    layer = nn.Linear(d, 3 * d, key=key)
    qkv = layer(x)
    x = qkv.reshape(b * t, 3 * d).T.sum(1)
    name = "no shape"
"""
FUNCTIONS = """\
import shapely_ad as sa

def flip(x: sa.Tensor[sa.F32, 2, 3]) -> sa.Tensor[sa.F32, 3, 2]:
    y = x.T
    return y

class Net:
    def __init__(self) -> None:
        self.w = sa.zeros((2, 3))

    def grow(self) -> None:
        w = self.w

def use(net: Net) -> None:
    z = flip(net.w)
    v = net.v
    z @ z
"""
USER = "from weights import x\ny = x.sum(1)\n"
CRASHING_PLUGIN = """\
import os
from mypy.plugin import Plugin

class Fragile(Plugin):
    def get_function_hook(self, fullname):
        if fullname == "builtins.chr":
            print("not a message of the protocol", flush=True)
            raise RuntimeError("planted")
        if fullname == "builtins.hex":
            os._exit(9)

def plugin(version):
    return Fragile
"""


def test_hints_and_hover(project, client):
    uri = client.open(project.write("model.py", MODEL))
    assert client.hints(uri) == [
        (10, 5, ": Batch"),
        (10, 8, ": T"),
        (10, 11, ": D"),
        (11, 9, ": Linear[D, 3*D]"),
        (12, 7, ": F32[Batch, T, 3*D]"),
        (13, 5, ": F32[3*D]"),
        (13, 33, "F32[Batch*T, 3*D]"),
        (13, 35, "F32[3*D, Batch*T]"),
    ]
    assert len(client.hints(uri, {"start": position(11, 0), "end": position(13, 0)})) == 2
    assert client.hover(uri, 12, 16) == "F32[Batch, T, D]"
    assert client.hover(uri, 13, 22) == "Batch*T"
    assert client.hover(uri, 13, 14) == "F32[Batch*T, 3*D]"
    at = {"textDocument": {"uri": uri}, "position": position(10, 4)}
    markdown = {"kind": "markdown", "value": "```python\nBatch\n```"}
    assert client.request("textDocument/hover", at)["contents"] == markdown
    assert client.hover(uri, 14, 5) is client.hover(uri, 99, 99) is None
    assert client.diagnostics(uri) == []


def test_unsaved_edits_and_text_that_does_not_parse(project, client):
    uri = client.open(project.folder / "never_saved.py", BAD + "z = x.T\nn: int = 'text'\n")
    [diagnostic] = client.diagnostics(uri)
    assert diagnostic["range"] == {"start": position(2, 4), "end": position(2, 9)}
    assert (diagnostic["code"], diagnostic["severity"]) == ("shape", 1)
    assert client.labels(uri) == ["F32[2, 3]", "F32[3, 2]"]
    client.change(uri, "def half(\n", (1, 0))
    assert client.faults(uri) == [(3, "shape")]
    client.change(uri, ".sum(", (4, 7))
    assert {(2, 1, ": F32[2, 3]"), (4, 1, ": F32[3, 2]")} <= set(client.hints(uri))
    client.change(uri, "return", (1, 0), (1, 9))
    client.change(uri, ")", (4, 12))
    assert client.hover(uri, 4, 4) == "F32[2, 3]"
    client.change(uri, "", (1, 0), (2, 0))
    for size in range(4, 9):  # As typing does, with no wait for an answer.
        client.change(uri, f"({size}, {size})", (1, 13), (1, 19))
    assert client.labels(uri) == ["F32[8, 8]", "F32[8, 8]", "F32[]"]
    assert client.diagnostics(uri) == []
    client.change(
        uri, HEADER + "def f(x: sa.Tensor[sa.F32, 2]) -> sa.Tensor[sa.F32, 3]: return x\n"
    )
    assert client.faults(uri) == [(1, "return-value")]
    client.close(uri)
    assert client.diagnostics(uri) == []


@pytest.mark.parametrize(
    ("offered", "codec", "unit"), [([], "utf-16-le", 2), (["utf-8"], "utf-8", 1)]
)
def test_positions_are_in_the_clients_units(project, offered, codec, unit):
    def units(text):
        return len(text.encode(codec)) // unit

    first, start = "\ufeffimport shapely_ad as sa; x", "é = '😀\u2028'; y"
    text = f"{first} = sa.zeros((2, 3))\r\n\f\r\n{start} = x.T; x @ x\r\n"
    with Client(project.folder, capabilities={"general": {"positionEncodings": offered}}) as client:
        uri = client.open(project.write("été 😀.py", text))
        assert client.hints(uri)[:2] == [
            (0, units(first), ": F32[2, 3]"),
            (2, units(start), ": F32[3, 2]"),
        ]
        assert client.hover(uri, 2, units(f"{start} = x.")) == "F32[3, 2]"
        column = units(f"{start} = x.T; ")
        [diagnostic] = client.diagnostics(uri)
        assert diagnostic["range"] == {"start": position(2, column), "end": position(2, column + 5)}
        client.change(uri, "y", (2, column + 4), (2, column + 5))
        assert (client.diagnostics(uri), client.labels(uri)[-1]) == ([], "F32[2, 2]")


def test_each_edit_gives_what_a_fresh_file_would(project, client):
    edits = [
        ("    return y\n", "    y = y.T\n\n    return y\n"),
        ("y = x.T\n", "y = x.T.sum(5)\n"),
        ("class Net", "# A comment.\nclass Net"),
        ("sa.zeros((2, 3))", "sa.zeros((4, 3))"),
        ("        w = self.w\n", "        self.v = self.w.T\n        w = self.w\n"),
        ("self.v = self.w.T", "self.v = self.w"),
        ("-> sa.Tensor[sa.F32, 3, 2]", "-> sa.Tensor[sa.F32, 3, 7]"),
        (".sum(5)", ""),
    ]
    text, seen = FUNCTIONS, []
    uri = client.open(project.write("model.py", text))
    for number, (old, new) in enumerate(edits):
        client.hints(uri)
        assert text.count(old) == 1
        text = text.replace(old, new)
        client.change(uri, text)
        seen.append((number, text, client.hints(uri), client.diagnostics(uri)))
    for number, text, hints, diagnostics in seen:
        client.change(uri, f"{text}forces_a_full_check = {number}\n")
        assert (client.hints(uri), client.diagnostics(uri)) == (hints, diagnostics)


def test_a_function_that_is_not_edited_follows_an_import(project, client):
    project.write("weights.py", HEADER + "x = sa.zeros((2, 3))\n")
    text = "from weights import x\ndef f() -> None:\n    y = x.T\n"
    uri = client.open(project.write("train.py", text))
    assert client.labels(uri) == ["F32[3, 2]"]
    project.write("weights.py", HEADER + "x = sa.zeros((20, 3))\n")
    client.change(uri, text + "# A comment.\n")
    assert client.labels(uri) == ["F32[3, 20]"]


def test_imports_are_followed_on_disk_and_in_buffers(project, client):
    weights = project.write("weights.py", "from base import x as x\n")
    base = project.write("base.py", HEADER + "x = sa.zeros((2, 3))\n")
    uri = client.open(project.write("train.py", USER))
    assert client.labels(uri) == ["F32[2]"]
    project.write("base.py", HEADER + "x = sa.zeros((70, 3))\n")
    client.wait_for(lambda message: message.get("method") == "workspace/inlayHint/refresh")
    assert client.labels(uri) == ["F32[70]"]
    other = client.open(base)
    client.change(other, HEADER + "x = sa.zeros((5,))\n")
    assert client.faults(uri) == [(1, "shape")]
    client.change(other, "(", (1, 0))
    assert client.faults(uri) == [(1, "shape")]
    client.close(other)
    assert (client.faults(uri), client.labels(uri)) == ([], ["F32[70]"])
    weights.unlink()
    assert client.labels(uri) == []
    project.write("weights.py", HEADER + "x = sa.zeros((4, 1))\n")
    assert client.labels(uri) == ["F32[4]"]
    project.write("weights.py", "x = (\n")
    assert "weights.py:1" in client.diagnostics(uri)[0]["message"]
    assert client.labels(uri) == ["F32[4]"]
    client.change(uri, GOOD)
    assert (client.diagnostics(uri), client.labels(uri)) == ([], ["F32[2, 3]", "F32[3, 2]"])


def test_the_nearest_configuration_applies_and_is_followed(project, client):
    (project.folder / "inner").mkdir()
    (project.folder / ".mypy_cache").rename(project.folder / "inner" / ".mypy_cache")
    project.write("inner/pyproject.toml", "[tool.mypy]\nmypy_pathh = 'src'\n")
    project.write("inner/src/weights.py", HEADER + "x = sa.zeros((2, 3))\n")
    project.write("inner/random.py", "raise SystemExit('the checked code was run')\n")
    uri = client.open(project.write("inner/scripts/train.py", USER))
    [diagnostic] = client.diagnostics(uri)
    assert "mypy_pathh" in diagnostic["message"]
    project.write("inner/pyproject.toml", "[tool.mypy]\nmypy_path = 'src'\n")
    assert (client.diagnostics(uri), client.labels(uri)) == ([], ["F32[2]"])


def test_folders_of_scripts_do_not_mix(project, client):
    uris = []
    for size in (4, 5):
        project.write(f"run{size}/weights.py", HEADER + f"x = sa.zeros(({size}, 3))\n")
        uris.append(client.open(project.write(f"run{size}/train.py", USER)))
    assert list(map(client.labels, uris)) == [["F32[4]"], ["F32[5]"]]


def test_a_src_layout_needs_no_configuration(project, client):
    project.write("src/net/__init__.py", "")
    weights = project.write("src/net/weights.py", HEADER + "x = sa.zeros((2, 3))\n")
    uri = client.open(project.write("tests/test_net.py", USER.replace("weights", "net.weights")))
    assert client.labels(uri) == ["F32[2]"]
    client.open(weights, HEADER + "x = sa.zeros((7, 3))\n")
    assert client.labels(uri) == ["F32[7]"]


@pytest.mark.parametrize(
    "statement", ["from pk.layers import x", "from pk import layers; x = layers.x"]
)
def test_an_import_that_goes_and_returns(project, client, statement):
    project.write("pk/__init__.py", "")
    layers = project.write("pk/layers.py", HEADER + "x = sa.zeros((2, 3))\n")
    uri = client.open(project.write("typeshed_tools/train.py", f"{statement}\ny = x.T\n"))
    assert client.labels(uri)[-1] == "F32[3, 2]"
    away = layers.rename(layers.with_suffix(".txt"))
    [warning] = client.diagnostics(uri)
    assert (warning["severity"], client.labels(uri)) == (2, [])
    assert "pk.layers" in warning["message"]
    away.rename(layers)
    client.change(uri, "z = y.T\n", (2, 0))
    assert (client.diagnostics(uri), client.labels(uri)[-1]) == ([], "F32[2, 3]")


def test_all_errors_a_plain_text_client_and_a_clean_exit(project):
    plain = {"textDocument": {"hover": {"contentFormat": ["plaintext"]}}}
    with Client(project.folder, "--all-errors", "--stdio", capabilities=plain) as client:
        uri = client.open("untitled:Untitled-1", BAD + "n: int = 'text'\n")
        assert client.faults(uri) == [(2, "shape"), (3, "assignment")]
        at = {"textDocument": {"uri": uri}, "position": position(1, 0)}
        hover = client.request("textDocument/hover", at)["contents"]
        assert hover == {"kind": "plaintext", "value": "F32[2, 3]"}
        client.change(uri, ")\n", (4, 0))
        assert client.faults(uri)[-1] == (4, "syntax")
        assert client.hints(client.open("git:/model.py", GOOD)) == []
        client.request("shutdown")
        client.notify("exit")
        assert client.process.wait() == 0


def test_a_crash_is_reported_and_survived(project, client):
    project.write("fragile.py", CRASHING_PLUGIN)
    project.write("mypy.ini", "[mypy]\nplugins = fragile.py\n")
    uri = client.open(project.write("model.py", GOOD))
    for call, words in (("chr(1)", "RuntimeError: planted"), ("hex(1)", "code 9")):
        assert client.faults(uri) == []
        client.change(uri, f"{GOOD}{call}\n")
        assert words in client.diagnostics(uri)[0]["message"]
        assert words in client.sent("window/showMessage")[-1]["message"]
        assert client.labels(uri) == ["F32[2, 3]", "F32[3, 2]"]
        client.change(uri, GOOD)
    client.change(uri, BAD)
    assert client.faults(uri) == [(2, "shape")]
