"""Layers with trained weights, their state, and their gradients."""

import pickle

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._transforms.trees import leaves, with_leaves

from .differences import check_derivatives
from .references import networks as loops
from .support import assert_all_match, assert_matches, gradient_of_sum

KEY = sa.random.key(0)
IMAGES = np.random.default_rng(0).normal(size=(2, 3, 3, 4))


def trained(layer):
    """The layer in float64, with no weight left at 0 or 1."""
    rng = np.random.default_rng(1)
    return sa.tree_map(lambda w: sa.tensor(rng.normal(size=w.shape)), layer)


def attention(weights, x, **options):
    return loops.attention(list(zip(weights[::2], weights[1::2], strict=True)), 2, x, **options)


LAYERS = {
    "Linear": (nn.Linear(4, 2, key=KEY), lambda w, x: x @ w[0] + w[1]),
    "Conv2d": (
        nn.Conv2d(4, 2, (2, 3), (2, 1), "full", key=KEY),
        lambda w, x: loops.conv2d(x, w[0], (2, 1), "full") + w[1],
    ),
    "LayerNorm": (nn.LayerNorm(4, eps=0.5), lambda w, x: loops.layer_norm(x, *w, eps=0.5)),
    "MultiHeadAttention": (
        nn.MultiHeadAttention(4, 2, key=KEY, causal=True),
        lambda w, x: attention(w, x, causal=True),
    ),
    "Sequential": (
        nn.Sequential(nn.Linear(4, 2, key=KEY), sa.Tensor.tanh, nn.Dropout(0.5), nn.LayerNorm(2)),
        lambda w, x: loops.layer_norm(np.tanh(x @ w[0] + w[1]), *w[2:]),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_values_and_derivatives_in_the_weights(name):
    layer, x = trained(LAYERS[name][0]), sa.tensor(IMAGES)
    weights = leaves(layer)
    assert_matches(layer(x), LAYERS[name][1]([w.numpy() for w in weights], IMAGES))
    check_derivatives(lambda ws: [with_leaves(layer, ws)(x)], weights, np.random.default_rng(0))
    assert type(gradient_of_sum(lambda layer: layer(x), layer)) is type(layer)


@pytest.mark.parametrize("name", LAYERS)
def test_layers_are_frozen_also_after_pickling(name):
    layer = LAYERS[name][0]
    restored = pickle.loads(pickle.dumps(layer))
    assert_all_match(leaves(restored), leaves(layer))
    for module in (layer, restored):
        with pytest.raises(AttributeError, match=r"sa\.replace"):
            module.weight = sa.ones(1)
        with pytest.raises(AttributeError, match="frozen"):
            delattr(module, next(iter(vars(module))))


def test_a_subclass_sets_fields_until_its_own_init_ends():
    class Scaled(nn.Linear):
        def __init__(self):
            super().__init__(2, 2, key=KEY)
            self.gain = 3

    layer = Scaled()
    with pytest.raises(AttributeError, match="Scaled is frozen"):
        layer.gain = 4
    assert (layer.gain, sa.replace(layer, gain=4).gain) == (3, 4)


@pytest.mark.parametrize(("padding", "counts"), [(-1, [0, 0, 2]), (0, [0, 0, 2]), (2, [0, 0, 0])])
def test_padding_of_an_embedding_gets_no_gradient(padding, counts):
    layer = nn.Embedding(3, 1, key=KEY, padding_index=padding)
    gradient = gradient_of_sum(lambda layer: layer(sa.tensor([2, padding, 2])), layer)
    assert gradient.weight[:, 0].tolist() == counts


def test_batch_norm_trains_its_state_and_then_uses_it():
    layer, x = trained(nn.BatchNorm(4, momentum=0.25)), sa.tensor(IMAGES)
    scale, shift = layer.weight.numpy(), layer.bias.numpy()
    expected, mean, variance = loops.batch_norm(IMAGES, scale, shift)
    mean, variance = mean / 4, 0.75 + variance / 4
    y, state = layer(x, layer.init_state(), training=True)
    assert_all_match([y, state.mean, state.variance], [expected, mean, variance])
    y, after = layer(x, state, training=False)
    assert_matches(y, (IMAGES - mean) / np.sqrt(variance + 1e-5) * scale + shift)
    assert_all_match(leaves(after), leaves(state))
    leak = gradient_of_sum(lambda x: layer(x, state, training=True)[1].mean, x)
    assert not leak.numpy().any()


def test_dropout_keeps_the_mean():
    y = nn.Dropout(0.2)(sa.ones(20_000), key=KEY).numpy()
    assert set(y) == {0, 1.25}
    assert y.mean() == pytest.approx(1, abs=0.015)


def test_each_dropout_of_a_sequential_gets_its_own_key():
    model = nn.Sequential(nn.Dropout(0.5), nn.Sequential(nn.Dropout(0.5), nn.Dropout(0.5)))
    assert (model(sa.ones(20_000), key=KEY).numpy() > 0).mean() == pytest.approx(1 / 8, abs=0.01)


@pytest.mark.parametrize("length", [0, 2, 3, 5])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("masked", [False, True])
def test_attention_to_a_memory(length, causal, masked):
    rng = np.random.default_rng(0)
    layer = trained(nn.MultiHeadAttention(4, 2, key=KEY, causal=causal))
    x, memory = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, length, 4))
    mask = (rng.random((2, 3, length)) < 0.7) & np.array([[True], [False], [True]])
    weights = [w.numpy() for w in leaves(layer)]

    def f(xs):
        return [layer(*xs, mask=sa.tensor(mask) if masked else None)]

    xs = [sa.tensor(x), sa.tensor(memory)]
    expected = attention(weights, x, memory=memory, mask=mask if masked else True, causal=causal)
    assert_matches(f(xs)[0], expected)
    check_derivatives(f, xs, rng)
