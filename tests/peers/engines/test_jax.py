"""Tensors and modules under JAX's own transforms, and without its 64-bit mode."""

import dataclasses

import pytest

import shapely_ad as sa
from shapely_ad import nn

from .support import assert_same
from .test_placing import IDS, KEY, Batch, Net

jax = pytest.importorskip("jax")


class Width(sa.Axis): ...


def test_without_the_64_bit_mode(on_jax):
    n = on_jax(sa.tensor([2**31 - 1, -(2**31)]))
    assert (n.dtype, n.unwrap().dtype, n.numpy().dtype) == (sa.I64, "int32", "int64")
    identity, big = jax.jit(lambda x: x), sa.tensor([1, 2**40])
    for f in (lambda: on_jax(big), lambda: n + 2**31, lambda: identity(big)):
        with pytest.raises(OverflowError, match="jax_enable_x64"):
            f()
    with pytest.raises(OverflowError, match="jax_enable_x64"):
        (on_jax(sa.random.split(KEY)) + 1).numpy()
    doubles = sa.ones(2, sa.F64)
    for f in (
        lambda: on_jax(doubles),
        lambda: n.astype(sa.F64),
        lambda: doubles[n % 2],
        lambda: identity(doubles),
        lambda: sa.jit(lambda n: n.astype(sa.F64))(n),
        lambda: sa.jit(lambda x: (x + n).astype(sa.F64))(sa.tensor(0)),
        lambda: sa.random.uniform(on_jax(KEY), 2, sa.F64),
    ):
        with pytest.raises(sa.DTypeError, match="jax_enable_x64"):
            f()


def test_jit_keeps_types_names_and_what_is_frozen(on_jax):
    tree = on_jax((Net(), IDS, sa.random.split(KEY), sa.optim.Adam(1.0).init(Net())))
    out = jax.jit(lambda tree: tree)(tree)
    assert_same(out, tree, "jax")
    assert repr(out[0]) == repr(tree[0])
    assert_same(jax.device_get(tree[:2]), tree[:2], "numpy")


def test_a_key_survives_unwrap_and_wrap(on_jax):
    keys = sa.random.split(KEY)
    assert_same(sa.wrap(on_jax(keys).unwrap()), keys, "jax")


def test_names_follow_vmap_and_scan(on_jax):
    x, seen = on_jax(sa.ones((Batch(2), Width(3)))), []
    rows = jax.vmap(lambda row: seen.append(repr(row.shape)) or row * 2)(x)
    jax.vmap(lambda column: seen.append(repr(column.shape)), 1)(x)
    last, _ = jax.lax.scan(lambda total, row: (total + row, None), x[0], x)
    assert [*seen, repr(rows.shape), repr(last.shape)] == [
        *("(Width(3),)", "(2,)", "(2, Width(3))", "(Width(3),)")
    ]


def test_grad_gives_a_module_and_spares_what_is_frozen(on_jax):
    def loss(model):
        return model(IDS).sin().sum()

    found = jax.jit(jax.grad(lambda model: loss(model).unwrap()))(on_jax(Net()))
    assert type(found) is Net
    assert_same(found, sa.grad(loss)(Net()), "jax")


def test_a_module_that_is_declared_later_holds_any_tree_and_is_traced_once(on_jax):
    model, traces = on_jax(nn.Linear(2, 2, key=KEY)), []

    @dataclasses.dataclass
    class Parts:
        layer: nn.Linear
        times: int

    class Outer(nn.Module):
        def __init__(self, times):
            self.parts = Parts(model, times)

    f = jax.jit(lambda outer: traces.append(1) or outer.parts.layer.weight * outer.parts.times)
    for times in (2, 2, 3):
        assert_same(f(Outer(times)), model.weight * times)
    assert len(traces) == 2
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(Outer(1))]
    assert paths == [".parts.layer.weight.array", ".parts.layer.bias.array"]
    assert jax.eval_shape(f, Outer(2)).shape == (2, 2)


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_a_sharded_batch(axis_type, on_jax, tmp_path):
    kind = getattr(jax.sharding.AxisType, axis_type)
    mesh = jax.make_mesh((2,), ("batch",), (kind,), devices=jax.devices("cpu"))
    whole, split = (jax.NamedSharding(mesh, jax.P(*axes)) for axes in ((), ["batch"]))
    model, ids = sa.place(Net(), "jax", whole), sa.place(IDS, "jax", split)
    assert ids.device == "cpu:0,cpu:1"

    def loss(model, ids):
        return nn.cross_entropy(model(ids), ids % 3)

    theirs = jax.jit(jax.grad(lambda *given: loss(*given).unwrap()))
    with jax.set_mesh(mesh):
        for gradient in (theirs, sa.jit(sa.grad(loss))):
            assert_same(gradient(model, ids), sa.grad(loss)(Net(), IDS))
        with pytest.raises(Exception, match="an index is out of range"):
            jax.block_until_ready(theirs(model, ids + 2))
    sa.save(tmp_path / "ids", ids)
    assert sa.load(tmp_path / "ids", like=ids).unwrap().sharding == split


@pytest.mark.parametrize("devices", [1, 2])
def test_a_check_under_jaxs_vmap_fails_only_for_a_bad_index(devices, on_jax, monkeypatch):
    monkeypatch.setattr(jax, "device_count", lambda: devices)
    f = jax.jit(jax.vmap(lambda k: sa.arange(0.0, 6)[k]))
    assert f(on_jax(IDS)).tolist() == IDS.tolist()
    with pytest.raises(Exception, match="an index is out of range"):
        f(on_jax(IDS + 1)).numpy()
