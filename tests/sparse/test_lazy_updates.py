"""Optimisers update the rows that a sparse gradient stores, and no others."""

import tracemalloc

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad.optim import SGD, Adam, AdamW
from shapely_ad.sparse import is_row_sparse

from .support import IDS, assert_close, embedding, loss

BATCHES = [sa.tensor(ids) for ids in ([2, 0, 2, 7], [5, 7, 5, 5], [0, 8, 2, 1])]
PADDING = 7


def stepper(opt):
    def step(model, state, ids):
        grads = sa.optim.clip_by_global_norm(sa.grad(loss)(model, ids), 2.0)
        return opt.step(model, grads, state)

    return step


def in_two_parts(opt):
    gradient, apply = sa.jit(sa.grad(loss)), sa.jit(opt.step, donate=(0, 1, 2))
    clip = sa.jit(sa.optim.clip_by_global_norm)
    return lambda model, state, ids: apply(model, clip(gradient(model, ids), 2.0), state)


def dense_step_on_touched_rows(opt, model, state, ids):
    touched = sa.tensor(np.isin(np.arange(9), np.setdiff1d(ids.numpy(), PADDING))[:, None])
    return sa.tree_map(
        lambda new, old: sa.where(touched, new, old) if new.ndim else new,
        stepper(opt)(model, state, ids),
        (model, state),
    )


@pytest.mark.parametrize(
    "make_step", [stepper, lambda opt: sa.jit(stepper(opt), donate=(0, 1)), in_two_parts]
)
@pytest.mark.parametrize(
    "opt",
    [
        SGD(0.1),
        SGD(0.1, weight_decay=0.1),
        SGD(0.1, 0.9, nesterov=True),
        Adam(0.1, weight_decay=0.1),
        AdamW(sa.optim.linear_decay(0.1, 5)),
    ],
)
def test_touched_rows_get_the_dense_update_and_others_stay(opt, make_step):
    step = make_step(opt)
    sparse, dense = (embedding(flag, padding_index=PADDING) for flag in (True, False))
    ours, reference = (sparse, opt.init(sparse)), (dense, opt.init(dense))
    for ids in BATCHES:
        ours, reference = step(*ours, ids), dense_step_on_touched_rows(opt, *reference, ids)
        assert_close(ours, reference)


def test_a_step_leaves_its_arguments_as_they_were():
    opt, model = Adam(0.1), embedding(True)
    state = opt.init(model)
    sa.jit(stepper(opt))(model, state, IDS)
    assert_close((model, state), (embedding(True), opt.init(model)))


def test_a_step_can_be_mapped_and_differentiated():
    model = embedding(True)

    def after_a_step(lr, ids):
        opt = SGD(lr, 0.9)
        return loss(stepper(opt)(model, opt.init(model), ids)[0], IDS)

    lr = sa.tensor(0.1, sa.F64)
    sa.check_grads(lambda lr: after_a_step(lr, BATCHES[0]), (lr,))
    mapped = sa.vmap(after_a_step, (None, 0))(lr, sa.stack(BATCHES))
    assert_close(mapped, sa.stack([after_a_step(lr, ids) for ids in BATCHES]))


def test_donating_a_gradient_empties_it_and_no_other():
    gradient = sa.grad(loss)(embedding(True), IDS).weight
    expected, double = gradient.numpy(), 2 * gradient
    assert is_row_sparse(sa.jit(lambda g: -g, donate=0)(gradient))
    with pytest.raises(RuntimeError, match="donated"):
        gradient.numpy()
    assert repr(gradient) == "Tensor[F64, Vocab(9), 3](<donated>)"
    np.testing.assert_allclose(double.numpy(), 2 * expected)


@pytest.mark.parametrize("opt", [SGD(0.1), SGD(0.1, 0.9), AdamW(0.1)])
@pytest.mark.parametrize(
    "make_step", [lambda opt: sa.jit(stepper(opt), donate=(0, 1)), in_two_parts]
)
def test_a_donated_step_neither_builds_nor_copies_a_table(opt, make_step):
    # Under 1 MiB, a table is not pooled, so a new one would show as an allocation.
    model = sa.nn.Embedding(30_000, 8, key=sa.random.key(0), sparse=True)
    step, carried = make_step(opt), (model, opt.init(model))
    for _ in range(2):
        carried = step(*carried, IDS)
    tracemalloc.start()
    try:
        step(*carried, IDS)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30_000 * 8 * 4 / 10
