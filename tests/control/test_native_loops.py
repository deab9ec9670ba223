"""Long scans, whose every step is machine code, give what short ones do."""

import os
import random
import signal
import threading

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._engines.cpu.loops import hoisting, native_loop, runner

from .support import Unrolled, assert_same, batched, gradient, normal


@pytest.fixture
def ways(monkeypatch):
    """How each loop was run. All count as long."""
    ways, call, from_python = [], native_loop.NativeLoop.__call__, runner._from_python
    monkeypatch.setattr(runner, "_MANY_OPS", 0)
    monkeypatch.setattr(runner, "_MANY_OPS_AT_ONCE", 0)
    monkeypatch.setattr(
        native_loop.NativeLoop, "__call__", lambda *a: ways.append("native") or call(*a)
    )
    monkeypatch.setattr(runner, "_from_python", lambda *a: ways.append("python") or from_python(*a))
    return ways


def rnn(flow, tensors):
    h, xs, w = tensors
    return flow.scan(lambda h, x: ((w @ h + x).tanh(),) * 2, h, xs)


def lstm(flow, tensors):
    h, xs, w, u, bias = tensors
    n = h.shape[1]

    def step(carry, x):
        z = x @ w + carry[0] @ u + bias
        i, f, o = (z[:, k * n : (k + 1) * n].sigmoid() for k in range(3))
        c = f * carry[1] + i * z[:, 3 * n :].tanh()
        return (o * c.tanh(), c), carry[0].mean()

    return flow.scan(step, (h, h), xs)


@pytest.mark.parametrize(("length", "dtype"), [(6, np.float64), (7, np.float32)])
def test_recurrent_layers_and_their_gradients_need_no_python(ways, length, dtype):
    for model, shapes in [
        (rnn, [(19,), (length, 19), (19, 19)]),
        (lstm, [(9, 6), (length, 9, 3), (3, 24), (6, 24), (24,)]),
    ]:
        tensors = [0.3 * normal(*shape, dtype=dtype) for shape in shapes]
        found, expected = (
            gradient(lambda xs, m=model, f=flow: m(f, xs)) for flow in (sa, Unrolled)
        )
        assert_same(
            sa.jit(found)(tensors), expected(tensors), 1e-4 if dtype == np.float32 else 1e-9
        )
    assert ways == ["native"] * 4


_STEPS = [
    lambda a, b, w: (a @ w).tanh(),
    lambda a, b, w: (w.T @ b.T).T * 0.3 + a,
    lambda a, b, w: (a @ b.T).softmax(1) @ b,
    lambda a, b, w: sa.concat([a[:, 1:], b[:, :1]], 1),
    lambda a, b, w: a[:, ::2].pad(((0, 0), (1, 1)), 0.5) - b.flip(0),
    lambda a, b, w: a - b.mean(0) * a.max(),
    lambda a, b, w: sa.where(a > b, a, b[0]).sigmoid(),
    lambda a, b, w: a.T.reshape(3, 5) * w[2],
    lambda a, b, w: a.sin() + b.abs().log1p(),
]


def random_loop(seed):
    def f(flow, tensors):
        h, xs, w = tensors

        def step(carry, x):
            rng, values = random.Random(seed), [carry[1], x, carry[0]]
            for _ in range(3):
                values.append(rng.choice(_STEPS)(values[-1], rng.choice(values), w))
            return (values[-1], rng.choice(values), carry[2] + 1), (rng.choice(values), carry[2])

        return flow.scan(step, (h, -h, sa.tensor(0)), xs, reverse=seed % 2 == 0)

    return f, (normal(3, 5), normal(4 + seed % 3, 3, 5), normal(5, 5))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SCALE", "1")) * 6))
def test_a_random_loop_under_jit_matches_python(ways, seed):
    f, tensors = random_loop(seed)
    transform = [lambda f: f, gradient, batched][seed % 3]
    found, expected = (transform(lambda xs, flow=flow: f(flow, xs)) for flow in (sa, Unrolled))
    assert_same(sa.jit(found)(tensors), expected(tensors))
    assert ways


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_pendulum_needs_no_python(ways, dtype):
    def f(flow, state):
        def step(state, _):
            angle, speed = state[0], state[1] - 0.1 * state[0].sin()
            return sa.stack([angle + 0.1 * speed, speed]), angle.tan().atan()

        return flow.scan(step, state, None, 5)

    state = 0.2 * normal(2, dtype=dtype)
    found, expected = (gradient(lambda x, flow=flow: f(flow, x)) for flow in (sa, Unrolled))
    assert_same(sa.jit(found)(state), expected(state), 1e-5)
    assert ways == ["native"] * 2


def test_the_way_back_finds_the_maximum_that_the_way_there_did(monkeypatch):
    """Here only one of the two loops is native, and their `tanh` differ in the last place."""

    def f(flow, xs):
        return flow.scan(lambda h, x: (h, (h + x).tanh().max()), xs[0], xs)

    xs, plan = normal(40, 8, dtype=np.float32), runner._long
    monkeypatch.setattr(runner, "_MANY_OPS", 0)
    monkeypatch.setattr(
        runner,
        "_long",
        lambda loop, *rest: (plan if loop.reverse else runner._from_python)(loop, *rest),
    )
    found, expected = (gradient(lambda x, flow=flow: f(flow, x)) for flow in (sa, Unrolled))
    assert_same(sa.jit(found)(xs), expected(xs), 1e-4)


def test_a_lookup_by_the_sequence_is_done_before_the_loop_and_still_checked(ways):
    table = normal(4, 3)
    run = sa.jit(
        lambda ids: sa.scan(lambda h, i: ((h + table.index_select(i)).tanh(), None), table[0], ids)
    )
    run(sa.tensor([1, 3, 0]))
    assert ways == ["native"]
    with pytest.raises(IndexError, match="index 4"):
        run(sa.tensor([1, 4, 0]))


def test_nothing_large_is_done_ahead(ways, monkeypatch):
    monkeypatch.setattr(hoisting, "MAX_HOISTED_BYTES", 8)
    total, _ = sa.scan(lambda h, x: (h + x.lgamma(), None), normal(3), normal(4, 3))
    assert_same(total, normal(3) + normal(4, 3).lgamma().sum(0))
    assert ways == ["python"]


def test_the_program_does_not_grow_with_the_length():
    arguments = ((normal(3), sa.zeros((n, 3), sa.F64), normal(3, 3)) for n in (10, 100_000))
    graphs = [sa.trace(gradient(lambda xs: rnn(sa, xs)), tensors) for tensors in arguments]
    assert len({str(graph).count("\n") for graph in graphs}) == 1


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="It sends a signal")
def test_ctrl_c_stops_a_long_loop():
    def forever(length):
        return sa.scan(lambda h, _: (h.tanh(), None), normal(3), None, length)

    forever(10**5)
    threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        forever(10**12)
