"""`wrap`, `place`, and the rest of the library on placed trees."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._engines.foreign.faults import Verdict

from .support import assert_same

KEY = sa.random.key(0)


class Batch(sa.Axis): ...


class Net(nn.Module):
    def __init__(self):
        self.table = nn.Embedding(7, 4, key=KEY, sparse=True)
        self.norm = nn.RunningBatchNorm(4)
        self.dropout = nn.Dropout(0.25)
        self.output = nn.Linear(4, 3, key=KEY)
        self.unused = sa.ones(2)
        self.mask = sa.freeze(sa.tensor([0.0, 0.0, -1.0]))

    def __call__(self, ids, key=None):
        return self.output(self.dropout(self.norm(self.table(ids)), key=key)) + self.mask


IDS = sa.tensor([5, 0, 5, 2]).realize(Batch)


def test_place_keeps_types_names_and_what_is_frozen(default_target):
    tree = {"net": Net(), "ids": IDS, "flags": IDS > 0, "half": sa.ones(2, sa.BF16) / 3, "n": 3}
    placed = default_target(tree)
    assert_same(placed, tree, default_target.engine)
    assert placed["ids"].device.startswith(default_target.device) and placed["n"] == 3
    assert repr(placed["net"]) == repr(tree["net"])
    assert_same(sa.place(placed, "numpy"), tree, "numpy")
    assert sa.place(IDS, placed["ids"].engine, placed["ids"].device).device == placed["ids"].device
    assert_same(pickle.loads(pickle.dumps(placed)), tree, "numpy")
    assert_same(copy.deepcopy(placed), tree, default_target.engine)


def test_wrap_and_unwrap_copy_nothing(target):
    array = target(sa.ones((2, 3))).unwrap()
    x = sa.wrap(array).realize(Batch, 3)
    assert x.unwrap() is array and (x.engine, x.dtype) == (target.engine, sa.F32)
    assert repr(x).endswith(f"engine={target.engine!r}, device={x.device!r})")
    with pytest.raises(sa.ShapeError):
        x.realize(3, 2)


def test_writes_by_pytorch_reach_no_tensor_of_the_default_engine(on_torch):
    x, zeros = sa.tensor([1.0, 2.0]), sa.zeros(2)
    there = on_torch([x, zeros])
    back = sa.place(there, "numpy")
    for part in there:
        part.unwrap().add_(1)
    assert [part.tolist() for part in (x, zeros, *back)] == [[1, 2], [0, 0]] * 2


def test_what_is_made_like_a_tensor_lies_beside_it(target):
    x = target(sa.ones(3))
    made = [sa.zeros_like(x), sa.full_like(x, 2), sa.tensor(x), sa.grad(lambda x: x.sum())(x)]
    made += [
        sa.jit(lambda x: sa.ones(2))(x),
        sa.jit(lambda y: x + y)(sa.ones(3)),
        (x > 0).nonzero(),
    ]
    assert {(y.engine, y.device) for y in made} == {(x.engine, x.device)}


def test_dropout_draws_on_the_device_of_its_input(monkeypatch):
    pytest.importorskip("torch")
    uniform, keys = sa.random.uniform, []
    monkeypatch.setattr(sa.random, "uniform", lambda k, shape: keys.append(k) or uniform(k, shape))
    nn.Dropout(0.5)(sa.place(sa.ones(3), "torch", "meta"), key=KEY)
    assert [key.device for key in keys] == ["meta"]


def test_large_lookups_of_points(target):
    x, i = sa.random.normal(KEY, (9, 9)), sa.random.randint(KEY, 1 << 17, 0, 9)
    both = sa.value_and_grad(lambda x, i: x[i, i.flip(0)].mean())
    assert_same(target.at_once(both)(*target((x, i))), both(x, i), target.engine)
    with pytest.raises(IndexError, match="index 9 is out of range"):
        target(x)[target(i), target(i + 1)].numpy()


def test_two_places_never_mix():
    pytest.importorskip("torch"), pytest.importorskip("jax")
    places = ("torch", "cpu"), ("torch", "meta"), ("jax", "cpu:0"), ("jax", "cpu:1")
    xs = [sa.place(sa.ones((2, 2)), *where) for where in places]
    for a, b in itertools.permutations(xs, 2):
        for f in (lambda a, b: a @ b, sa.jit(lambda a, b: a + b), sa.linalg.solve):
            with pytest.raises(ValueError, match=r"sa\.place|incompatible devices"):
                f(a, b)
    assert_same(sa.place(xs[0], "jax") + xs[2], 2 * sa.ones((2, 2)))


def test_refusals(target):
    array = target(sa.ones(2)).unwrap()
    with pytest.raises(ValueError, match="nowhere"):
        sa.place(IDS, target.engine, "nowhere")
    with pytest.raises(sa.DTypeError, match="complex64"):
        sa.wrap(array * 1j)
    with pytest.raises(TypeError, match=r"sa\.wrap"):
        target([array])
    with pytest.raises(sa.TracerError, match="Place it before"):
        sa.grad(lambda x: target(x).sum())(sa.ones(2))


@pytest.mark.parametrize("transform", [lambda f: f, lambda f: sa.jit(f, donate=(0, 1))])
def test_training(transform, default_target):
    optimizer = sa.optim.AdamW(sa.optim.cosine_decay(0.01, 5, warmup=1))

    def loss(model, key):
        logits, model = nn.with_batch_statistics(model, lambda model: model(IDS, key))
        return nn.cross_entropy(logits, IDS % 3), model

    def step(model, state, key):
        grads, model = sa.grad(loss, has_aux=True)(model, key)
        return optimizer.step(model, sa.optim.clip_by_global_norm(grads, 0.1), state)

    def trained(model, step):
        state = optimizer.init(model)
        for key in sa.random.split(KEY, 3):
            model, state = step(model, state, key)
        return model, state

    found = trained(default_target(Net()), transform(step))
    assert_same(found, trained(Net(), step), default_target.engine)


def test_sparse_matrices(target):
    def f(matrix, x):
        return ((matrix @ x).sin() + matrix.to_dense() @ x).sum()

    given = sa.sparse.from_dense(sa.tensor([[1.0, 0, 2], [0, 0, 0], [0, 3, 4]])), sa.eye(3) + 1
    both = sa.value_and_grad(lambda given: f(*given))
    assert_same(target.at_once(both)(target(given)), both(given), target.engine)


def test_a_checkpoint_from_one_engine_loads_on_the_others(default_target, tmp_path):
    tree = Net(), IDS, sa.random.split(KEY), sa.ones(2, sa.BF16) / 3
    sa.save(tmp_path / "host", tree)
    sa.save(tmp_path / "placed", default_target(tree))
    assert (tmp_path / "placed").read_bytes() == (tmp_path / "host").read_bytes()
    like = default_target(sa.tree_map(sa.zeros_like, tree))
    assert_same(sa.load(tmp_path / "host", like=like), tree, default_target.engine)


def layers(x):
    image = nn.conv2d(x, x[:, :2, :2])
    rows = nn.layer_norm(image, x[0, 0, 0], x[0, 0, 1])
    return nn.attention(rows, rows, rows, causal=True).softmax(-1).square().sum()


IMAGE = sa.random.normal(KEY, (8, 4, 4, 8))


def test_a_graph_of_placed_tensors_runs_anywhere(target, tmp_path):
    weight = target(IMAGE)
    sa.trace(sa.grad(lambda x: layers(x * weight)), target(IMAGE)).save(tmp_path / "graph")
    graph, expected = sa.Graph.load(tmp_path / "graph"), sa.grad(lambda x: layers(x * IMAGE))(IMAGE)
    assert_same(graph(IMAGE), expected, "numpy", 1e-3)
    assert_same(graph(target(IMAGE)), expected, target.engine, 1e-3)


@pytest.mark.parametrize("transform", [lambda f: f, sa.jit])
def test_layers_reach_pytorchs_own_ops(transform, on_torch):
    import torch

    with torch.autograd.profiler.profile() as profile:
        transform(sa.grad(layers))(on_torch(IMAGE))
    names = " ".join(event.name for event in profile.function_events)
    for op in ("convolution", "native_layer_norm", "_softmax"):
        assert f"aten::{op}_backward" in names
    assert "aten::scaled_dot_product_attention" in names


def test_layers_reach_jaxs_own_ops(on_jax, monkeypatch):
    import jax

    called = set()
    for name in ("dot_product_attention", "standardize", "softmax"):
        own = getattr(jax.nn, name)
        monkeypatch.setattr(
            jax.nn, name, lambda *a, f=own, n=name, **k: called.add(n) or f(*a, **k)
        )
    text = str(jax.make_jaxpr(sa.jit(sa.grad(layers)))(on_jax(IMAGE)))
    assert len(called) == 3 and text.count("conv_general_dilated") >= 3


def test_a_device_that_runs_ahead_reports_at_the_next_read(target, monkeypatch):
    x, asked = target(sa.arange(0.0, 3)), []

    def late(engine, flag):
        return Verdict(lambda: False, lambda: asked.append(flag) or bool(flag))

    monkeypatch.setattr(type(x._data.owner), "verdict", late)
    for read in (sa.Tensor.item, sa.Tensor.unwrap):
        asked.clear()
        y = x.index_add(target(sa.tensor([5])), x[:1]).sum() + x.at[target(sa.tensor(1))].add(1)[0]
        assert not asked
        with pytest.raises(IndexError, match="index 5 is out of range"):
            read(y)
        assert x.tolist() == [0, 1, 2]


def test_no_op_waits_for_cuda():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no CUDA device")
    model, ids = sa.place((Net(), IDS), "torch", "cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        grads = sa.grad(lambda m: nn.cross_entropy(m(ids, KEY), ids % 3 * sa.arange(4) // 4))(model)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(grads.output.weight.numpy()).all()
