"""Layers without a bias, with an initialiser or in another dtype, and the edges of their ops."""

from functools import partial

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._shapes.dtypes import FLOATS
from shapely_ad._transforms.trees import leaves

from ..transforms.support import ops_of
from .references import layers as loops
from .support import assert_all_match, assert_matches, f64, gradient_of_sum

KEY = sa.random.key(0)
IMAGES = sa.random.normal(KEY, (2, 3, 5, 4))
X = IMAGES[0]
LAYERS = {
    "Linear": (partial(nn.Linear, 4, 2), X),
    "Conv1d": (partial(nn.Conv1d, 4, 2, 2, groups=2), X),
    "Conv2d": (partial(nn.Conv2d, 4, 4, 2, dilation=(1, 3), groups=4), IMAGES),
    "ConvTranspose2d": (partial(nn.ConvTranspose2d, 4, 2, 3, 2), IMAGES),
    "LayerNorm": (partial(nn.LayerNorm, 4), X),
    "GroupNorm": (partial(nn.GroupNorm, 2, 4), X),
    "BatchNorm": (partial(nn.BatchNorm, 4), X),
    "MultiHeadAttention": (partial(nn.MultiHeadAttention, 4, 2), X),
    "LSTM": (partial(nn.LSTM, 4, 2), X),
    "GRU": (partial(nn.GRU, 4, 2), X),
    "RMSNorm": (partial(nn.RMSNorm, 4), X),
    "Embedding": (partial(nn.Embedding, 4, 2), sa.arange(4)),
}


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


class Hidden(sa.Axis): ...


def outputs(layer, x):
    if isinstance(layer, nn.BatchNorm):
        return leaves([layer(x, layer.init_state(), training=mode) for mode in (True, False)])
    return leaves(layer(x))


@pytest.mark.parametrize("name", [name for name in LAYERS if name not in ("RMSNorm", "Embedding")])
def test_no_bias_acts_as_a_bias_of_zero_and_is_not_stored(name):
    build, x = LAYERS[name]
    plain, bare = build(key=KEY), build(key=KEY, bias=False)
    assert list(sa.to_dict(bare)) == [path for path in sa.to_dict(plain) if "bias" not in path]
    assert_all_match(outputs(bare, x), outputs(plain, x))
    gradient = gradient_of_sum(lambda layer: outputs(layer, x)[0], bare)
    assert sa.to_dict(gradient).keys() == sa.to_dict(bare).keys()


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_built_in_a_dtype_is_the_one_converted_to_it(name):
    build, x = LAYERS[name]
    for dtype in FLOATS:
        built = build(key=KEY, dtype=dtype)
        converted = sa.tree_map(lambda w, dtype=dtype: w.astype(dtype), build(key=KEY))
        given = x if name == "Embedding" else x.astype(dtype)
        found = leaves(built) + outputs(built, given)
        assert {y.dtype for y in found} == {dtype}
        expected = leaves(converted) + outputs(converted, given)
        assert [y.tolist() for y in found] == [y.tolist() for y in expected]


@pytest.mark.parametrize("name", LAYERS)
def test_an_initialiser_makes_the_weights_but_not_the_bias(name):
    layer = LAYERS[name][0](key=KEY, init=partial(nn.init.constant, value=3))
    for path, x in sa.to_dict(layer).items():
        assert set(x.flatten().tolist()) == {0 if "bias" in path else 3}


def test_sizes_may_be_numpy_integers():
    layer = nn.Conv2d(*np.int64([4, 2, 1, 1, 0, 1, 2]), key=KEY)
    assert repr((layer.weight.shape, layer(IMAGES).shape)) == "((2, 1, 1, 2), (2, 3, 5, 2))"


def test_a_plain_convolution_has_the_fields_that_stored_graphs_expect():
    assert list(vars(nn.Conv2d(1, 2, 3, key=KEY))) == ["weight", "bias", "stride", "padding"]


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (4, 2, 1, 3), (0, 2)])
def test_orthogonal_weights(shape):
    matrix = nn.init.orthogonal(KEY, shape, sa.F64, gain=2).flatten(1).numpy()
    gram = min(matrix @ matrix.T, matrix.T @ matrix, key=len)
    assert_matches(gram, 4 * np.eye(len(gram)))


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_recurrence_keeps_names_and_equals_its_steps(cell):
    layer = cell(4, Hidden(2), key=KEY, reverse=True)
    x, mask = X.realize(Batch, Time, 4), sa.tensor([True, False, True, True, False])
    out, last = layer(x, mask=mask)
    assert repr(out.shape) == repr((Batch(3), Time(5), Hidden(2)))
    state = None
    for t in (3, 2, 0):
        state = layer.step(x[:, t], state)
        assert_matches(out[:, t], leaves(state)[0].numpy())
    assert not out.numpy()[:, [1, 4]].any()
    assert_all_match(leaves(last), leaves(state))
    assert {repr(h.shape) for h in leaves((last, state))} == {repr((Batch(3), Hidden(2)))}
    assert_all_match(leaves(layer(x[:, :0], last)[1]), leaves(last))


def test_a_query_with_no_key_gives_zeros_and_no_gradient():
    q, barred = IMAGES[0], sa.tensor([[0], [-np.inf], [0], [0], [0]])
    for options in ({"mask": barred == 0}, {"bias": barred}):
        f = partial(nn.attention, k=q * 1e4, v=q, **options)
        assert not f(q).numpy()[:, 1].any()
        gradient = gradient_of_sum(f, q).numpy()
        assert np.isfinite(gradient).all() and not gradient[:, 1].any()


def test_keys_broadcast_over_a_batch_of_queries():
    memory = IMAGES[:1, :1]
    expected = loops.attention(IMAGES.numpy(), *[memory.numpy().repeat(2, 0)] * 2)
    assert_matches(nn.attention(IMAGES, memory, memory), expected)


def test_binary_cross_entropy_is_smooth_at_zero():
    slope = sa.grad(lambda x: nn.binary_cross_entropy(x, f64(0.25)))
    assert (slope(f64(0)).item(), sa.grad(slope)(f64(0)).item()) == (0.25, 0.25)


def test_a_zero_vector_has_no_direction_and_a_finite_gradient():
    zero = sa.zeros((3,))
    assert nn.normalize(zero).tolist() == [0, 0, 0]
    assert gradient_of_sum(partial(nn.normalize, eps=0.5), zero).tolist() == [2, 2, 2]


def test_bicubic_resizing_keeps_a_flat_image_and_overshoots_an_edge():
    edge = sa.tensor([0.0, 0, 1, 1]).reshape(1, 1, 4, 1)
    # Keys' cubic at 1.25 and 1.75 pixels from its centre.
    assert nn.resize(edge, (1, 8), "bicubic").flatten().tolist()[:3] == [0, -9 / 256, -27 / 256]
    assert_matches(nn.resize(edge * 0 + 2, 3, "bicubic"), np.full((1, 3, 3, 1), 2, np.float32))


ONES = sa.ones((4,))
COMPOSITES = {
    "conv1d": lambda x: nn.conv1d(x, X[:2, :2, :2], dilation=2, groups=2),
    "attention": lambda x: nn.attention(x, X[:1], X[:1], causal=True),
    "rms_norm": lambda x: nn.rms_norm(x, ONES),
    "group_norm": lambda x: nn.group_norm(x, 2, ONES, ONES),
    "normalize": nn.normalize,
    "cosine_similarity": lambda x: nn.cosine_similarity(x, x),
    "cross_entropy": lambda x: nn.cross_entropy(x, X.argmax(2), 0, 0.1, "none", weight=ONES),
    "binary_cross_entropy": lambda x: nn.binary_cross_entropy(x, x),
    "conv2d": lambda x: nn.conv2d(x, IMAGES[..., :2], padding="same", dilation=2, groups=2),
    "conv_transpose2d": lambda x: nn.conv_transpose2d(x, x, 2, 1),
    "resize": lambda x: nn.resize(x, 7, "bilinear"),
    "adaptive_avg_pool": lambda x: nn.adaptive_avg_pool(x, 2),
}


@pytest.mark.parametrize("op", COMPOSITES)
def test_an_op_is_one_step(op):
    takes_images = op.endswith(("2d", "resize", "pool"))
    assert list(ops_of(sa.trace(COMPOSITES[op], IMAGES if takes_images else X))) == [op]


def test_fused_kernels_give_the_same_at_a_larger_size():
    def f(x):
        y = nn.conv2d(x, IMAGES.reshape(8, 3, 5, 1), padding="same", dilation=2, groups=8)
        y = nn.conv_transpose2d(nn.resize(y, (32, 13)), IMAGES.reshape(1, 3, 5, 8), 2, 1)
        return y.sin().mean()

    x = sa.random.normal(KEY, (2, 16, 16, 8)) / 20
    assert_all_match(sa.jit(sa.value_and_grad(f))(x), sa.value_and_grad(f)(x))


LABELS = sa.tensor([0, 9, 1])
REFUSALS = [
    (lambda: nn.conv2d(IMAGES, IMAGES, groups=3), sa.ShapeError, "2 filters do not split into 3"),
    (lambda: nn.conv2d(IMAGES, IMAGES, dilation=0), sa.ShapeError, "dilation must be at least 1"),
    (
        lambda: nn.conv1d(X, X, dilation=2),
        sa.ShapeError,
        "window's length is 9, but axis 1 is only 5",
    ),
    (lambda: nn.conv1d(IMAGES, X), sa.ShapeError, r"\(batch, length, channels\)"),
    (lambda: nn.conv1d(X, X, padding=(1, 2, 3)), TypeError, r"\(before, after\)"),
    (lambda: nn.conv_transpose2d(IMAGES, IMAGES, 2, 0, 2), sa.ShapeError, "less than the stride"),
    (lambda: nn.conv_transpose2d(IMAGES, IMAGES, 1, 3), sa.ShapeError, "cut axis 1 to -1"),
    (lambda: nn.resize(IMAGES, 2, "area"), ValueError, "mode must be .*not 'area'"),
    (lambda: nn.resize(IMAGES[:, :0], 2), ValueError, "no pixels"),
    (lambda: nn.attention(X, X[:2], X[:2]), sa.ShapeError, "3 query heads cannot share 2"),
    (lambda: nn.attention(X, X, X, X @ X.mT), sa.DTypeError, "the mask must be Bool"),
    (lambda: nn.attention(X, X, X, scale="1"), TypeError, "scale must be a Python number"),
    (lambda: nn.group_norm(ONES, 2, ONES, ONES), sa.ShapeError, "Add a batch"),
    (lambda: nn.cross_entropy(X[:, 0], LABELS, ignore_index=8), IndexError, "index 9 is out"),
    (lambda: nn.cross_entropy(X[:, 0], LABELS, weight=ONES), IndexError, "index 9 is out"),
    (lambda: nn.cross_entropy(X[:, 0], LABELS, 9, 1.5), ValueError, "from 0 to 1, but is 1.5"),
    (lambda: nn.l1_loss(X, X, None), ValueError, "reduction must be .*not NoneType"),
    (lambda: nn.huber_loss(X, X, delta=0), ValueError, "delta must be positive"),
    (lambda: nn.Linear(2, 3, key=KEY, bias="no"), TypeError, "bias must be True or False"),
    (lambda: nn.Linear(2, 3, key=KEY, dtype=sa.I64), sa.DTypeError, "a float dtype"),
    (lambda: nn.Linear(2, 3, key=KEY, init="xavier"), TypeError, "init is a function"),
    (lambda: nn.Linear(2, 3, key=KEY, init=lambda *_: ONES), sa.ShapeError, r"asked for \(2, 3\)"),
    (lambda: nn.Linear(2, 3, key=KEY, init=lambda *_: 0.0), TypeError, "must give a Tensor"),
    (lambda: nn.LayerNorm(2, init=nn.init.normal), TypeError, "give key= too"),
    (lambda: nn.init.normal(KEY, (2,), std=-1), ValueError, "std must be finite and not negative"),
    (lambda: nn.init.uniform(KEY, (2,), low=2), ValueError, "low must not exceed high"),
    (lambda: nn.init.kaiming_normal(KEY, (2, 2), mode="in"), ValueError, "mode is 'in'"),
    (lambda: nn.LSTM(4, 2, key=KEY)(ONES), sa.ShapeError, "call step"),
    (lambda: nn.LSTM(4, 4, key=KEY)(X, (X[:, 0],) * 3), TypeError, "has 3 items"),
    (lambda: nn.GRU(4, 4, key=KEY)(X, X[0]), sa.ShapeError, "the state has 5 where"),
]


@pytest.mark.parametrize(("call", "error", "words"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
