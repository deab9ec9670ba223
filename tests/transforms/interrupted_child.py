"""Loops that `test_interrupts` stops with real signals. Each checks what it is left with.

When it is ready for the next signal, it prints how long that may take. If one is swallowed, it
never gets to its end.
"""

import signal
import sys

import numpy as np

import shapely_ad as sa

OPTIMIZER = sa.optim.SGD(1.0, momentum=0.5)
IDS = sa.tensor([3, 1])


class Model(sa.nn.Module):
    """It has a tensor for each way of updating: in a kernel, by rows, and with NumPy."""

    def __init__(self):
        self.wide = sa.tensor(np.zeros((4, 1 << 13)))
        self.table = sa.nn.Embedding(50, 4, key=sa.random.key(0), sparse=True)
        self.table = sa.tree_map(lambda x: sa.zeros_like(x).astype(sa.F64), self.table)
        self.small = sa.tensor([0.0], sa.F64)


def loss(model):
    return model.wide.sum() + model.table(IDS).sum() + model.small.sum()


def eager_step(model, state):
    return OPTIMIZER.step(model, sa.grad(loss)(model), state)


step = sa.jit(eager_step, donate=(0, 1))


def check(model, state):
    """Every tensor is from one and the same step."""
    steps = state.step.item()
    velocity = 2 - 2 * 0.5**steps
    for tree, value in ((model, velocity - 2 * steps), (state.moments[0], velocity)):
        for x in (tree.wide, tree.table(IDS), tree.small):
            assert np.abs(x.numpy() - value).max() < 1e-6, (steps, value, x)


def ready(longest_wait=0.002):
    print(longest_wait, flush=True)


def plain(model, state):
    try:
        ready()
        while True:
            model, state = step(model, state)
    except (KeyboardInterrupt, SystemExit):
        return model, state


def in_a_function(model, state):
    def train(model, state):
        while True:
            result = step(*(model, state))
            result[0].small.item()
            model, state = result

    try:
        ready()
        train(model, state)
    except (KeyboardInterrupt, SystemExit):
        return sa.recover((model, state))


def read_by_a_handler(model, state):
    seen = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: seen.append(check(model, state)))
    ready()
    while not seen:
        model, state = step(model, state)
    return model, state


def eager(model, state):
    """Its arrays are pooled, and its kernels use the threads."""
    rows = sa.tensor([0, 1, 2, 3] * 8)
    try:
        ready()
        while True:
            model.wide.index_select(rows)
    except (KeyboardInterrupt, SystemExit):
        return model, state


def first_uses(count):
    """Each imports or compiles something the first time."""
    x = sa.tensor(np.ones((100, 100)))
    uses = (
        lambda: x.index_select(IDS).sum().item() == 200,
        lambda: sa.jit(lambda x: (x * x + x) * x - x)(x).sum().item() == 10_000,
        lambda: x.lgamma().sum().item() == 0,
        lambda: sa.sparse.from_dense(x).to_scipy().nnz == 10_000,
    )
    for _ in range(count):
        try:
            ready(0.1)
            while True:
                assert all(use() for use in uses)
        except (KeyboardInterrupt, SystemExit):
            pass
    assert all(use() for use in uses)


def main(path):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    sa.set_num_threads(2)
    first_uses(8)
    model = Model()
    model, state = step(model, OPTIMIZER.init(model))
    for loop, count in ((plain, 300), (in_a_function, 100), (eager, 200), (read_by_a_handler, 100)):
        steps = state.step.item()
        for _ in range(count):
            model, state = loop(model, state)
            check(model, state)
        assert loop is eager or state.step.item() > steps
        sa.save(path, (model, state))
        check(*sa.load(path, like=(model, state)))


if __name__ == "__main__":
    main(sys.argv[1])
