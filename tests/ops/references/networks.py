"""Convolution, pooling, normalisation, losses and attention."""

import math

import numpy as np


def pair(value):
    return value if isinstance(value, tuple) else (value, value)


def _margins(padding, size, window, stride):
    if padding == "same":
        spare = max((math.ceil(size / stride) - 1) * stride + window - size, 0)
        return spare // 2, spare - spare // 2
    return pair({"valid": 0, "full": window - 1}.get(padding, padding))


def _windows(x, window, stride, padding):
    """The output's size, and for each of its elements the (i, j, row, column) that lie in `x`."""
    window, stride = pair(window), pair(window if stride is None else stride)
    starts = []
    for sides in zip(pair(padding), x.shape[1:3], window, stride, strict=True):
        (before, after), (_, size, extent, step) = _margins(*sides), sides
        starts.append(range(-before, size + after - extent + 1, step))
    elements = {
        (r, c): [
            (i, j, top + i, left + j)
            for i, j in np.ndindex(window)
            if 0 <= top + i < x.shape[1] and 0 <= left + j < x.shape[2]
        ]
        for r, top in enumerate(starts[0])
        for c, left in enumerate(starts[1])
    }
    return tuple(map(len, starts)), elements


def conv2d(x, filters, stride=1, padding="valid"):
    size, windows = _windows(x, filters.shape[1:3], stride, padding)
    out = np.zeros((len(x), *size, len(filters)), x.dtype)
    for (r, c), elements in windows.items():
        for i, j, row, column in elements:
            out[:, r, c] += x[:, row, column] @ filters[:, i, j].T
    return out


def avg_pool(x, window, stride=None, padding="valid"):
    size, windows = _windows(x, window, stride, padding)
    out = np.zeros((len(x), *size, x.shape[3]), x.dtype)
    for (r, c), elements in windows.items():
        for _, _, row, column in elements:
            out[:, r, c] += x[:, row, column]
    return out / math.prod(pair(window))


def max_pool_with_indices(x, window, stride=None, padding="valid"):
    size, windows = _windows(x, window, stride, padding)
    out = np.zeros((len(x), *size, x.shape[3]), x.dtype)
    places = np.zeros(out.shape, np.int64)
    for n, r, c, channel in np.ndindex(out.shape):
        values = [x[n, row, column, channel] for _, _, row, column in windows[r, c]]
        _, _, row, column = windows[r, c][np.argmax(values)]
        out[n, r, c, channel] = x[n, row, column, channel]
        places[n, r, c, channel] = row * x.shape[2] + column
    return out, places


def max_pool(x, window, stride=None, padding="valid"):
    return max_pool_with_indices(x, window, stride, padding)[0]


def batch_norm(x, scale, shift, eps=1e-5):
    axes = tuple(range(x.ndim - 1))
    mean, variance = x.mean(axes), x.var(axes)
    return (x - mean) / np.sqrt(variance + eps) * scale + shift, mean, variance


def layer_norm(x, scale, shift, eps=1e-5):
    mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + eps) * scale + shift


def cross_entropy(logits, labels):
    rows = [(logits[element], labels[element]) for element in np.ndindex(labels.shape)]
    losses = [np.log(np.exp(row).sum()) - row[label] for row, label in rows]
    return np.array(losses, logits.dtype).mean()


def mse_loss(a, b):
    return np.square(a - b).mean()


def attention(projections, heads, x, memory=None, mask=True, causal=False):
    """`projections` holds the (weight, bias) of the query, key, value and output."""
    memory = x if memory is None else memory
    queries, keys, values = (
        source @ weight + bias
        for source, (weight, bias) in zip((x, memory, memory), projections, strict=False)
    )
    time, length = x.shape[-2], memory.shape[-2]
    mask = np.broadcast_to(mask, (*x.shape[:-1], length))
    mixed = np.zeros_like(queries)
    for *batch, t in np.ndindex(x.shape[:-1]):
        last = t + length - time if causal else length
        seen = [s for s in range(length) if s <= last and mask[*batch, t, s]]
        for part in np.split(np.arange(x.shape[-1]), heads):
            scores = [queries[*batch, t, part] @ keys[*batch, s, part] for s in seen]
            weights = np.exp(np.divide(scores, len(part) ** 0.5))
            for s, weight in zip(seen, weights, strict=True):
                mixed[*batch, t, part] += weight / weights.sum() * values[*batch, s, part]
    weight, bias = projections[3]
    return mixed @ weight + bias
