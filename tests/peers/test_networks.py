"""The ops and layers of `sa.nn` beside PyTorch's, over random shapes and at the edges."""

import math
import random
import zlib
from functools import partial

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn

torch = pytest.importorskip("torch")

from torch.nn import functional  # noqa: E402

from .cases import Draw  # noqa: E402
from .test_pytorch import assert_close, compare, torch_gradients  # noqa: E402

TRIALS = 25
KEY = sa.random.key(0)
REDUCTIONS = ("mean", "sum", "none")
CASES = {}


def case(*names):
    return lambda function: CASES.update({name: partial(function, name=name) for name in names})


def channels_first(f):
    """PyTorch's `f` for tensors with their channels last."""
    return lambda **xs: f(*(x.movedim(-1, 1) for x in xs.values())).movedim(1, -1)


def pair(draw, low, high):
    return draw.rng.randint(low, high), draw.rng.randint(low, high)


@case("conv1d", "conv2d")
def convolution(draw, name):
    rank, groups = int(name[4]), draw.rng.randint(1, 3)
    window, stride, dilation, padding = (pair(draw, low, 3)[:rank] for low in (1, 1, 1, 0))
    depth, each = pair(draw, 1, 2)
    x = draw.floats(draw.size(0), *(draw.size(7) for _ in window), depth * groups)
    if draw.rng.random() < 0.25:
        stride, padding = (1,) * rank, "same"
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    ours = {k: v[0] if rank == 1 and v != "same" else v for k, v in options.items()}
    return (
        lambda x, w: getattr(nn, name)(x, w, groups=groups, **ours),
        channels_first(partial(getattr(functional, name), groups=groups, **options)),
        {"x": x, "w": draw.floats(each * groups, *window, depth)},
    )


@case("conv_transpose2d")
def transposed(draw, name):
    window, stride = pair(draw, 1, 4), pair(draw, 1, 3)
    padding = tuple(draw.rng.randint(0, (side - 1) // 2) for side in window)
    options = {"stride": stride, "padding": padding}
    options["output_padding"] = tuple(map(draw.rng.randrange, stride))
    x = draw.floats(draw.size(0), draw.size(), draw.size(), draw.size())
    return (
        lambda x, w: nn.conv_transpose2d(x, w, **options),
        channels_first(lambda x, w: functional.conv_transpose2d(x, w.transpose(0, 1), **options)),
        {"x": x, "w": draw.floats(draw.size(), *window, x.shape[3])},
    )


@case("nearest", "bilinear", "bicubic", "adaptive_avg_pool")
def resizing(draw, name):
    size, inputs = pair(draw, 1, 9), {"x": draw.floats(draw.size(0), *pair(draw, 1, 9), 2)}
    if name == "adaptive_avg_pool":
        theirs = partial(functional.adaptive_avg_pool2d, output_size=size)
        return partial(nn.adaptive_avg_pool, size=size), channels_first(theirs), inputs
    theirs = partial(functional.interpolate, size=size, mode=name)
    return partial(nn.resize, size=size, mode=name), channels_first(theirs), inputs


@case("attention")
def attention(draw, name):
    batch, (groups, each), (time, length) = draw.shape(most=2), pair(draw, 1, 3), pair(draw, 0, 4)
    width, scores = draw.size(), (*batch, groups * each, time, length)
    causal, scale = draw.rng.random() < 0.5, draw.rng.choice((None, 0.3))
    inputs = {
        "q": draw.floats(*scores[:-1], width),
        "k": draw.floats(*batch, groups, length, width),
        "v": draw.floats(*batch, groups, length, draw.size()),
    }
    if draw.rng.random() < 0.6:
        inputs["mask"] = draw.floats(*draw.stretchable(scores)) > 0
    if draw.rng.random() < 0.4:
        inputs["bias"] = draw.floats(*draw.stretchable(scores))

    def theirs(q, k, v, mask=True, bias=0.0):
        allowed = torch.ones(scores, dtype=torch.bool).tril(length - time if causal else length)
        added = torch.where(allowed & mask, torch.zeros(scores, dtype=q.dtype) + bias, -math.inf)
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return functional.scaled_dot_product_attention(
                q, k, v, added, scale=scale, enable_gqa=True
            )

    return partial(nn.attention, causal=causal, scale=scale), theirs, inputs


@case("rms_norm")
def rms_norm(draw, name):
    x = draw.floats(draw.size(0), *draw.shape(least=1, most=2))
    theirs = lambda x, scale: functional.rms_norm(x, scale.shape, scale, 1e-6)  # noqa: E731
    return nn.rms_norm, theirs, {"x": x, "scale": draw.floats(x.shape[-1])}


@case("group_norm")
def group_norm(draw, name):
    groups = draw.rng.randint(1, 3)
    width = groups * draw.size(3)
    x = draw.floats(draw.size(), *draw.shape(most=2), width)

    def theirs(x, scale, shift):
        first = x.movedim(-1, 1).contiguous()
        return functional.group_norm(first, groups, scale, shift).movedim(1, -1)

    inputs = {"x": x, "scale": draw.floats(width), "shift": draw.floats(width)}
    return partial(nn.group_norm, groups=groups), theirs, inputs


@case("normalize", "cosine_similarity")
def directions(draw, name):
    x, axis = draw.along()
    if name == "normalize":
        return (
            partial(nn.normalize, axis=axis),
            lambda x: functional.normalize(x, dim=axis),
            {"x": x},
        )
    return (
        partial(nn.cosine_similarity, axis=axis),
        lambda a, b: functional.cosine_similarity(a, b, axis),
        {"a": x, "b": draw.floats(*draw.stretchable(x.shape))},
    )


@case("cross_entropy")
def cross_entropy(draw, name):
    shape, classes = draw.shape(most=2), draw.size(2)
    ignored, smoothing = draw.rng.choice((None, 0, -100)), draw.rng.choice((0.0, 0.2))
    labels = draw.positions(*shape, into=classes)
    if ignored is not None:
        labels = np.where(draw.floats(*shape) > 0.5, ignored, labels)
        labels.flat[0] = 1
    options = {"label_smoothing": smoothing, "reduction": draw.rng.choice(REDUCTIONS)}
    weight = draw.rng.choice((None, draw.floats(classes, low=0.2)))

    def ours(logits, labels):
        weights = None if weight is None else sa.tensor(weight)
        return nn.cross_entropy(logits, labels, ignored, weight=weights, **options)

    def theirs(logits, labels):
        weights = None if weight is None else torch.tensor(weight)
        rows, skipped = logits.reshape(-1, classes), -1 if ignored is None else ignored
        losses = functional.cross_entropy(
            rows, labels.flatten(), weights, ignore_index=skipped, **options
        )
        return losses.reshape(shape) if losses.ndim else losses

    return ours, theirs, {"logits": draw.floats(*shape, classes), "labels": labels}


@case("binary_cross_entropy", "mse_loss", "l1_loss", "huber_loss")
def pair_loss(draw, name):
    shape, options = draw.shape(most=3), {"reduction": draw.rng.choice(REDUCTIONS)}
    options |= {"delta": 0.7} if name == "huber_loss" else {}
    theirs = getattr(functional, name + "_with_logits" * name.startswith("binary"))
    return (
        lambda a, b: getattr(nn, name)(a, b, **options),
        lambda a, b: theirs(a, b, **options),
        {"a": draw.floats(*shape), "b": draw.floats(*shape, low=0) / 1.5},
    )


@case("LSTM", "GRU")
def recurrent(draw, name):
    (batch, time), (n_in, hidden) = pair(draw, 1, 4), pair(draw, 1, 3)
    reverse, bias = (draw.rng.random() < 0.5 for _ in "ab")
    layer = getattr(nn, name)(n_in, hidden, key=KEY, reverse=reverse, bias=bias, dtype=sa.F64)
    peer = getattr(torch.nn, name)(n_in, hidden, bias=bias, batch_first=True, dtype=torch.float64)
    inputs = {path: draw.floats(*x.shape) for path, x in sa.to_dict(layer).items()}
    inputs |= {"x": draw.floats(batch, time, n_in), "h": draw.floats(batch, hidden)}

    def ours(x, h, **weights):
        outputs, state = sa.replace(layer, **weights)(x, (h, -h) if name == "LSTM" else h)
        return sa.concat([outputs.flatten(1), *(state if name == "LSTM" else [state])], 1)

    def theirs(x, h, **weights):
        turned = partial(torch.flip, dims=[1] * reverse)
        arguments = turned(x), (h[None], -h[None]) if name == "LSTM" else h[None]
        held = {f"{path}_l0": w.t() for path, w in weights.items()}
        outputs, state = torch.func.functional_call(peer, held, arguments)
        last = torch.cat(state, 2) if name == "LSTM" else state
        return torch.cat([turned(outputs).flatten(1), last[0]], 1)

    return ours, theirs, inputs


@pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")
@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(name):
    draw = Draw(random.Random(name), np.random.default_rng(zlib.crc32(name.encode())))
    for _ in range(TRIALS):
        compare(*CASES[name](draw), draw)


HUGE = np.array([[1e30, -1e30, 0], [800, 801, -800], [0, -math.inf, 1]])
EDGES = {
    "huge logits": ("cross_entropy", HUGE, np.int64([1, 0, 2]), {"reduction": "none"}),
    "huge smoothed logits": ("cross_entropy", HUGE[:2], np.int64([0, 2]), {"label_smoothing": 0.1}),
    "every label ignored": ("cross_entropy", HUGE, np.int64([7] * 3), {"ignore_index": 7}),
    "no labels": ("cross_entropy", HUGE[:0], np.int64([]), {}),
    "huge binary logits": (
        "binary_cross_entropy",
        HUGE[:2],
        np.array([[1, 1, 0.3], [0, 0.5, 0]]),
        {"reduction": "none"},
    ),
    "no differences": ("l1_loss", HUGE[:0], HUGE[:0], {"reduction": "sum"}),
    "equal values": ("huber_loss", HUGE[1], HUGE[1], {}),
}


@pytest.mark.parametrize("edge", EDGES)
def test_losses_at_the_edges(edge):
    name, x, targets, options = EDGES[edge]
    theirs = getattr(functional, name + "_with_logits" * name.startswith("binary"))
    ours = lambda x: getattr(nn, name)(x, sa.tensor(targets), **options)  # noqa: E731
    given = torch.tensor(x, requires_grad=True)
    expected = theirs(given, torch.tensor(targets), **options)
    assert_close(ours(sa.tensor(x)), expected, "the value")
    gradient = sa.grad(lambda x: ours(x).sum())(sa.tensor(x))
    assert_close(gradient, torch_gradients(expected.sum(), [given])[0], "the gradient")


def test_nearest_picks_the_same_pixels_in_float32():
    for old in range(1, 40):
        row = np.arange(old, dtype=np.float32)
        for new in range(1, 90):
            ours = nn.resize(sa.tensor(row.reshape(1, 1, old, 1)), (1, new))
            theirs = functional.interpolate(torch.tensor(row.reshape(1, 1, 1, old)), (1, new))
            assert ours.flatten().tolist() == theirs.flatten().tolist(), (old, new)


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_a_mask_does_what_packing_does(name):
    peer = getattr(torch.nn, name)(2, 3, batch_first=True, bidirectional=True, dtype=torch.float64)
    x, lengths = torch.randn(3, 4, 2, dtype=torch.float64), [4, 1, 3]
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
    outputs, state = peer(packed)
    outputs = torch.nn.utils.rnn.pad_packed_sequence(outputs, batch_first=True)[0]
    mask = sa.arange(4) < sa.tensor(lengths)[:, None]
    for way, suffix in enumerate(("_l0", "_l0_reverse")):
        layer = getattr(nn, name)(2, 3, key=KEY, reverse=bool(way), dtype=sa.F64)
        weights = {p: sa.tensor(getattr(peer, p + suffix).detach().t()) for p in sa.to_dict(layer)}
        ours, last = sa.from_dict(weights, like=layer)(sa.tensor(x), mask=mask)
        assert_close(ours, outputs.chunk(2, -1)[way], "the outputs")
        assert_close(
            *((last[1], state[1][way]) if name == "LSTM" else (last, state[way])), "the state"
        )


@pytest.mark.parametrize(
    "name", ["xavier_uniform", "xavier_normal", "kaiming_uniform", "kaiming_normal"]
)
@pytest.mark.parametrize(
    ("shape", "their_shape"), [((90, 300), (300, 90)), ((80, 3, 3, 30), (80, 30, 3, 3))]
)
def test_initialisers_have_the_same_spread(name, shape, their_shape):
    generator = torch.Generator().manual_seed(0)
    theirs = getattr(torch.nn.init, f"{name}_")(torch.empty(their_shape), generator=generator)
    assert getattr(nn.init, name)(KEY, shape).numpy().std() == pytest.approx(
        theirs.std().item(), rel=0.03
    )
