"""Quick fixes, applied as an editor applies them."""

import pytest

import shapely_ad as sa
from tests.tools.support import HEADER

PRELUDE = f"""{HEADER}\
from typing import TypeVar
from shapely_ad import Tensor
class Batch(sa.Axis): ...
T = TypeVar("T", bound=int)
D = TypeVar("D", bound=int)
def rows(x: Tensor[sa.F32, Batch, 3]) -> None: ...
def f(
    v: Tensor[sa.F32, Batch, T, D], w: Tensor[sa.F32, Batch, T, T], n: Tensor[sa.F32, int, 3],
    u: Tensor[sa.F32, Batch, T, int], d: Tensor[sa.F64, D],
) -> Tensor[sa.F32, Batch, T, D]:
"""
# A body whose last line has the error, and that body after each fix.
CASES = [
    ("return v @ w", ["return w @ v"]),
    ("return (v + 1) @ w.exp()", ["return w.exp() @ (v + 1)"]),
    ("'é😀'; v @ (v * 2)", ["'é😀'; v @ (v * 2).mT", "'é😀'; v.mT @ (v * 2)"]),
    (
        "return v - v.mean(-1)",
        ["return v - v.mean(-1, keepdims=True)", "return v - v.mean(-1).unsqueeze(2)"],
    ),
    (
        "s = v.var(axis=2,); r = (s + 1).sqrt()\n    v / r",
        [
            "s = v.var(axis=2, keepdims=True,); r = (s + 1).sqrt()\n    v / r",
            "s = v.var(axis=2,); r = (s + 1).sqrt()\n    v / r.unsqueeze(2)",
        ],
    ),
    ("return v * d", ["return v * d.astype(sa.F32)"]),
    ("return u", ["return u.realize(Batch, v.shape[1], v.shape[2])"]),
    (
        "_, t, k = v.shape\n    return -u",
        ["_, t, k = v.shape\n    return (-u).realize(Batch, t, k)"],
    ),
    ("rows(n)", ["rows(n.realize(Batch, 3))"]),
    ("n.sum(Batch)", ["n.realize(Batch, 3).sum(Batch)"]),
    ("return w", []),
    ("v.sum(7)", []),
]


def applied(text, edits):
    lines = [line.encode("utf-16-le") for line in text.split("\n")]
    for edit in reversed(edits):
        start, end = edit["range"]["start"], edit["range"]["end"]
        line = lines[start["line"]]
        new = edit["newText"].encode("utf-16-le")
        lines[start["line"]] = line[: 2 * start["character"]] + new + line[2 * end["character"] :]
    return "\n".join(line.decode("utf-16-le") for line in lines)


def test_the_advice_that_works_is_offered(project, client):
    uri = client.open(project.write("model.py", PRELUDE + "    ..."))
    for body, expected in CASES:
        client.change(uri, text := f"{PRELUDE}    {body}")
        [diagnostic] = client.diagnostics(uri)
        fixes = client.fixes(uri, text.count("\n"))
        found = [applied(text, fix["edit"]["changes"][uri]) for fix in fixes]
        assert [each.removeprefix(f"{PRELUDE}    ") for each in found] == expected, diagnostic
        assert all((fix["kind"], fix["diagnostics"]) == ("quickfix", [diagnostic]) for fix in fixes)
        assert (client.fixes(uri, 0), client.diagnostics(uri)) == ([], [diagnostic])


def test_a_fix_in_a_notebook_may_lie_in_an_earlier_cell(project, client):
    cells = [
        HEADER + "x = m = 0",
        "x = sa.zeros((2, 3))\n%time m = x.sum(1)",
        "x - m",
        "x @ x.T[:1]",
    ]
    _, second, third, _ = client.open_notebook(project.folder / "nb.ipynb", *cells)
    kept, added = client.fixes(third, 0)
    assert kept["title"] == "Add keepdims=True to x.sum(1)"
    assert applied(cells[1], kept["edit"]["changes"][second]).endswith("x.sum(1, keepdims=True)")
    assert applied(cells[2], added["edit"]["changes"][third]) == "x - m.unsqueeze(1)"


@pytest.mark.parametrize(
    ("left", "right", "fits"),
    [
        ((2, 3, 4), (2, 3, 3), True),
        ((3, 4), (5, 3), True),
        ((3,), (5, 3), True),
        ((3, 4), (3,), True),
        ((3, 4), (3, 4), False),
        ((3,), (4,), False),
    ],
)
def test_swapping_is_advised_wherever_it_fits(left, right, fits):
    with pytest.raises(sa.ShapeError) as raised:
        sa.ones(left) @ sa.ones(right)
    assert ("swap the operands" in str(raised.value)) == fits
