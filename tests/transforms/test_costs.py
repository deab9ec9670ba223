"""A gradient costs a small multiple of its function, counted in elements written and bytes held."""

import tracemalloc

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.tracers import Tracer
from shapely_ad._ops import structure

WIDTH = 6
KEY = sa.random.key(0)


def normal(*shape, dtype=np.float64):
    return sa.tensor(np.random.default_rng(shape).standard_normal(shape).astype(dtype))


def at(*positions, dtype=sa.I64):
    return sa.tensor(list(positions), dtype)


def elements_written(f, *args):
    """How many elements the primitives write, views apart."""
    bind, counts = Primitive.bind, []

    def counted(primitive, operands, params):
        out = bind(primitive, operands, params)
        if not any(isinstance(x, Tracer) for x in operands):
            counts.append(0 if np.may_share_memory(out, operands[0]) else out.size)
        return out

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Primitive, "bind", counted)
        f(*args)
    return sum(counts)


def peak_bytes(f, *args):
    f(*args)  # Traces and compiles.
    buffers._idle.clear()
    tracemalloc.start()
    try:
        f(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def each(read):
    return lambda x: [read(x, i) for i in range(len(x) - 2)]


def peeled(x):
    while len(x) > 1:
        yield x[0]
        x = x[1:]


# Each gives many small pieces of a matrix.
READS = {
    "rows": list,
    "split": lambda x: x.split([1] * len(x)),
    "rows of a result": lambda x: x.tanh(),
    "rows of a stack": lambda x: sa.stack(list(x), 1).T,
    "batches": lambda x: [rows for (rows,) in sa.batches(x, size=2, key=KEY)],
    "the rest": peeled,
    "elements": each(lambda x, i: x[i, 1]),
    "windows": each(lambda x, i: x[i : i + 3, ::-2]),
    "nothing": each(lambda x, i: x[i:i][::-1]),
    "columns": each(lambda x, i: x.T[:, i]),
    "flipped": each(lambda x, i: x.flip(0)[i::2][0]),
    "flattened": each(lambda x, i: x.reshape(-1)[i]),
    "index_select": each(lambda x, i: x.index_select(at(i, i, 0))),
    "any index": each(lambda x, i: x[sa.full((1,) * (i % 3), i, (sa.I32, sa.I64)[i % 2])]),
    "padded": each(lambda x, i: x.index_select(at(i, 0), padding_index=(0, None)[i % 2])),
    "second axis": each(lambda x, i: x.T.index_select(at([i], [0]), 1)),
    "in a slice": each(lambda x, i: x[i:][::-1][at(0, 1)]),
    "in a padded slice": each(lambda x, i: x[1:].index_select(at(i, 0), padding_index=0)),
    "gather": each(lambda x, i: x.gather(sa.full((1, WIDTH), i) if i % 2 else at(i, 0), 0)),
    "select": each(lambda x, i: x.T.select(sa.full(WIDTH, i))),
    "take": each(lambda x, i: x.take(at(i, 7))),
    "gather_at": each(lambda x, i: x.gather_at(at([i, 1], [0, 2]))),
    "mapped": each(lambda x, i: sa.vmap(lambda column, j: column[j], (1, 0))(x, sa.full(WIDTH, i))),
    "all kinds": each(lambda x, i: x[i] * x[at(i)] + x.gather(at(0), 0)),
}


def loss_over(read):
    return lambda x: sa.meld(list(read(x))).sin().sum()


def gradient_norm(f):
    return lambda x: (sa.grad(f)(x) ** 2).sum()


DERIVATIVES = {
    "grad": sa.grad,
    "grad of grad": lambda f: sa.grad(gradient_norm(f)),
    "jvp of grad": lambda f: lambda x: sa.jvp(sa.grad(f), (x,), (x,)),
    "vmap of grad": lambda f: lambda x: sa.vmap(sa.grad(f))(sa.stack([x, x])),
}


@pytest.mark.parametrize("name", READS)
def test_many_reads_have_the_right_derivatives(name):
    f, x = loss_over(READS[name]), normal(14, WIDTH)
    sa.check_grads(f, (x,))
    expected = sa.jacfwd(f)(x)
    np.testing.assert_allclose(sa.jit(sa.grad(f))(x), expected, atol=1e-12)
    np.testing.assert_allclose(sa.vmap(sa.grad(f))(sa.stack([-x, x]))[1], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "derivative"),
    [(name, "grad") for name in READS]
    + [(name, derivative) for name in ("rows", "all kinds") for derivative in DERIVATIVES],
)
def test_many_reads_take_linear_work(name, derivative):
    f = DERIVATIVES[derivative](loss_over(READS[name]))
    short, long = (elements_written(f, normal(rows, WIDTH)) for rows in (20, 80))
    assert long < 6 * short


def test_overlapping_slices_are_not_all_kept():
    x = normal(100, 1000)
    _, pullback = sa.vjp(lambda x: sum((2 * x[:end]).sum() for end in range(100)), x)
    assert peak_bytes(pullback, x.sum()) < 6 * x.numpy().nbytes


def test_the_parts_of_a_join_are_placed_in_one_pass(monkeypatch):
    calls, places = [], structure.concat.places
    monkeypatch.setattr(
        structure.concat, "places", lambda *a, **k: calls.append(1) or places(*a, **k)
    )
    gradients = sa.grad(lambda xs: sa.stack(xs).cumsum(0).sum())([sa.ones(())] * 5)
    assert [x.item() for x in gradients] == [5, 4, 3, 2, 1]
    assert len(calls) == 1


def picks(xs):
    return (xs > 0).astype(sa.I64)


# Each uses one square matrix for every row of xs.
SHARED = {
    "on the left": lambda w, xs: sa.vmap(lambda x: w @ x)(xs),
    "on the right": lambda w, xs: sa.vmap(lambda x: x @ w)(xs),
    "twice mapped": lambda w, xs: sa.vmap(sa.vmap(lambda x: w @ x))(xs.reshape(4, -1, len(w))),
    "with matrices": lambda w, xs: sa.vmap(lambda x: w @ x.T)(xs.reshape(-1, 2, len(w))),
    "left of a stack": lambda w, xs: w @ xs[:, :, None],
    "a stack of one": lambda w, xs: xs[:, None] @ w[None],
    "heads": lambda w, xs: w.reshape(2, -1, len(w)) @ xs[:, None, :, None],
    "crossed stacks": lambda w, xs: w.reshape(2, 1, -1, len(w)) @ xs[:, :, None],
    "mapped heads": lambda w, xs: sa.vmap(lambda x: w.reshape(2, -1, len(w)) @ x)(xs),
    "stretched": lambda w, xs: w.broadcast_to((len(xs), *w.shape)) @ xs[:, :, None],
    "both stretched": lambda w, xs: w.broadcast_to((2, *w.shape)) @ xs[:1].T,
    "einsum": lambda w, xs: sa.vmap(lambda x: sa.einsum("ij,j->i", w, x))(xs),
    "einsum on the right": lambda w, xs: sa.vmap(lambda x: sa.einsum("j,ij->i", x, w))(xs),
    "ellipsis": lambda w, xs: sa.einsum("...ij,...j->...i", w, xs),
    "ellipsis of one": lambda w, xs: sa.einsum("...j,...ij->...i", xs, w[None]),
    "gather, stretched": lambda w, xs: w.broadcast_to((len(xs), *w.shape)).gather(
        picks(xs)[:, None], 1
    ),
    "index_select, stretched": lambda w, xs: w[None].broadcast_to((len(xs), *w.shape))[:, at(1, 1)],
    "paired lookups": lambda w, xs: sa.vmap(lambda ids: sa.vmap(lambda r, i: r[i])(w, ids))(
        picks(xs)
    ),
}


@pytest.mark.parametrize("name", SHARED)
def test_a_shared_matrix_is_not_expanded(name):
    def loss(w, xs):
        return SHARED[name](w, xs).sin().sum()

    w, xs = normal(200, 200), normal(32, 200)
    assert peak_bytes(sa.grad(loss), w, xs) < 4 * w.numpy().nbytes
    assert elements_written(sa.grad(gradient_norm(lambda w: loss(w, xs))), w) < 16 * w.numel()
    sa.check_grads(loss, (normal(8, 8), normal(4, 8)))


STEPS = {
    "on the left": lambda w, h: w @ h,
    "on the right": lambda w, h: h @ w,
    "both sides": lambda w, h: w.T @ h + (sa.stack([h, h * h]) @ w)[1] + w[0] + w @ h,
    "einsum": lambda w, h: sa.einsum("ij,j->i", w, h),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_recurrence_takes_no_pass_over_its_matrix_for_each_step(name):
    def loss(w, h):
        for _ in range(12):
            h = STEPS[name](w, h).tanh()
        return h.sum()

    w, h = normal(400, 400) / 40, normal(400)
    assert elements_written(sa.grad(loss), w, h) < 8 * w.numel()
    sa.check_grads(loss, (w[:70, :70], h[:70]))


def test_gamma_keeps_no_quadrature_nodes():
    alpha = sa.ones(20_000, sa.F64)
    slope = sa.grad(lambda alpha: sa.random.gamma(KEY, alpha).sum())
    assert peak_bytes(slope, alpha) < 16 * alpha.numpy().nbytes


def test_an_average_pool_keeps_no_windows():
    x = normal(1, 64, 64, 8, dtype=np.float32)
    slope = sa.jit(sa.grad(lambda x: nn.avg_pool(x, 9, 1).sin().sum()))
    assert peak_bytes(slope, x) < 8 * x.numpy().nbytes


def running(turn):
    def loop(xs, w, big):
        total = big
        for x in xs:
            total = turn(total, x, w, big)
        return total

    return loop


def recurrence(xs, w, big):
    return sa.grad(lambda big: sum((x[:, 0] @ big).sin().sum() for x in xs))(big)


LOOPS = {
    "sum": running(lambda total, x, w, big: total + x @ w),
    "decay": running(lambda total, x, w, big: 0.5 * total + (x @ w).T),
    "scaled operand": running(lambda total, x, w, big: total + (big * x[0, 0]).sin()),
    "slivers": lambda xs, w, big: sa.stack([(x @ w)[0] * 2 for x in xs]),
    "gradient of a shared weight": recurrence,
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_jitted_loop_holds_no_array_for_each_turn(name):
    loop, args = LOOPS[name], (normal(30, 256, 2), normal(2, 256), normal(256, 256))
    jitted = sa.jit(loop)
    assert peak_bytes(jitted, *args) <= 2 * peak_bytes(loop, *args)
    np.testing.assert_allclose(jitted(*args), loop(*args), atol=1e-10)
