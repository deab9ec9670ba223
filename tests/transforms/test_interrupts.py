"""An interrupt or an error at any point of a donated step leaves a model."""

import gc
import itertools
import os
import random
import select
import signal
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._engines.cpu import overwriting
from shapely_ad._interrupts import uninterrupted

from .interrupted_child import IDS, OPTIMIZER, Model, check, eager_step

CHILD = Path(__file__).with_name("interrupted_child.py")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_hundreds_of_signals_at_random_times(tmp_path):
    rng, sent = random.Random(0), 0
    command = [sys.executable, CHILD, tmp_path / "model.safetensors"]
    with (tmp_path / "errors").open("w") as errors:
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors)
    with child:
        try:
            while select.select([child.stdout], [], [], 120)[0] and (
                line := child.stdout.readline()
            ):
                time.sleep(rng.uniform(0, float(line)))
                child.send_signal(rng.choice([signal.SIGINT, signal.SIGTERM]))
                sent += 1
            child.wait(30)
        finally:
            child.kill()
            assert (tmp_path / "errors").read_text() == ""
    assert (child.returncode, sent) == (0, 708)


@pytest.fixture
def before_each_call(monkeypatch):
    """A list of functions that run before each call of a donated step."""
    hooks, checks_first = [], overwriting.checks_first

    def hooked(call):
        def function(*operands):
            for hook in hooks:
                hook()
            return call.function(*operands)

        return call._replace(function=function)

    monkeypatch.setattr(
        overwriting,
        "checks_first",
        lambda *args: [list(map(hooked, part)) for part in checks_first(*args)],
    )
    return hooks


def at_call(number, action):
    counter = itertools.count()
    return lambda: action() if next(counter) == number else None


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def out_of_memory():
    raise MemoryError


def stopped_at_each_call(hooks, action, error, f, make_arguments, donate):
    """The arguments and the notes of a step that is stopped at its first call, and so on."""
    step = sa.jit(f, donate=donate)
    for number in itertools.count():
        arguments = make_arguments()
        hooks[:] = [at_call(number, action)]
        try:
            step(*arguments)
        except error as caught:
            yield arguments, "".join(getattr(caught, "__notes__", ()))
        else:
            return


def after_one_step():
    model = Model()
    return eager_step(model, OPTIMIZER.init(model))


def test_ctrl_c_leaves_the_old_step_and_then_the_new_one(before_each_call):
    stops = stopped_at_each_call(
        before_each_call, ctrl_c, KeyboardInterrupt, eager_step, after_one_step, (0, 1)
    )
    steps = []
    for (model, state), note in stops:
        check(model, state)
        steps.append(state.step.item())
        assert ("now hold its results" in note) == (steps[-1] == 2)
    assert steps == sorted(steps)
    assert set(steps) == {1, 2}
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def updated_twice(table, source):
    """The second update changes nothing, so that the table is old or new in between too."""
    return table.scatter_at(IDS[:, None], source * 2).index_max(IDS, source.sin())


def with_a_product_between(x, matrix):
    return (((x * 2 + 1).tanh() @ matrix) * 3 + 1).tanh()


def ones(*shape):
    return sa.tensor(np.ones(shape, np.float32))


@pytest.mark.parametrize(
    ("f", "make_arguments", "donate"),
    [
        (eager_step, after_one_step, (0, 1)),
        (lambda x, y: (updated_twice(x, y), y.cos()), lambda: (ones(9, 2), ones(2, 2)), (0, 1)),
        (lambda x, y: (with_a_product_between(x, y), y), lambda: (ones(4000, 4), ones(4, 4)), 0),
    ],
)
def test_an_error_leaves_each_tensor_old_or_new(before_each_call, f, make_arguments, donate):
    old, new = sa.to_dict(make_arguments()), sa.to_dict(f(*make_arguments()))
    stops = stopped_at_each_call(
        before_each_call, out_of_memory, MemoryError, f, make_arguments, donate
    )
    for arguments, note in stops:
        for path, x in sa.to_dict(arguments).items():
            assert np.array_equal(x, old[path]) or (note and np.allclose(x, new[path])), path


def test_recover_follows_a_model_through_many_steps_and_keeps_none_of_them():
    step = sa.jit(eager_step, donate=(0, 1))
    first = carried = after_one_step()
    for _ in range(3):
        carried = step(*carried)
    memory = weakref.ref(carried[0].small.numpy().base)
    step(*carried)
    del carried
    with pytest.raises(RuntimeError, match=r"sa\.recover\(model\)"):
        first[0].wide.numpy()
    model, state = sa.recover(first)
    check(model, state)
    assert (state.step.item(), memory()) == (5, None)


def test_a_model_that_came_from_a_donated_step_is_freed_without_the_collector():
    step = sa.jit(lambda x: x + 1, donate=0)
    x = step(step(ones(3)))
    memory = weakref.ref(x.numpy().base)
    gc.disable()
    try:
        del x
        assert memory() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda a, b: (a + 10, b + 10), (11, 12)),
        (lambda a, b: {"loss": a.sum(), "carry": [a + 10, b + 10]}, (11, 12)),
        (lambda a, b: (b + 10, b + 20), (12, 22)),
        (lambda a, b: (b + 10, a + 10), None),
        (lambda a, b: ((a * b).sin().cos(), a + 10, b + 10), (11, 12)),
        (lambda a, b: (a - 3 * b, b - 1), (-5, 1)),
    ],
)
def test_which_result_takes_the_place_of_which_argument(f, expected):
    a, b = sa.tensor([1.0]), sa.tensor([2.0])
    sa.jit(f, donate=(0, 1))(a, b)
    if expected is None:
        with pytest.raises(RuntimeError, match=r"Tensor\[F32, 1\] at 0 .* nothing took its place"):
            sa.recover((a, b))
    else:
        assert tuple(x.item() for x in sa.recover((a, b))) == expected


def test_the_model_is_told_from_its_gradient_and_its_moments():
    def step(model, state):
        gradient = sa.grad(lambda layer: layer(ones(3, 2)).tanh().sum())(model)
        model, state = optimizer.step(model, gradient, state)
        return gradient, state, model

    optimizer, model = sa.optim.AdamW(0.1), sa.nn.Linear(2, 2, key=sa.random.key(0))
    state = optimizer.init(model)
    _, *expected = sa.jit(step, donate=(0, 1))(model, state)
    assert repr(sa.to_dict(sa.recover([state, model]))) == repr(sa.to_dict(expected))


def test_recover_after_a_call_that_could_not_be_traced():
    double = sa.custom_vjp(lambda x: sa.tensor(2 * x.numpy()))
    x = ones(2)
    sa.jit(lambda x: double(x), donate=0)(x)
    assert "donated" in repr(x)
    assert sa.recover(x).tolist() == [2, 2]


def test_a_donated_step_runs_in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        check(*pool.submit(sa.jit(eager_step, donate=(0, 1)), *after_one_step()).result())


def test_held_signals_all_arrive_after_the_outermost_block():
    events = []
    previous = signal.signal(signal.SIGTERM, lambda *_: events.append("terminate"))

    def work():
        with uninterrupted():
            with uninterrupted():
                signal.raise_signal(signal.SIGTERM)
                ctrl_c()
            events.append("done")

    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert events == ["done", "terminate"]
