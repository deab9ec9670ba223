"""Samples of `sa.nn` beyond the basics, and of `sa.nn.init`."""

from functools import partial

import numpy as np
from scipy.stats import truncnorm

from ..references import layers as loops
from ..references import streams
from ..references.streams import KEY
from .networks import ONES, ZEROS, call, weights
from .sample import floats, sample, singles

_call = partial(call, module=loops)
_PAIR = {"a": floats(2, 3), "b": floats(2, 3)}


def _evenly(bound, shape=(3, 4), key=KEY):
    return np.float32((2 * streams.uniform(key, shape) - 1) * bound)


def _normal(std):
    return np.float32(streams.normal(KEY, (3, 4)) * std)


def _truncated(std):
    return np.float32(truncnorm.ppf(streams.uniform(KEY, (3, 4)), -2, 2) * std)


def _orthogonal():
    """Gram-Schmidt, by way of the Cholesky factor."""
    rows = streams.normal(KEY, (4, 3)).T
    return np.float32(np.linalg.solve(np.linalg.cholesky(rows @ rows.T), rows))


def _recurrent(gates):
    pairs = zip(streams.split(KEY, 2), (3, 2), strict=True)
    return tuple(_evenly(2**-0.5, (rows, 2 * gates), key) for key, rows in pairs)


def _built(gates):
    return *_recurrent(gates), *[np.zeros(2 * gates, np.float32)] * 2


_INITIAL = {
    "zeros": ("", lambda: np.zeros((3, 4), np.float32)),
    "ones": (", F64", lambda: np.ones((3, 4))),
    "constant": (", value=2", lambda: np.full((3, 4), 2, np.float32)),
    "uniform": (", low=-2, high=2", lambda: _evenly(2)),
    "normal": (", mean=1, std=2", lambda: _normal(2) + 1),
    "truncated_normal": (", std=0.5", lambda: _truncated(0.5)),
    "orthogonal": ("", _orthogonal),
    "fan_in_uniform": ("", lambda: _evenly(3**-0.5)),
    "xavier_uniform": (", gain=2", lambda: _evenly(2 * (6 / 7) ** 0.5)),
    "xavier_normal": ("", lambda: _normal((2 / 7) ** 0.5)),
    "kaiming_uniform": ("", lambda: _evenly((6 / 3) ** 0.5)),
    "kaiming_normal": (', mode="fan_out"', lambda: _normal((2 / 4) ** 0.5)),
}
_NO_STATE = ZEROS[:2]

SAMPLES = {
    **{
        f"nn.init.{name}": [sample(f"nn.init.{name}(KEY, (3, 4){options})", reference)]
        for name, (options, reference) in _INITIAL.items()
    },
    "nn.conv1d": [
        _call(
            "conv1d", {"x": floats(2, 5, 3), "filters": floats(4, 2, 3)}, stride=2, padding="same"
        ),
        _call(
            "conv1d",
            {"x": floats(1, 5, 3), "filters": floats(3, 2, 1)},
            padding=(2, 0),
            dilation=2,
            groups=3,
        ),
    ],
    "nn.conv_transpose2d": [
        _call(
            "conv_transpose2d",
            {"x": floats(1, 2, 3, 2), "filters": floats(4, 3, 2, 2)},
            stride=2,
            padding=(1, 0),
            output_padding=(1, 0),
        )
    ],
    "nn.resize": [
        _call("resize", {"x": floats(1, 2, 3, 2)}, size=(4, 5)),
        _call("resize", {"x": floats(1, 2, 5, 3)}, size=3, mode="bilinear"),
    ],
    "nn.adaptive_avg_pool": [_call("adaptive_avg_pool", {"x": floats(1, 4, 5, 3)}, size=2)],
    "nn.attention": [
        _call(
            "attention",
            {"q": floats(4, 3, 2), "k": floats(2, 5, 2), "v": floats(2, 5, 1)},
            causal=True,
        ),
        sample(
            "nn.attention(q, q, q, mask, scale=0.5, bias=bias)",
            lambda q, mask, bias: loops.attention(q, q, q, mask, scale=0.5, bias=bias),
            q=floats(1, 2, 3, 4),
            mask=np.array([[True, False, True], [False] * 3, [True] * 3]),
            bias=floats(2, 1, 3),
        ),
    ],
    "nn.rms_norm": [_call("rms_norm", {"x": floats(2, 4), "scale": floats(4)}, eps=0.1)],
    "nn.group_norm": [
        sample(
            "nn.group_norm(x, 2, w[0], w[1])",
            lambda x, w: loops.group_norm(x, 2, w[0], w[1]),
            x=floats(2, 3, 4),
            w=floats(2, 4),
        )
    ],
    "nn.normalize": [_call("normalize", {"x": floats(3, 2)}, axis=0)],
    "nn.cosine_similarity": [_call("cosine_similarity", {"a": floats(2, 3), "b": floats(3)})],
    "nn.binary_cross_entropy": [
        _call("binary_cross_entropy", {"logits": floats(4), "targets": floats(4, low=0, high=1)})
    ],
    "nn.l1_loss": [_call("l1_loss", _PAIR, reduction="sum")],
    "nn.huber_loss": [_call("huber_loss", _PAIR, reduction="none", delta=1.5)],
    "nn.Conv1d": [
        sample(
            "nn.Conv1d(4, 2, 3, groups=2, key=KEY, bias=False)", lambda: (weights((2, 3, 2), 6),)
        )
    ],
    "nn.Conv1d.__call__": [
        sample(
            "nn.Conv1d(2, 4, 3, padding=1, dilation=2, key=KEY)(x)",
            lambda x: loops.conv1d(x, weights((4, 3, 2), 6), 1, 1, 2),
            x=singles(1, 5, 2),
        )
    ],
    "nn.ConvTranspose2d": [
        sample(
            "nn.ConvTranspose2d(2, 4, (3, 1), key=KEY)", lambda: (weights((4, 3, 1, 2), 6), ZEROS)
        )
    ],
    "nn.ConvTranspose2d.__call__": [
        sample(
            "nn.ConvTranspose2d(2, 1, 4, 2, 1, key=KEY)(x)",
            lambda x: loops.conv_transpose2d(x, weights((1, 4, 4, 2), 32), 2, 1),
            x=singles(1, 2, 3, 2),
        )
    ],
    "nn.RMSNorm": [sample("nn.RMSNorm(4, dtype=F64)", lambda: np.ones(4))],
    "nn.RMSNorm.__call__": [
        sample("nn.RMSNorm(4)(x)", lambda x: loops.rms_norm(x, 1), x=singles(3, 4))
    ],
    "nn.GroupNorm": [sample("nn.GroupNorm(2, 4)", lambda: (ONES, ZEROS))],
    "nn.GroupNorm.__call__": [
        sample(
            "nn.GroupNorm(2, 4, bias=False)(x)",
            lambda x: loops.group_norm(x, 2, 1, 0),
            x=singles(2, 3, 4),
        )
    ],
    "nn.LSTM": [sample("nn.LSTM(3, 2, key=KEY)", lambda: _built(4))],
    "nn.LSTM.__call__": [
        sample(
            "nn.LSTM(3, 2, key=KEY)(x)[0]",
            lambda x: loops.recur(loops.lstm_step, _recurrent(4), x, _NO_STATE, _NO_STATE)[0],
            x=singles(4, 3),
        )
    ],
    "nn.LSTM.step": [
        sample(
            "nn.LSTM(3, 2, key=KEY).step(x, (h, -h))",
            lambda x, h: loops.lstm_step(_recurrent(4), x, h, -h),
            x=singles(4, 3),
            h=singles(4, 2),
        )
    ],
    "nn.GRU": [sample("nn.GRU(3, 2, key=KEY)", lambda: _built(3))],
    "nn.GRU.__call__": [
        sample(
            "nn.GRU(3, 2, key=KEY)(x)",
            lambda x: loops.recur(loops.gru_step, _recurrent(3), x, _NO_STATE),
            x=singles(4, 3),
        )
    ],
    "nn.GRU.step": [
        sample(
            "nn.GRU(3, 2, key=KEY).step(x)",
            lambda x: loops.gru_step(_recurrent(3), x, _NO_STATE),
            x=singles(3),
        )
    ],
}
