"""Calling, printing and drawing a graph, and the debug log."""

import logging
import re

import pytest

import shapely_ad as sa

from .support import Batch, Time, assert_close, draw, f64, names

W = f64([[1.0, 0.0], [0.0, 2.0], [1.0, 1.0]])


def scores(x, power):
    return {"total": ((x @ W) ** power).sum(1)}


@pytest.fixture
def graph():
    return sa.trace(scores, sa.zeros((Batch(4), 3), sa.F64), 2)


def test_a_graph_runs_on_new_values(graph):
    x = draw(4, 3)
    for found in (graph(x, 2), graph(x.realize(Batch, 3), power=2)):
        assert_close(found["total"], ((x.numpy() @ W.numpy()) ** 2).sum(1))
        assert names(found["total"]) == ["Batch"]


@pytest.mark.parametrize(
    ("args", "error", "words"),
    [
        ((draw(5, 3), 2), sa.ShapeError, r"x is Tensor\[F64, 5, 3\], but was traced as"),
        ((draw(4, 3).realize(Time, 3), 2), sa.ShapeError, "Time"),
        # The checker would expect the new name wherever the function keeps that axis.
        ((draw(4, 3).realize(4, Time), 2), sa.ShapeError, "Time"),
        ((sa.zeros((4, 3)), 2), sa.DTypeError, "F32"),
        ((draw(4, 3), 3), ValueError, "power is not a tensor.*traced with, 2"),
        ((draw(4, 3),), TypeError, r"takes the arguments \(x, power\)"),
        ((1.0, 2), TypeError, "x must be a Tensor"),
        (([draw(4, 3)], 2), sa.ShapeError, "x is missing"),
    ],
)
def test_a_call_must_fit_the_trace(graph, args, error, words):
    with pytest.raises(error, match=words):
        graph(*args)


def test_an_extra_tensor_is_not_ignored():
    with pytest.raises(sa.ShapeError, match=r"xs\.1 was not there"):
        sa.trace(lambda xs: sum(xs), [W])([W, W])


def test_text(graph):
    assert str(graph).splitlines() == [
        "graph scores(x: F64[Batch(4), 3]):",
        "    %c0: F64[3, 2] = constant",
        "    %0: F64[4, 2] = matmul(x, %c0)",
        "    %1: F64[4, 2] = power(%0, 2.0)",
        "    %2: F64[4] = sum(%1, axes=(1,))",
        "    return total=%2",
    ]


def test_a_tuple_of_results_prints_as_one():
    assert str(sa.trace(lambda x: (-x, x), W)).endswith("return %0, x")


def test_a_gradient_traces_without_its_unused_value():
    assert str(sa.trace(sa.grad(lambda x: x.sin().sum()), draw(3))).splitlines()[1:] == [
        "    %0: F64[3] = cos(x)",
        "    return %0",
    ]


STRING = r'"((?:[^"\\\n]|\\.)*)"'


def parsed(dot):
    """The labels and edges of a drawing, each line of which must be one well-formed statement."""
    first, *statements, last = dot.splitlines()
    assert re.fullmatch(rf"digraph {STRING} \{{", first)
    assert last == "}"
    labels, edges = {}, []
    for line in statements:
        if node := re.fullmatch(rf"    (n\d+) \[shape=\w+, label={STRING}\];", line):
            labels[node[1]] = node[2]
        else:
            edge = re.fullmatch(r"    (n\d+) -> (n\d+)(?: \[label=\d+\])?;", line)
            edges.append((labels[edge[1]], labels[edge[2]]))
    return list(labels.values()), edges


def test_dot(graph):
    product, power = r"matmul\nF64[4, 2]", r"power\nF64[4, 2]"
    assert parsed(graph.to_dot())[1] == [
        (r"x\nF64[Batch(4), 3]", product),
        (r"constant\nF64[3, 2]", product),
        (product, power),
        (r"2.0\nF64[]", power),
        (power, r"sum(axes=(1,))\nF64[4]"),
        (r"sum(axes=(1,))\nF64[4]", r"result.total\nF64[Batch(4)]"),
    ]


@pytest.mark.parametrize(
    ("name", "escaped"),
    [
        ('"]; a -> b; //', r"\"]; a -> b; //"),
        ("ends in \\", r"ends in \\"),
        ("two\nlines", r"two\\nlines"),
        (r"\N &lt;", r"\\N &amp;lt;"),
        ("größe", "größe"),
    ],
)
def test_names_in_dot_are_escaped(name, escaped):
    def f(tree):
        return tree

    f.__name__ = name
    labels, _ = parsed(sa.trace(f, {name: f64(1.0)}).to_dot())
    assert labels == [rf"tree.{escaped}\nF64[]", rf"result.{escaped}\nF64[]"]


def test_the_debug_log_shows_each_primitive_with_its_shapes(caplog):
    x = draw(4, 3)
    scores(x, 2)
    assert not caplog.records
    caplog.set_level(logging.DEBUG, "shapely_ad")
    scores(x, 2)
    assert caplog.messages == [
        "matmul(F64[4, 3], F64[3, 2]) -> F64[4, 2]",
        "power(F64[4, 2], F64[]) -> F64[4, 2]",
        "sum(F64[4, 2], axes=(1,)) -> F64[4]",
    ]


def test_the_debug_log_sees_into_jit(caplog):
    compiled, x = sa.jit(scores), draw(4, 3)
    caplog.set_level(logging.DEBUG, "shapely_ad")
    compiled(x, 2)
    compiled(x, 2)
    assert sum(line.startswith("jit: traced scores") for line in caplog.messages) == 1
    assert caplog.messages.count("matmul(F64[4, 3], F64[3, 2]) -> F64[4, 2]") == 2


def test_the_debug_log_ends_at_an_op_that_fails(caplog):
    caplog.set_level(logging.DEBUG, "shapely_ad")
    with pytest.raises(IndexError):
        W.index_select(sa.tensor([3]))
    assert caplog.messages[-1].startswith("index_select(F64[3, 2], I64[1], axis=0")
