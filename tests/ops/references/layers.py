"""Convolutions with options, resizing, attention, more norms and losses, and recurrence."""

import math

import numpy as np

from . import networks
from .networks import pair


def conv2d(x, filters, stride=1, padding="valid", dilation=1, groups=1):
    """A plain convolution, with zeros in the gaps and outside each filter's group."""
    (count, height, width, depth), (down, across) = filters.shape, pair(dilation)
    shape = count, (height - 1) * down + 1, (width - 1) * across + 1, depth * groups
    full = np.zeros(shape, x.dtype)
    for out in range(count):
        first = out // (count // groups) * depth
        full[out, ::down, ::across, first : first + depth] = filters[out]
    return networks.conv2d(x, full, stride, padding)


def conv1d(x, filters, stride=1, padding="valid", dilation=1, groups=1):
    return conv2d(x[:, None], filters[:, None], (1, stride), (0, padding), dilation, groups)[:, 0]


def conv_transpose2d(x, filters, stride=1, padding=0, output_padding=0):
    sides = zip(
        x.shape[1:3], filters.shape[1:3], *map(pair, (stride, padding, output_padding)), strict=True
    )
    size = [(n - 1) * s + k - 2 * p + extra for n, k, s, p, extra in sides]
    out = np.zeros((len(x), *size, len(filters)), x.dtype)
    for r, c, i, j in np.ndindex(*x.shape[1:3], *filters.shape[1:3]):
        row, column = np.multiply((r, c), stride) + np.subtract((i, j), padding)
        if 0 <= row < size[0] and 0 <= column < size[1]:
            out[:, row, column] += x[:, r, c] @ filters[:, i, j].T
    return out


def _mixed(x, size, row):
    """`row(i, old, new)` gives the weight of each old position in the new position `i`."""
    down, across = (
        np.array([row(i, old, new) for i in range(new)], x.dtype)
        for old, new in zip(x.shape[1:3], pair(size), strict=True)
    )
    return np.einsum("ih,jw,nhwc->nijc", down, across, x)


def resize(x, size, mode="nearest"):
    def row(i, old, new):
        if mode == "nearest":
            return np.arange(old) == i * old // new
        centre = np.clip((i + 0.5) * old / new - 0.5, 0, old - 1)
        return np.maximum(1 - abs(np.arange(old) - centre), 0)

    return _mixed(x, size, row)


def adaptive_avg_pool(x, size):
    def row(i, old, new):
        inside = (np.arange(1, old + 1) * new > i * old) & (np.arange(old) * new < (i + 1) * old)
        return inside / inside.sum()

    return _mixed(x, size, row)


def attention(q, k, v, mask=True, causal=False, scale=None, bias=0.0):
    time, length = q.shape[-2], k.shape[-2]
    mask, bias = (np.broadcast_to(x, (*q.shape[:-1], length)) for x in (mask, bias))
    out = np.zeros((*q.shape[:-1], v.shape[-1]), q.dtype)
    for *batch, head, t in np.ndindex(q.shape[:-1]):
        own, shared = (*batch, head, t), (*batch, head * k.shape[-3] // q.shape[-3])
        seen = mask[own] & (np.arange(length) <= (t + length - time if causal else length))
        scores = k[shared] @ q[own] * (scale or 1 / math.sqrt(max(q.shape[-1], 1))) + bias[own]
        weights = np.exp(scores[seen])
        out[own] = weights / weights.sum() @ v[shared][seen]
    return out


def rms_norm(x, scale, eps=1e-6):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * scale


def group_norm(x, groups, scale, shift, eps=1e-5):
    axes = tuple(range(1, x.ndim))
    parts = [
        (part - part.mean(axes, keepdims=True)) / np.sqrt(part.var(axes, keepdims=True) + eps)
        for part in np.split(x, groups, -1)
    ]
    return np.concatenate(parts, -1) * scale + shift


def normalize(x, axis=-1, eps=1e-12):
    return x / np.maximum(np.linalg.norm(x, axis=axis, keepdims=True), eps)


def cosine_similarity(a, b):
    return (normalize(a) * normalize(b)).sum(-1)


def _reduced(losses, reduction):
    return losses if reduction == "none" else getattr(losses, reduction)()


def cross_entropy(
    logits, labels, ignore_index=None, label_smoothing=0.0, reduction="mean", weight=1
):
    classes, weight = logits.shape[-1], np.asarray(weight, logits.dtype)
    chosen, counts = labels[..., None] == np.arange(classes), (labels != ignore_index)[..., None]
    targets = (chosen * (1 - label_smoothing) + label_smoothing / max(classes, 1)) * counts * weight
    losses = (
        targets.astype(logits.dtype) * (np.log(np.exp(logits).sum(-1, keepdims=True)) - logits)
    ).sum(-1)
    if reduction == "mean":
        return losses.sum() / (chosen * counts * weight).sum()
    return _reduced(losses, reduction)


def binary_cross_entropy(logits, targets, reduction="mean"):
    p = _sigmoid(logits)
    return _reduced(-targets * np.log(p) - (1 - targets) * np.log(1 - p), reduction)


def l1_loss(a, b, reduction="mean"):
    return _reduced(abs(a - b), reduction)


def huber_loss(a, b, reduction="mean", delta=1.0):
    within = np.minimum(abs(a - b), delta)
    return _reduced(within * (abs(a - b) - within / 2), reduction)


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(weights, x, h, c):
    i, f, g, o = np.split(x @ weights[0] + h @ weights[1], 4, -1)
    c = _sigmoid(f) * c + _sigmoid(i) * np.tanh(g)
    return _sigmoid(o) * np.tanh(c), c


def gru_step(weights, x, h):
    (xr, xz, xn), (hr, hz, hn) = np.split(x @ weights[0], 3, -1), np.split(h @ weights[1], 3, -1)
    z = _sigmoid(xz + hz)
    return ((1 - z) * np.tanh(xn + _sigmoid(xr + hr) * hn) + z * h,)


def recur(step, weights, x, *state):
    """For `(time, features)`: the outputs, and then the last state."""
    outputs = np.zeros((len(x), len(state[0])), x.dtype)
    for t, row in enumerate(x):
        state = step(weights, row, *state)
        outputs[t] = state[0]
    return outputs, *state
