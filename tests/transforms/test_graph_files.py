"""Saving and loading graphs, and refusing files that are not what they should be."""

import enum
import json

import pytest

import shapely_ad as sa
from shapely_ad._files import container
from shapely_ad._graphs import file_format

from .support import Batch, Time, assert_close, description_of, draw, f64, names

X = f64([1.0, 2.0])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.safetensors"


def reloaded(path, f, *args):
    sa.trace(f, *args).save(path)
    return sa.Graph.load(path)


def test_a_loaded_graph_prints_and_saves_as_the_original(path, tmp_path):
    graph = sa.trace(lambda x, f: (f(x) @ draw(2, 3), f), X.realize(Batch), abs)
    graph.save(path)
    loaded = sa.Graph.load(path)
    assert (str(loaded), loaded.to_dot()) == (str(graph), graph.to_dot())
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_a_loaded_graph_can_be_transformed(path):
    graph = reloaded(path, lambda x: (x**3).sum(), X)
    assert_close(sa.jit(sa.vmap(sa.grad(graph)))(sa.stack([X, 2 * X])), [[3, 12], [12, 48]])


def test_a_loaded_graph_checks_its_arguments(path):
    graph = reloaded(path, lambda x, i: x * x.take(i), X.realize(Batch), sa.tensor(0))
    assert names(graph(X, sa.tensor(1))) == ["Batch"]
    with pytest.raises(IndexError, match=" 2 "):
        graph(X, sa.tensor(2))
    with pytest.raises(sa.ShapeError, match="Time"):
        graph(X.realize(Time), sa.tensor(0))


def test_a_loaded_training_step_takes_its_own_result(path):
    def step(model, x):
        grads = sa.grad(lambda m: m(x).sum())(model)
        return sa.tree_map(lambda w, g: w - 0.1 * g, model, grads)

    model = sa.nn.Sequential(sa.nn.Linear(2, 2, key=sa.random.key(0)), sa.Tensor.tanh)
    x = sa.ones((2,))
    graph = reloaded(path, step, model, x)
    expected = step(step(model, x), x).layers[0].weight
    assert_close(graph(graph(model, x), x)["layers"][0]["weight"], expected, 1e-6)


class Mode(enum.Enum):
    TRAIN = 1
    TEST = 2


class Word(enum.StrEnum):
    YES = "yes"


@pytest.mark.parametrize(
    ("traced_with", "other"),
    [
        (sa.Tensor.relu, sa.Tensor.tanh),
        (None, abs),
        (abs, None),
        (Mode.TRAIN, Mode.TEST),
        (Word.YES, "no"),
        (1, 1.0),
        (float("nan"), 0.0),
    ],
)
def test_a_loaded_graph_holds_only_for_its_static_leaves(path, traced_with, other):
    graph = reloaded(path, lambda x, setting: x, X, traced_with)
    assert graph(X, traced_with).tolist() == [1, 2]
    with pytest.raises(ValueError, match="setting is not a tensor"):
        graph(X, other)


def test_a_constant_of_one_value_takes_no_room(path):
    assert reloaded(path, lambda x: x + sa.ones((100_000, 2), sa.F64), X)(X).shape == (100_000, 2)
    assert path.stat().st_size < 1000


def test_what_could_not_be_loaded_is_not_saved(path):
    deep = X
    for _ in range(file_format.MAX_NESTING + 1):
        deep = [deep]
    path.write_bytes(b"old")
    for tree, words in [(deep, "nested deeper than the limit"), ({(1, 2): X}, "keys must be")]:
        with pytest.raises(ValueError, match=words):
            sa.trace(lambda tree: tree, tree).save(path)
    assert path.read_bytes() == b"old"


def test_a_checkpoint_and_a_graph_are_told_apart(path):
    sa.trace(abs, X).save(path)
    with pytest.raises(ValueError, match="holds a graph, not a checkpoint"):
        sa.load(path)
    sa.save(path, X)
    with pytest.raises(ValueError, match="holds a checkpoint, not a graph"):
        sa.Graph.load(path)


@pytest.mark.parametrize(
    ("old", "new"), [(b"subtract", b"multiply"), (b'"F64"', b'"I64"'), (b"\xf0\x3f", b"\xf0\x3e")]
)
def test_damage_that_leaves_a_valid_graph_is_noticed(path, old, new):
    sa.trace(lambda x: x - X, X).save(path)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match="checksum"):
        sa.Graph.load(path)


def remat(steps, inputs=(["float64", [2]],)):
    return ["remat", [0], {"body": {"inputs": inputs, "steps": steps, "outputs": [0]}}]


def remats(depth):
    return remat([remats(depth - 1)] if depth > 1 else [])


def nested(depth):
    return ["static", 0] if not depth else ["list", [nested(depth - 1)]]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 3}, "version 3 of the graph format.*Upgrade"),
        ({"steps": None}, "missing or has the wrong type"),
        ({"steps": [["os.system", [0], {}]]}, "at step 0, the op 'os.system' is unknown"),
        ({"steps": [["sin", [1], {}]]}, "has not been defined"),
        ({"steps": [["sin", [-1], {}]]}, "has not been defined"),
        ({"steps": [["sin", [0], {"out": 0}]]}, "wrong parameters"),
        ({"steps": [["convert", [0], {"dtype": "object"}]]}, "wrong parameters"),
        ({"steps": [["slice", [0], {"bounds": [[1, 2, 1]]}]]}, "does not apply"),
        ({"steps": [["gather", [0, 0], {"axis": 0}]]}, "does not apply"),
        ({"steps": [["cut", [0], {"bounds": [[0, 1, 1]]}]]}, "the op 'cut' is unknown"),
        ({"steps": [remat([["sin", [1], {}]])]}, "at step 0, at step 0, a value is used"),
        ({"steps": [remat([["gather", [0, 0], {"axis": 0}]])]}, "gather does not apply"),
        ({"steps": [remat([], [["float64", [3]]])]}, "remat does not apply"),
        ({"steps": [remat([0] * file_format.MAX_STEPS)]}, "over the limit of 250,000 steps"),
        ({"steps": [remats(file_format.MAX_PROGRAM_NESTING + 1)]}, "limit of 16 levels"),
        ({"constants": [[2]]}, "constant 0 is missing"),
        ({"steps": [["broadcast", [0], {"shape": [1 << 40, 2]}]]}, "over the limit"),
        ({"steps": [0] * (file_format.MAX_STEPS + 1)}, "over the limit of 250,000 steps"),
        ({"result": nested(file_format.MAX_NESTING + 1)}, "nested deeper than the limit"),
        ({"inputs": [["float64", [1] * 33]]}, "at most 32 axes"),
        ({"inputs": [["float64", [1] * 65]]}, "at most 64 sizes"),
    ],
)
def test_an_invalid_graph_with_a_valid_checksum_is_refused(path, change, words):
    sa.trace(lambda x: x.sin(), X).save(path)
    text = json.dumps(description_of(path) | change)
    container.write(path, {file_format.CHECKSUM: file_format.checksum(text, {})}, text)
    with pytest.raises(ValueError, match=words):
        sa.Graph.load(path)
