"""Optimisers against their papers' formulas in NumPy, with schedules and clipping."""

import gc
import math
import pickle

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import optim

from ..transforms.support import Batch, assert_close, f64, names

START, STEPS = np.array([1.0, -2.0, 0.5]), 6


def slope(x):
    return x**3 + np.cos(x)


def loss(x):
    return (x**4 / 4 + x.sin()).sum()


def sgd(rate, momentum=0.0, nesterov=False, decay=0.0):
    x, velocity = START, 0
    for step in range(STEPS):
        gradient = slope(x) + decay * x
        velocity = momentum * velocity + gradient
        x = x - rate(step) * (gradient + momentum * velocity if nesterov else velocity)
    return x


def adam(rate, b1=0.9, b2=0.999, eps=1e-8, decay=0.0, decoupled=0.0):
    x, m, v = START, 0, 0
    for t in range(1, STEPS + 1):
        gradient = slope(x) + decay * x
        m, v = b1 * m + (1 - b1) * gradient, b2 * v + (1 - b2) * gradient**2
        x = x - rate(t - 1) * (m / (1 - b1**t) / (np.sqrt(v / (1 - b2**t)) + eps) + decoupled * x)
    return x


def tenth(step):
    return 0.1


CASES = {
    "sgd": (optim.SGD(0.1), sgd(tenth)),
    "momentum": (optim.SGD(0.1, 0.9), sgd(tenth, 0.9)),
    "nesterov": (optim.SGD(0.1, 0.8, nesterov=True, weight_decay=0.2), sgd(tenth, 0.8, True, 0.2)),
    "tensor rate": (optim.SGD(f64(0.1)), sgd(tenth)),
    "own schedule": (
        optim.SGD(lambda n: 0.1 / (n + 1).astype(sa.F64)),
        sgd(lambda n: 0.1 / (n + 1)),
    ),
    "adam": (optim.Adam(0.1), adam(tenth)),
    "adam settings": (
        optim.Adam(0.1, betas=(0.5, 0.7), eps=0.1, weight_decay=0.2),
        adam(tenth, 0.5, 0.7, 0.1, decay=0.2),
    ),
    "adamw": (optim.AdamW(0.1), adam(tenth, decoupled=0.01)),
    "adamw schedule": (
        optim.AdamW(optim.exponential_decay(0.1, 0.5), weight_decay=0.3),
        adam(lambda n: 0.1 * 0.5**n, decoupled=0.3),
    ),
}


def trained(opt, x, state=None, steps=STEPS, wrap=lambda f: f):
    step = wrap(lambda x, state: opt.step(x, sa.grad(loss)(x), state))
    state = state or opt.init(x)
    for _ in range(steps):
        x, state = step(x, state)
    return x, state


@pytest.mark.parametrize("wrap", [lambda f: f, sa.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(("opt", "expected"), CASES.values(), ids=CASES)
def test_steps_match_the_formula(opt, expected, wrap):
    x, state = trained(opt, f64(START), wrap=wrap)
    assert_close(x, expected)
    assert state.step.item() == STEPS


@pytest.mark.parametrize(("opt", "expected"), CASES.values(), ids=CASES)
def test_steps_keep_the_dtype_and_names(opt, expected):
    x, _ = trained(opt, sa.tensor(START, sa.F32).realize(Batch))
    assert (x.dtype, names(x)) == (sa.F32, ["Batch"])
    assert_close(x, expected, 1e-5)


def test_integer_and_static_leaves_pass_through_a_step():
    model, opt = {"w": f64(1.0), "count": sa.tensor(5), "name": "m"}, optim.AdamW(0.1)
    new, _ = opt.step(model, sa.grad(lambda m: m["w"])(model), opt.init(model))
    assert (new["w"].item(), new["count"].item(), new["name"]) == (pytest.approx(0.899), 5, "m")
    assert model["w"].item() == 1


def test_a_resumed_run_has_the_same_bits(tmp_path):
    opt, start = CASES["adamw schedule"][0], f64(START)
    sa.save(tmp_path / "run", trained(opt, start, steps=2))
    x, state = sa.load(tmp_path / "run", like=(start, opt.init(start)))
    assert trained(opt, x, state, STEPS - 2)[0].tolist() == trained(opt, start)[0].tolist()


@pytest.mark.parametrize("make", [optim.SGD, optim.Adam])
def test_training_is_differentiable_in_the_rate(make):
    sa.check_grads(lambda lr: trained(make(lr), f64(START), steps=2)[0], (f64(0.1),), order=1)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (optim.linear_decay(1.0, 4), [1, 0.75, 0.5, 0.25, 0, 0]),
        (optim.linear_decay(1.0, 4, warmup=2, final=0.2), [0.5, 1, 1, 0.6, 0.2, 0.2]),
        (optim.cosine_decay(1.0, 3), [1, 0.75, 0.25, 0, 0]),
        (optim.cosine_decay(2.0, 5, warmup=2, final=1.0), [1, 2, 2, 1.75, 1.25, 1, 1]),
        (optim.exponential_decay(1.0, 0.5, every=2), [1, 1, 0.5, 0.5, 0.25]),
    ],
)
def test_schedules(schedule, rates):
    assert [schedule(n).item() for n in range(len(rates))] == pytest.approx(rates)
    assert_close(sa.vmap(schedule)(sa.arange(len(rates))), rates)


@pytest.mark.parametrize(("limit", "factor"), [(1.0, 0.2), (6.0, 1.0), (math.inf, 1.0)])
def test_clipping_scales_all_gradients_alike(limit, factor):
    grads = [sa.tensor([3.0]), f64(-4.0), sa.tensor(100)]
    assert optim.global_norm(grads).item() == 5
    a, b, count = sa.jit(optim.clip_by_global_norm)(grads, limit)
    assert_close(a, [3 * factor], 1e-6)
    assert_close(b, -4 * factor, 1e-6)
    assert (a.dtype, count.item()) == (sa.F32, 100)


@pytest.mark.parametrize(("given", "expected"), [([3e30, 4e30], [0.6, 0.8]), ([0.0], [0.0])])
def test_clipping_at_the_extremes(given, expected):
    assert_close(optim.clip_by_global_norm(sa.tensor(given), 1.0), expected, 1e-6)


DECAYING = [
    optim.SGD(0.1, weight_decay=0.1),
    optim.SGD(0.0, weight_decay=0.1),
    optim.SGD(0.1, 0.9, nesterov=True, weight_decay=0.1),
    optim.Adam(0.1, weight_decay=0.1),
    optim.Adam(0.1, eps=0.0, weight_decay=0.1),
    optim.AdamW(0.1),
    optim.AdamW(0.1, eps=1e-60),
    optim.AdamW(0.5, weight_decay=2.0),
    optim.AdamW(0.5, weight_decay=3.0),
]


@pytest.mark.parametrize("wrap", [lambda f: f, sa.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("opt", DECAYING, ids=repr)
def test_decay_leaves_a_mask_as_it_is(opt, wrap):
    def after_two_steps(x):
        state = opt.init(x)
        for _ in range(2):
            x, state = wrap(opt.step)(x, sa.zeros_like(x), state)
        assert all(np.isfinite(moment).all() for moment in state.moments)
        return x.tolist()

    mask = [0.0, -math.inf, math.inf]
    assert after_two_steps(sa.tensor([*mask, 2.0])) == mask + after_two_steps(sa.tensor([2.0]))


def test_decay_leaves_a_mask_in_the_rows_of_a_sparse_update():
    table = sa.nn.Embedding(1, 2, key=sa.random.key(0), sparse=True)
    table, opt = sa.replace(table, weight=sa.tensor([[1.0, -math.inf]])), DECAYING[0]
    grads = sa.grad(lambda t: t(sa.arange(1)).exp().sum())(table)
    new, _ = opt.step(table, grads, opt.init(table))
    assert new.weight.tolist() == [[pytest.approx(0.99 - 0.1 * math.e), -math.inf]]


SCHEDULES = [
    optim.cosine_decay(0.1, 5, warmup=2, final=0.01),
    optim.linear_decay(0.1, 5, warmup=2, final=0.01),
    optim.exponential_decay(0.1, 0.5, every=2),
]


@pytest.mark.parametrize("schedule", SCHEDULES, ids=repr)
@pytest.mark.parametrize("make", [optim.SGD, optim.Adam, optim.AdamW])
def test_a_pickled_run_goes_on_with_the_same_bits(make, schedule):
    opt, start = make(schedule), f64(START)
    twin, (x, state) = pickle.loads(pickle.dumps((opt, trained(opt, start, steps=2))))
    assert trained(twin, x, state, STEPS - 2)[0].tolist() == trained(opt, start)[0].tolist()
    assert (twin, hash(twin)) == (opt, hash(opt))
    assert [make(other) for other in SCHEDULES].count(twin) == 1


def test_a_schedule_shows_its_settings():
    assert repr(SCHEDULES[2]) == "exponential_decay(lr=0.1, factor=0.5, every=2)"


X, ADAM = {"w": f64([1.0, 2.0])}, optim.Adam(0.1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: optim.SGD(-0.1), ValueError, "lr must be at least 0"),
        (lambda: optim.SGD(math.nan), ValueError, "lr must be at least 0"),
        (lambda: optim.SGD("0.1"), TypeError, "lr must be a number"),
        (lambda: optim.SGD(0.1, nesterov=True), ValueError, "needs a momentum"),
        (lambda: optim.Adam(0.1, betas=(0.9, 1.0)), ValueError, "below 1"),
        (lambda: optim.cosine_decay(0.1, 5, warmup=5), ValueError, "includes the warmup"),
        (lambda: optim.clip_by_global_norm(X, -1), ValueError, "max_norm"),
        (lambda: ADAM.init(object()), TypeError, "has none"),
        (lambda: ADAM.step(X, X, optim.SGD(0.1).init(X)), TypeError, "its own init"),
        (lambda: ADAM.step(X, {"w": f64([1.0])}, ADAM.init(X)), sa.ShapeError, "at w"),
        (lambda: ADAM.step(X, {"v": X["w"]}, ADAM.init(X)), sa.ShapeError, "same structure"),
        (lambda: optim.Adam(X["w"]).step(X, X, ADAM.init(X)), sa.ShapeError, "must be a scalar"),
    ],
)
def test_misuse_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_clipped_step_leaves_no_reference_cycle():
    def step():
        grads = sa.grad(lambda tree: loss(tree["w"]))(X)
        ADAM.step(X, optim.clip_by_global_norm(grads, 1.0), ADAM.init(X))

    step()  # Imports leave cycles of their own.
    gc.collect()
    gc.disable()
    try:
        step()
        assert gc.collect() == 0
    finally:
        gc.enable()
