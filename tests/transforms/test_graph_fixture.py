"""Graph files that earlier releases wrote must keep opening."""

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._ir.primitive import PRIMITIVES
from shapely_ad._transforms.trees import walk_all

from ..fixtures.graphs import FOLDER, GRAPHS
from .support import ops_of


@pytest.mark.parametrize("name", GRAPHS)
def test_a_stored_graph_does_what_its_function_does(name):
    f, args = GRAPHS[name]
    found, expected = dict(walk_all(sa.Graph.load(FOLDER / name)(*args))), dict(walk_all(f(*args)))
    assert list(found) == list(expected)
    for path, leaf in expected.items():
        if isinstance(leaf, sa.Tensor):
            assert (found[path].dtype, repr(found[path].shape)) == (leaf.dtype, repr(leaf.shape))
            np.testing.assert_allclose(found[path].numpy(), leaf.numpy(), 1e-6, err_msg=str(path))
        else:
            assert repr(found[path]) == (
                f"<unsaved {leaf.__name__}>" if callable(leaf) else repr(leaf)
            )


def test_a_stored_graph_remembers_that_it_lacks_a_custom_derivative():
    name = "graph_v1_trees.safetensors"
    graph = sa.Graph.load(FOLDER / name)
    with pytest.raises(sa.TracerError, match="custom_vjp"):
        sa.grad(lambda *args: graph(*args)["y"].sum())(*GRAPHS[name][1])


def test_every_stored_graph_is_tested():
    assert {path.name for path in FOLDER.glob("graph_*")} == set(GRAPHS)


def test_every_primitive_is_in_a_stored_graph():
    stored = {op for name in GRAPHS for op in ops_of(sa.Graph.load(FOLDER / name))}
    assert not set(PRIMITIVES) - stored, (
        "Files name primitives and their parameters, so a new one needs a further fixture file. "
        "Add a function that uses it to GRAPHS in tests/fixtures/graphs.py, and run "
        "python -m tests.fixtures.graphs. Leave the existing files as they are"
    )
