"""A sparse matrix inside models, compiled functions and files."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._graphs.validation import checked_step
from shapely_ad._ir.values import Slot
from shapely_ad.sparse import CSR, from_dense
from tests.fixtures.graphs import FOLDER

from .support import Vocab, assert_close

X = sa.tensor([1.0, 10, 100])


@dataclass
class Model:
    weight: CSR
    bias: sa.Tensor


def model(elements=((1.0, 0, 2), (0, 0, 3))):
    return Model(from_dense(sa.tensor(elements)).realize(int, Vocab), sa.zeros((2,)))


def other_elements():
    return model(((0.0, 1, 0), (2, 3, 0)))


def apply(m):
    return m.weight @ X + m.bias


def test_jit_traces_once_for_each_pattern():
    traced = []
    f = sa.jit(lambda m: traced.append(m) or apply(m))
    results = [f(m).tolist() for m in (model(), other_elements(), model())]
    assert (results, len(traced)) == ([[201, 300], [10, 32], [201, 300]], 2)


def test_training_changes_the_values_alone():
    opt, m = sa.optim.Adam(0.5), model()
    gradient = sa.grad(lambda m: apply(m).sum())
    step = sa.jit(lambda m, state: opt.step(m, gradient(m), state), donate=(0, 1))
    trained, _ = step(m, opt.init(m))
    np.testing.assert_allclose(trained.weight.to_dense(), [[0.5, 0, 1.5], [0, 0, 2.5]], 1e-5)
    with pytest.raises(RuntimeError, match="donated"):
        apply(m)
    with pytest.raises(sa.ShapeError, match="at weight in the model and the gradient store"):
        opt.step(trained, gradient(other_elements()), opt.init(trained))


def test_jacobians_are_in_the_values():
    for jacobian in (sa.jacfwd, sa.jacrev):
        stack = jacobian(lambda a: a @ X)(model().weight)
        assert stack.values.tolist() == [[1, 100, 0], [0, 0, 100]]
        with pytest.raises(sa.ShapeError, match="stack of matrices"):
            stack @ X


def test_a_custom_backward_that_multiplies_has_a_forward_mode():
    a = model().weight
    f = sa.custom_vjp(lambda x: a @ x)
    f.defvjp(lambda x: (a @ x, None), lambda _, ct: (ct @ a,))
    assert sa.jvp(f, (X,), (X,))[1].tolist() == [201, 300]


def test_pickle_and_copy():
    for twin in (pickle.loads(pickle.dumps(model())), copy.deepcopy(model())):
        assert_close(sa.tree_map(sa.maximum, twin, model()), model())
        assert repr(twin.weight) == "CSR[F32, 2, Vocab(3)](3 entries)"


@pytest.mark.parametrize("like", [model, other_elements, lambda: model(np.zeros((2, 3), "f4"))])
def test_a_checkpoint_brings_its_own_pattern(like, tmp_path):
    sa.save(tmp_path / "m", model())
    for path in (tmp_path / "m", FOLDER / "checkpoint_v1_sparse.safetensors"):
        loaded = sa.load(path, like=like())
        assert apply(loaded).tolist() == [201, 300]
        assert type(loaded.weight.shape[1]) is Vocab


def test_a_matrix_may_be_the_whole_tree(tmp_path):
    sa.save(tmp_path / "m", model().weight)
    assert {key: x.tolist() for key, x in sa.load(tmp_path / "m").items()} == {
        "values": [1, 2, 3],
        "columns": [0, 2, 2],
        "row_starts": [0, 2, 3],
        "shape": [2, 3],
    }
    assert_close(sa.load(tmp_path / "m", like=other_elements().weight), model().weight)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("columns", [0, 2, 3], "at weight is corrupt: index 3"),
        ("columns", [2, 0, 2], "must ascend"),
        ("columns", [0.0, 2.0, 2.0], "weight.columns is F32"),
        ("row_starts", [0, 4, 3], "must not decrease"),
        ("row_starts", [0, 3], "do not suit"),
        ("shape", [2, 4], r"has the shape \[2, 4\]"),
        ("values", [1.0], r"weight.values is Tensor\[F32, 1\]"),
        ("columns", None, "weight.columns is missing"),
    ],
)
def test_a_damaged_checkpoint_is_refused(key, value, words):
    tensors = sa.to_dict(model())
    del tensors[f"weight.{key}"]
    if value is not None:
        tensors[f"weight.{key}"] = sa.tensor(value)
    with pytest.raises((ValueError, TypeError), match=words):
        sa.from_dict(tensors, like=model())


def test_a_graph_holds_for_its_own_pattern(tmp_path):
    traced = sa.trace(apply, model())
    traced.save(tmp_path / "g")
    for graph in (traced, sa.Graph.load(tmp_path / "g")):
        assert graph(model()).tolist() == [201, 300]
        with pytest.raises(ValueError, match="Trace the function again"):
            graph(other_elements())


@pytest.mark.parametrize(
    ("op", "first", "second", "params"),
    [
        ("csr_matmul", (1, 3), (1, 3, 4), {}),
        ("csr_matmul_transposed", (1, 3), (1, 2, 4), {"size": 3}),
        ("csr_sample", (1, 2, 4), (1, 3, 4), {}),
    ],
)
def test_a_graph_file_cannot_lead_a_kernel_astray(op, first, second, params):
    def floats(shape):
        return Slot(shape, np.dtype(np.float32))

    good = [floats(first), floats(second), np.array([0, 2, 3]), np.array([0, 2, 2])]
    assert checked_step(op, good, params).primitive.name == op
    for place, bad in [
        (0, floats((2, *first[1:]))),
        (0, floats((1, 9, *first[2:]))),
        (1, floats((1, 1, 4))),
        (1, Slot(second, np.dtype(np.float64))),
        (2, np.array([0, 5, 3])),
        (2, np.array([0, 2, 4])),
        (3, np.array([0, 2, 3])),
        (3, np.array([0, -1, 2])),
        (3, Slot((3,), np.dtype(np.int64))),
    ]:
        with pytest.raises(ValueError, match="does not apply"):
            checked_step(op, [*good[:place], bad, *good[place + 1 :]], params)
