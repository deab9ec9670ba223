"""Samples of `sa.nn`."""

from functools import partial

import numpy as np

from ..references import layers, streams
from ..references import networks as loops
from ..references.streams import KEY
from .sample import floats, positions, positive, sample, singles


def call(op, inputs, module=loops, **options):
    arguments = [*inputs, *(f"{name}={value!r}" for name, value in options.items())]
    reference = partial(getattr(module, op), **options)
    return sample(f"nn.{op}({', '.join(arguments)})", reference, **inputs)


def _conv(**options):
    return call("conv2d", {"x": floats(2, 5, 4, 2), "filters": floats(3, 2, 3, 2)}, **options)


def _pools(op):
    return [
        call(op, {"x": floats(2, 4, 6, 2)}, **options)
        for options in (
            {"window": 2},
            {"window": (2, 3), "stride": 1},
            {"window": 3, "stride": 2, "padding": "same"},
            {"window": 2, "stride": (1, 2), "padding": ((1, 0), (0, 1))},
        )
    ]


def _norms(op):
    return [
        call(op, {"x": floats(*shape, 4), "scale": floats(4), "shift": floats(4)}, **options)
        for shape, options in (((5,), {}), ((2, 3), {"eps": 0.1}))
    ]


def weights(shape, fan_in, key=KEY):
    return np.float32((2 * streams.uniform(key, shape) - 1) / fan_in**0.5)


def _table():
    return np.float32(streams.normal(KEY, (5, 3)))


def _projections():
    return tuple((weights((4, 4), 4, key), ZEROS) for key in streams.split(KEY, 4))


def _attention(x, **options):
    return loops.attention(_projections(), 2, x, **options)


ZEROS, ONES = np.zeros(4, np.float32), np.ones(4, np.float32)

SAMPLES = {
    "nn.conv2d": [
        _conv(),
        _conv(padding="same"),
        _conv(stride=2, padding="same"),
        _conv(stride=(1, 2), padding="full"),
        _conv(padding=1),
        _conv(stride=3, padding=((2, 0), (0, 1))),
        call(
            "conv2d",
            {"x": floats(1, 5, 3, 4), "filters": floats(6, 2, 2, 2)},
            layers,
            padding=(0, 1),
            dilation=(2, 1),
            groups=2,
        ),
    ],
    "nn.max_pool": _pools("max_pool"),
    "nn.avg_pool": _pools("avg_pool"),
    "nn.max_pool_with_indices": _pools("max_pool_with_indices"),
    "nn.batch_norm": _norms("batch_norm"),
    "nn.layer_norm": _norms("layer_norm"),
    "nn.cross_entropy": [
        call("cross_entropy", {"logits": floats(*shape, 4), "labels": positions(*shape, into=4)})
        for shape in ((), (5,), (2, 3))
    ]
    + [
        sample(
            "nn.cross_entropy(x, labels, -100, 0.25, weight=w)",
            lambda x, labels, w: layers.cross_entropy(x, labels, -100, 0.25, weight=w),
            x=floats(3, 4),
            labels=np.int64([2, -100, 0]),
            w=positive(4),
        ),
        call(
            "cross_entropy",
            {"logits": floats(3, 4), "labels": np.int32([1, 3, 0])},
            layers,
            ignore_index=1,
            reduction="none",
        ),
    ],
    "nn.mse_loss": [call("mse_loss", {"a": floats(2, 3), "b": floats(2, 3)})],
    "nn.Linear": [sample("nn.Linear(3, 4, key=KEY)", lambda: (weights((3, 4), 3), ZEROS))],
    "nn.Linear.__call__": [
        sample("nn.Linear(3, 4, key=KEY)(x)", lambda x: x @ weights((3, 4), 3), x=singles(*shape))
        for shape in ((3,), (2, 5, 3))
    ],
    "nn.Embedding": [sample("nn.Embedding(5, 3, key=KEY)", _table)],
    "nn.Embedding.__call__": [
        sample("nn.Embedding(5, 3, key=KEY)(i)", lambda i: _table()[i], i=positions(2, 4, into=5)),
        sample(
            "nn.Embedding(5, 3, key=KEY, padding_index=0)(i)",
            lambda i: _table()[i] * (i != 0)[:, None],
            i=np.int64([4, 0, 1]),
        ),
    ],
    "nn.Conv2d": [
        sample("nn.Conv2d(2, 4, (3, 1), key=KEY)", lambda: (weights((4, 3, 1, 2), 6), ZEROS))
    ],
    "nn.Conv2d.__call__": [
        sample(
            'nn.Conv2d(2, 4, 3, stride=2, padding="same", key=KEY)(x)',
            lambda x: loops.conv2d(x, weights((4, 3, 3, 2), 18), 2, "same"),
            x=singles(2, 5, 4, 2),
        )
    ],
    "nn.LayerNorm": [sample("nn.LayerNorm(4)", lambda: (ONES, ZEROS))],
    "nn.LayerNorm.__call__": [
        sample("nn.LayerNorm(4)(x)", lambda x: loops.layer_norm(x, ONES, ZEROS), x=singles(3, 4))
    ],
    "nn.BatchNorm": [sample("nn.BatchNorm(4)", lambda: (ONES, ZEROS))],
    "nn.BatchNorm.__call__": [
        # The new state is cut off from derivatives, which differences would not show.
        sample(
            "nn.BatchNorm(4)(x, nn.BatchNorm(4).init_state(), training=True)[0]",
            lambda x: loops.batch_norm(x, ONES, ZEROS)[0],
            x=singles(6, 4),
        ),
        sample(
            "nn.BatchNorm(4)(x, nn.BatchNorm(4).init_state(), training=False)",
            lambda x: (x / (1 + 1e-5) ** 0.5, ZEROS, ONES),
            x=singles(2, 3, 4),
        ),
    ],
    "nn.RunningBatchNorm": [sample("nn.RunningBatchNorm(4)", lambda: (ONES, ZEROS, ZEROS, ONES))],
    "nn.RunningBatchNorm.__call__": [
        sample("nn.RunningBatchNorm(4)(x)", lambda x: x / (1 + 1e-5) ** 0.5, x=singles(2, 3, 4))
    ],
    "nn.Dropout.__call__": [
        sample("nn.Dropout(0.25)(x)", lambda x: x, x=floats(3, 4)),
        sample(
            "nn.Dropout(0.25)(x, key=KEY)",
            lambda x: x * (streams.uniform(KEY, x.shape) >= 0.25) / 0.75,
            x=floats(3, 4),
        ),
    ],
    "nn.MultiHeadAttention": [sample("nn.MultiHeadAttention(4, 2, key=KEY)", _projections)],
    "nn.MultiHeadAttention.__call__": [
        sample("nn.MultiHeadAttention(4, 2, key=KEY)(x)", _attention, x=singles(3, 4)),
        sample(
            "nn.MultiHeadAttention(4, 2, key=KEY, causal=True)(x)",
            partial(_attention, causal=True),
            x=singles(2, 3, 4),
        ),
        sample(
            "nn.MultiHeadAttention(4, 2, key=KEY)(x, memory, mask=mask)",
            _attention,
            x=singles(2, 3, 4),
            memory=singles(2, 2, 4),
            mask=np.array([[True, False], [False, False], [True, True]]),
        ),
    ],
}
