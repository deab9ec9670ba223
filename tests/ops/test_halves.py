"""`BF16` and `F16` store values in 16 bits, and compute as `F32` does."""

import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import BF16, F16, F32

from .support import each_sample, float_names, results, takes_tensors
from .test_transformed import shape_giving

each_half = pytest.mark.parametrize("half", [BF16, F16])


def single(x):
    return (x.astype(F32) if x.dtype in (BF16, F16) else x).numpy()


def takes_floats(op, sample):
    """Some samples name a dtype of their own, or make a layer in one."""
    names_dtype = any(word in sample.expression for word in ("F32", "F64"))
    return (
        takes_tensors(op, sample)
        and float_names(sample)
        and not names_dtype
        and not op.endswith(("__call__", ".step"))
    )


@each_sample(takes_floats)
def test_every_op_and_its_gradient_give_what_f32_does(sample):
    def run(tensors):
        out, pullback = sa.vjp(lambda xs: results(sample, **xs), tensors)
        return [*out, *pullback(sa.tree_map(sa.ones_like, out))[0].values()]

    def compare(found, expected, tolerance):
        for a, b in zip(found, expected, strict=True):
            assert a.dtype is (half if b.dtype is F32 else b.dtype)
            scale = np.abs(np.nan_to_num(single(b) * 1.0, posinf=0, neginf=0)).max(initial=1)
            np.testing.assert_allclose(single(a) * 1.0, single(b) * 1.0, atol=tolerance * scale)

    for half, tolerance in ((BF16, 0.05), (F16, 0.01)):
        narrow = {name: sa.tensor(sample.inputs[name], half) for name in float_names(sample)}
        wide = run(sa.tree_map(lambda x: x.astype(F32), narrow))
        if any(x.dtype is F32 for x in results(sample, **narrow)):
            return  # It makes F32 whatever goes in.
        compare(run(narrow), wide, tolerance)
    if not shape_giving(sample):
        compare(sa.jit(run)(narrow), wide, tolerance)


@each_half
def test_sums_and_numbers_do_not_round_on_the_way(half):
    x = sa.full((70_000,), 1.5, half)
    assert (x.mean().item(), x.var().item(), (x * 1e-6 * 0 + x / 1e5 * 1e5).dtype) == (1.5, 0, half)
    assert (sa.tensor([1e-3], half) * 1e6).item() == pytest.approx(1000, rel=0.01)
    assert (x[:4096] @ x[:4096]).item() == 9216
    assert sa.jit(lambda x: (x * x + 1).tanh().mean())(x).item() == pytest.approx(0.997, abs=3e-3)


@each_half
def test_a_large_product_and_its_gradient(half):
    key = sa.random.key(0)
    x, w = sa.random.normal(key, (3, 700), half), sa.random.normal(key, (700, 900), half)
    assert w.numpy().nbytes == 2 * 700 * 900
    for a, b in ((x, w), (x @ w, w.T), (w.T, w)):
        np.testing.assert_allclose(single(a @ b), single(a) @ single(b), rtol=0.01, atol=0.01)
    assert sa.grad(lambda w: (x @ w).sum())(w).dtype is half


@each_half
def test_loading_widens_unless_it_is_asked_not_to(half, tmp_path):
    tree, path = {"w": sa.tensor([1.5, -2.25], half), "n": sa.tensor([3])}, tmp_path / "file"
    sa.save(path, tree)
    single_like = tree | {"w": sa.zeros((2,))}
    loaded = [
        sa.load(path),
        sa.load(path, like=single_like),
        sa.load(path, like=tree),
        sa.load(path, dtype=BF16),
    ]
    assert [x["w"].dtype for x in loaded] == [F32, F32, half, BF16]
    assert all((x["w"].tolist(), x["n"].dtype) == ([1.5, -2.25], sa.I64) for x in loaded)
    sa.save(path, single_like)
    with pytest.raises(sa.DTypeError, match="w is F32"):
        sa.load(path, like=tree)
    assert sa.load(path, like=tree, dtype=half)["w"].dtype is half


@each_half
def test_arrays_pickles_and_graphs(half, tmp_path):
    x = sa.tensor([[1.5, -2.25]], half)
    assert x.numpy().dtype == (ml_dtypes.bfloat16 if half is BF16 else np.float16)
    assert (sa.tensor(x.numpy()).dtype, sa.tensor(x.numpy(), half).dtype) == (F32, half)
    assert repr(pickle.loads(pickle.dumps(x))) == repr(x)
    sa.trace(lambda y: sa.scan(lambda c, r: ((c * r).softmax(0), c), x[0], y @ x), x.T).save(
        tmp_path / "graph"
    )
    carry, ys = sa.Graph.load(tmp_path / "graph")(x.T)
    assert (carry.dtype, ys[0].tolist()) == (half, [1.5, -2.25])
    with pytest.raises(sa.DTypeError, match="never promote"):
        x + sa.ones((2,))


@each_half
def test_training_and_draws(half):
    draws = sa.random.uniform(sa.random.key(0), (50_000,), half)
    assert 0 < draws.min().item() < 0.01 and 0.99 < draws.max().item() < 1
    optimizer, w = sa.optim.Adam(0.1), sa.ones((3,), half)
    state = optimizer.init(w)
    for _ in range(5):
        w, state = optimizer.step(w, sa.grad(lambda w: (w[:2] ** 2).sum())(w), state)
    assert w.dtype is half and w.tolist() == pytest.approx([0.51, 0.51, 1], abs=0.02)


@pytest.mark.parametrize(
    "first_use",
    [
        "sa.ones((2,), sa.BF16)",
        "sa.load('values')['x'].astype(sa.BF16)",
        "sa.Graph.load('narrows')(sa.ones((2,)))",
        "pickle.load(open('pickled', 'rb'))",
    ],
)
def test_bfloat16_is_known_however_a_process_first_meets_it(first_use, tmp_path):
    x = sa.ones((2,), sa.BF16)
    sa.save(tmp_path / "values", {"x": x})
    sa.trace(lambda x: x.astype(sa.BF16), sa.ones((2,))).save(tmp_path / "narrows")
    (tmp_path / "pickled").write_bytes(pickle.dumps(x))
    code = f"import pickle, shapely_ad as sa; x = {first_use}; print(x.dtype.__name__, x.tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed == "BF16 [1.0, 1.0]\n"
