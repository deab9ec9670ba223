"""What Jupyter shows, as IPython's own formatter gets it."""

import itertools
import re
from xml.etree import ElementTree

import pytest
from IPython.core.formatters import DisplayFormatter

import shapely_ad as sa
from shapely_ad import nn

HOSTILE = '<img src=x onerror="f()">&amp;$a$\x00'
AS_SHOWN = HOSTILE.replace("\x00", r"\x00")
SVG = "{http://www.w3.org/2000/svg}"


class Batch(sa.Axis): ...


class Net(nn.Module):
    def __init__(self, **fields):
        vars(self).update(fields)


def shown(value, kind="text/html"):
    text = DisplayFormatter().format(value)[0][kind]
    return ElementTree.fromstring(text.replace("<details open>", '<details open="">'))


def text_of(element):
    return "".join(element.itertext())


def rows(element):
    return [list(map(text_of, row)) for row in element.iter("tr")]


def test_a_tensor_shows_its_type_axes_and_values():
    display = shown(sa.tensor([[1, 2, 3], [4, 5, 6]]).realize(Batch, 3))
    assert text_of(display.find("b")) == "Tensor[I64, Batch(2), 3]"
    assert rows(display) == [["axis", "0", "1"], ["name", "Batch", ""], ["size", "2", "3"]]
    assert display.find("pre").text == "    [[1, 2, 3],\n     [4, 5, 6]]"
    assert text_of(shown(sa.freeze(sa.tensor(1.5)))) == "Tensor[F32] frozen1.5"
    assert len(text_of(shown(sa.zeros((1000, 1000))))) < 500


def test_a_tensor_with_no_values_still_shows():
    seen = []
    x = sa.ones((3,)) * 2
    sa.jit(lambda x: (seen.append(shown(x)), x + 1)[1], donate=(0,))(x)
    assert [d.find("pre").text for d in (*seen, shown(x))] == ["<traced by jit>", "<donated>"]


def test_a_model_shows_its_paths_shapes_and_counts():
    layer = nn.Linear(Batch(40), 30, key=sa.random.key(0))
    display = shown(Net(blocks=[layer], mask=sa.freeze(sa.ones((5,))), ids=sa.arange(2), rate=0.1))
    assert text_of(display.find("summary")) == "Net: 1,230 parameters and 5 frozen, in 4 tensors"
    assert rows(display)[1:] == [
        ["blocks.0.weight", "Tensor[F32, Batch(40), 30]", "1,200"],
        ["blocks.0.bias", "Tensor[F32, 30]", "30"],
        ["mask", "Tensor[F32, 5]", "5 frozen"],
        ["ids", "Tensor[I64, 2]", "not trained"],
    ]


def test_a_huge_model_is_cut_short_but_counted_whole():
    display = shown(Net(items=[sa.ones((2,))] * 1003))
    assert "2,006 parameters" in text_of(display.find("summary"))
    assert (rows(display)[-1][0], display.get("open")) == ("and 3 more", None)


def boxes(element, x=0, y=0):
    """The corners of each outermost node."""
    if moved := re.findall(r"-?\d+", element.get("transform", "")):
        x, y = x + int(moved[0]), y + int(moved[1])
    if (frame := element.find(f"{SVG}rect[@stroke]")) is not None:
        yield x, y, x + int(frame.get("width")), y + int(frame.get("height"))
    else:
        for child in element:
            yield from boxes(child, x, y)


def test_a_graph_draws_each_node_and_arrow_apart():
    def f(w, xs):
        return sa.scan(lambda c, x: (c * x, c.sum()), w.exp() + 1, xs)[0] * w

    graph = sa.trace(f, sa.ones((3,)), sa.ones((Batch(4), 3)))
    picture, dot = shown(graph, "image/svg+xml"), graph.to_dot()
    labels = [text.text for text in picture.iter(f"{SVG}text")]
    assert {"w", "F32[Batch(4), 3]", "exp", "multiply", "body:", "result"} <= set(labels)
    assert len(picture.findall(f".//{SVG}path[@marker-end]")) == dot.count("->")
    found = list(boxes(picture))
    assert len(found) == 8
    for a, b in itertools.combinations(found, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    width, height = (int(picture.get(side)) for side in ("width", "height"))
    assert all(0 <= a < c <= width and 0 <= b < d <= height for a, b, c, d in found)


@pytest.mark.parametrize(("steps", "is_drawn"), [(0, True), (298, True), (299, False)])
def test_a_long_graph_is_listed_instead(steps, is_drawn):
    def f(x):
        for _ in range(steps):
            x = x.sin()
        return x

    formats = DisplayFormatter().format(sa.trace(f, sa.ones(())))[0]
    assert set(formats) == {"text/plain", *["image/svg+xml"] * is_drawn}


def test_names_stay_text():
    x = sa.ones((type(HOSTILE[:-1], (sa.Axis,), {})(2),))
    model = type(HOSTILE[:-1], (Net,), {})(table={HOSTILE: x})
    picture = shown(sa.trace(lambda m: m.table[HOSTILE].exp(), model), "image/svg+xml")
    assert f"m.table.{AS_SHOWN}" in [text.text for text in picture.iter(f"{SVG}text")]
    assert rows(shown(x))[1] == ["name", HOSTILE[:-1]]
    assert rows(shown(model))[1][0] == f"table.{AS_SHOWN}"
    for display in (picture, shown(x), shown(model)):
        assert not [element for element in display.iter() if "img" in element.tag]
