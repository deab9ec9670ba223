"""Seeded programs that mix all that kernels take on with what they leave to other code."""

import random

import numpy as np

import shapely_ad as sa
from tests.fusion.support import integers, normal

SHAPES = [(24, 20, 20), (8, 33, 37), (600, 4, 4), (3, 3, 1100), (16, 32, 32), (2500, 2, 3)]


def random_program(seed, dtype=np.float64):
    """A function, and arguments for it. In float64, a near tie never changes a branch."""
    shape = random.Random(seed).choice(SHAPES)
    arguments = [normal(*shape, seed=3 * seed + n, dtype=dtype) for n in range(2)]
    arguments += [normal(shape[-1], seed=seed, dtype=dtype), normal(shape[0], 1, 1, dtype=dtype)]
    index = integers(shape[0], shape[0], seed=seed, dtype=[np.int32, np.int64][seed % 2])

    def forward(tensors, index):
        rng, values = random.Random(seed), [tensors[0] * tensors[2], tensors[1] + tensors[3]]
        for _ in range(rng.randint(3, 10)):
            a, b = rng.choice(values[-2:]), rng.choice(values)
            values.append(rng.choice(_STEPS)(rng, a, b, index))
        return values[-1], _reduced(rng, rng.choice(values)), rng.choice(values)

    def loss(tensors, index):
        results = forward(tensors, index)
        return sum((x * x).mean() for x in results), results[1]

    return sa.grad(loss, has_aux=True) if seed % 3 == 0 else forward, (arguments, index)


def _unary(rng, a, b, index):
    return rng.choice(
        [
            lambda: a.tanh(),
            lambda: a.relu(),
            lambda: a.sigmoid(),
            lambda: (-a.abs()).exp(),
            lambda: (a * a + 1).log(),
            lambda: (a**2 + 0.5).sqrt(),
            lambda: a.sin(),
            lambda: a.gelu(approximate=True),
            lambda: a.clip(-1, 1),
        ]
    )()


def _binary(rng, a, b, index):
    return rng.choice(
        [
            lambda: a + b,
            lambda: a - 0.5 * b,
            lambda: a * b.tanh(),
            lambda: a / (b.abs() + 1),
            lambda: sa.maximum(a, b + 0.3),
            lambda: sa.where((a > 0.1) & ~(b > 1.1), a, b),
        ]
    )()


def _reduced(rng, a):
    axes = rng.choice([0, 1, 2, (0, 1), (1, 2), (0, 2), None])
    return rng.choice([a.mean, a.max, a.min, a.var, a.logsumexp])(axes, keepdims=True)


def _against_reduction(rng, a, b, index):
    return a - _reduced(rng, b)


def _softmax(rng, a, b, index):
    return rng.choice([a.softmax, a.log_softmax])(rng.choice([0, 2, 2]))


def _rearranged(rng, a, b, index):
    n, m, k = a.shape
    return rng.choice(
        [
            lambda: a.flip(rng.randrange(3)),
            lambda: a.permute(2, 0, 1).reshape(n, m, k),
            lambda: a.mT.reshape(n, m, k) + b,
            lambda: (a.reshape(n * m, k) * 2).reshape(n, m, k),
            lambda: a[:, :1] + b,
            lambda: a[:, :, -1:] * b,
            lambda: a[1].broadcast_to(a.shape),
            lambda: sa.concat([a[1:], b[:1]]),
            lambda: a[:, :, ::2].pad(((0, 0), (0, 0), (0, k // 2))),
            lambda: a @ (b[0].mT @ b[1]).tanh() / k,
        ]
    )()


def _looked_up(rng, a, b, index):
    return rng.choice(
        [
            lambda: a.index_select(index) * b,
            lambda: a.index_select(index, padding_index=1) + 1,
            lambda: b.index_add(index, a * 0.5),
            lambda: sa.zeros_like(a).index_add(index, a.index_select(index.flip(0)) * b),
            lambda: a.index_add(index, a.index_select(index).tanh(), padding_index=0),
        ]
    )()


def _controlled(rng, a, b, index):
    def doubled(carry):
        return carry[0] + 1, (2 * carry[1] + sa.stop_gradient(b)).tanh()

    start = sa.tensor(0), sa.stop_gradient(a)
    return rng.choice(
        [
            lambda: sa.scan(lambda h, x: ((h * x + b[0]).tanh(), h - x), b[1], a)[1],
            lambda: sa.scan(lambda h, _: ((h + b).sigmoid(), None), a, None, 3)[0],
            lambda: sa.cond(a.mean() > b.mean() + 0.01, lambda: (a * b).tanh(), lambda: a - b),
            lambda: sa.remat(lambda x: (x * b).softmax(2) + x)(a),
            lambda: a * sa.while_loop(lambda carry: carry[0] < 3, doubled, start)[1],
        ]
    )()


_STEPS = [
    _unary,
    _binary,
    _binary,
    _against_reduction,
    _softmax,
    _rearranged,
    _looked_up,
    _controlled,
]
