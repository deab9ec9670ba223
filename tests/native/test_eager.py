"""Large eager ops, which run on kernels, against the same ops step by step on NumPy."""

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._engines.cpu.native import compiler
from tests.kernels.support import run_python
from tests.native.support import assert_close, normal, on_numpy, threads, with_gradients

ROWS, WIDTH = 301, 259
LABELS = sa.arange(ROWS) % WIDTH
CASES = {
    "broadcast product": lambda x, w: x * w,
    "quotient": lambda x, w: w / (x * x + 1),
    "square of a view": lambda x, w: (x.T**2).T + w,
    "power": lambda x, w: x.abs() ** w,
    "sin": lambda x, w: (x + w).sin(),
    "maximum": lambda x, w: sa.maximum(x.round(), w.round()) + x.relu(),
    "gelu of a slice": lambda x, w: x[:, ::-1].gelu() * w,
    "max": lambda x, w: x.max(0) * w + x.min(),
    "softmax": lambda x, w: x.softmax(1) * w + x.log_softmax(0),
    "layer norm": lambda x, w: nn.layer_norm(x, w, w),
    "batch norm": lambda x, w: sum(nn.batch_norm(x, w, w)),
    "cross-entropy": lambda x, w: nn.cross_entropy(x + w, LABELS),
    "cumsum": lambda x, w: x.cumsum(0) + (x * w).cumsum(1),
    "concat and pad": lambda x, w: (
        sa.concat((x, x, x.flip(0)), 1).pad([(1, 2), (3, 0)], 2.0) * w[0]
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    tensors = sa.tensor(normal(ROWS, WIDTH)), sa.tensor(normal(WIDTH))
    with on_numpy():
        expected = with_gradients(CASES[name], *tensors)
    for got, reference in zip(with_gradients(CASES[name], *tensors), expected, strict=True):
        assert got.dtype == reference.dtype
        assert_close(got, reference)


def test_a_compiled_pullback_can_be_mapped_and_differentiated():
    x, cotangents = sa.tensor(normal(100, 100)), sa.tensor(normal(2, 100, 100))

    def results():
        _, pullback = sa.vjp(lambda x: x.softmax(1).tanh(), x)
        return *sa.vmap(pullback)(cotangents), sa.grad(lambda ct: pullback(ct)[0].norm())(x)

    with on_numpy():
        expected = results()
    for got, reference in zip(results(), expected, strict=True):
        assert_close(got.numpy(), reference.numpy())


def test_a_bad_label_is_still_reported():
    with pytest.raises(IndexError, match="259"):
        nn.cross_entropy(sa.tensor(normal(ROWS, WIDTH)), LABELS + 1)


@pytest.mark.parametrize("dtype", [sa.BF16, sa.F16])
def test_sixteen_bits_convert_as_in_numpy(dtype):
    numpy_dtype = sa.zeros((), dtype).numpy().dtype
    with np.errstate(all="ignore"):
        every = np.arange(1 << 16, dtype=np.uint16).view(numpy_dtype)
        wide = every.astype(np.float32)
        ties = wide[:-1] / 2 + wide[1:] / 2
        others = np.random.default_rng(0).integers(0, 1 << 32, 1 << 16, np.uint32).view(np.float32)
        values = np.concatenate(
            [wide, ties, np.nextafter(ties, 0), others, [65519, 65520]], dtype="f"
        )
        narrow = values.astype(numpy_dtype).astype(np.float32)
    got = sa.tensor(values).astype(dtype).numpy().astype(np.float32)
    for ours, theirs in ((sa.tensor(every, dtype).astype(sa.F32).numpy(), wide), (got, narrow)):
        np.testing.assert_array_equal(ours, theirs)
        assert (np.signbit(ours) == np.signbit(theirs))[~np.isnan(theirs)].all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("axis", [0, 1])
def test_orders_keep_ties_and_put_nan_last(dtype, axis):
    values = (normal(170, 400) * 20).round().astype(dtype)
    if dtype is np.int32:
        values[::7, ::5], values[3::9, 1::11] = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        values[::17, ::15], values[3::9, 1::11], values[5::9, 1::11] = np.nan, np.inf, -np.inf
        values[34] = -np.nan
    x = sa.tensor(values)

    def results():
        orders = [x.argsort(axis, descending) for descending in (False, True)]
        tops = [x.top_k(count, axis)[1] for count in (0, 1, 10, 100)]
        return *orders, *tops, x.sort(axis), x.argmax(axis), x.cumsum(axis)

    with on_numpy():
        expected = results()
    with threads(3):
        for got, reference in zip(results(), expected, strict=True):
            np.testing.assert_array_equal(got.numpy(), reference.numpy(), strict=True)


def test_small_tensors_never_wait_for_a_compiler():
    script = """
        import sys
        import shapely_ad as sa

        def loss(x):
            y = sa.nn.attention(x, x, x, causal=True).gelu().softmax(-1) @ x.mT
            return sa.nn.conv2d(y, y[:, :3, :3]).cumsum(1).sum()

        sa.grad(loss)(sa.ones((2, 8, 16, 16)))
        print({"llvmlite", "numba"} & set(sys.modules))
    """
    assert run_python(script) == "set()"


@pytest.mark.parametrize("transform", [lambda f: f, sa.jit])
def test_a_new_batch_size_or_length_compiles_nothing(transform):
    attention, norm = nn.MultiHeadAttention(64, 4, key=sa.random.key(0)), nn.LayerNorm(64)

    def loss(layers, x):
        y = layers[1](x + layers[0](x)).gelu()
        return ((y @ y.mT).softmax(-1) @ x).square().mean()

    gradient = transform(sa.grad(loss))
    gradient((attention, norm), sa.ones((16, 96, 64)))
    known = set(compiler._addresses)
    for shape in ((24, 64, 64), (13, 100, 64), (9, 200, 64)):
        gradient((attention, norm), sa.ones(shape))
    assert set(compiler._addresses) == known
