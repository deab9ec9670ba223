"""What control flow promises besides its values: what runs, what raises, and what is stored."""

import tracemalloc

import numpy as np
import pytest

import shapely_ad as sa

from ..transforms.support import Time, f64, names, ops_of, traced
from .support import assert_same, gradient, normal

X, TRUE = f64([1.0, 2.0, 3.0]), sa.tensor(True)
each_way = pytest.mark.parametrize("way", [lambda f: f, sa.jit, traced])


@each_way
def test_only_the_chosen_branch_raises(way):
    def guarded(i):
        return sa.cond(i < 3, lambda: X.take(i), lambda: f64(-1.0))

    def constant(pred):
        return sa.cond(pred, lambda: X.take(sa.tensor(7)), lambda: f64(-1.0))

    assert [way(guarded)(sa.tensor(i)).item() for i in (1, 3)] == [2, -1]
    assert way(constant)(~TRUE).item() == -1
    with pytest.raises(IndexError, match="index 7"):
        way(constant)(TRUE)


def test_an_unused_loop_or_branch_still_raises():
    def f(ids):
        sa.scan(lambda carry, i: (None, X.take(i)), None, ids)
        sa.cond(ids[0] > 0, lambda: [X.take(ids[0] + 5), None][1], lambda: None)
        return ids

    assert sa.jit(f)(sa.tensor([0, 1])).tolist() == [0, 1]
    for ids in ([0, 3], [1, 1]):
        with pytest.raises(IndexError):
            sa.trace(f, sa.tensor([0, 0]))(sa.tensor(ids))


def test_the_branch_not_taken_sends_back_no_nan():
    def root(x):
        return sa.cond(x > 0, lambda: x.sqrt(), lambda: 2 * x)

    for f in (sa.vmap(sa.grad(root)), sa.grad(lambda x: sa.vmap(root)(x).sum())):
        assert sa.jit(f)(f64([4.0, -1.0])).tolist() == [0.25, 2]


def test_an_eager_branch_may_read_values():
    assert sa.cond(TRUE, lambda x: x * x.sum().item(), lambda x: x * (1 // 0), X)[0].item() == 6


@each_way
def test_members_of_a_batch_that_have_stopped_raise_nothing(way):
    def tail_sum(start):
        body = lambda c: (c[0] + 1, c[1] + X.take(c[0]))  # noqa: E731
        return sa.while_loop(lambda c: c[0] < 3, body, (start, f64(0.0)))[1]

    assert way(sa.vmap(tail_sum))(sa.tensor([3, 0, 2])).tolist() == [0, 6, 3]
    assert way(sa.vmap(tail_sum))(sa.zeros((0,), sa.I64)).tolist() == []


def test_a_while_loop_may_lie_beside_a_gradient():
    def f(x):
        doubled = sa.while_loop(lambda c: c.sum() < 20, lambda c: 2 * c, sa.stop_gradient(x))
        return (x * doubled).sum(), sa.while_loop(lambda c: c.sum() < 9, lambda c: c + 1, x)

    slope, aux = sa.grad(f, has_aux=True)(X)
    assert (slope.tolist(), aux.tolist()) == ([4, 8, 12], [2, 3, 4])


@each_way
def test_a_scan_of_no_steps_runs_nothing(way):
    def f(xs):
        return sa.scan(lambda c, x: (c * X.take(sa.tensor(9)), x * c), X, xs)

    carry, ys = way(f)(sa.zeros((Time(0), 3), sa.F64))
    assert (carry.tolist(), ys.shape, names(ys)) == ([1, 2, 3], (0, 3), ["Time", None])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: sa.scan(lambda c, x: (c + 1, x), 0, X), TypeError, "carry is 0 as it goes in"),
        (lambda: sa.scan(lambda c, x: (c, x), X, (X, np.ones(3))), TypeError, "xs.1 is an array"),
        (lambda: sa.scan(lambda c, x: (c, x.item()), X, X), sa.TracerError, "under scan"),
        (lambda: sa.cond(TRUE, lambda: (X, 1), lambda: (X, 2)), TypeError, "at 1 is 1 in if_true"),
        (lambda: sa.cond(~TRUE, lambda: X, lambda: X[1:]), sa.ShapeError, r"\(3,\) in if_true"),
        (lambda: sa.while_loop(lambda c: ~TRUE, lambda c: c[1:], X), sa.ShapeError, "goes in"),
    ],
)
def test_a_mistake_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_branch_pairs_its_tensors_by_path():
    f = sa.jit(lambda p: sa.cond(p, lambda: {"a": X, "b": -X}, lambda: {"b": 2 * X, "a": 3 * X}))
    assert f(~TRUE)["a"].tolist() == [3, 6, 9]


def test_a_scan_trains_a_model_under_donation():
    optimizer, xs = sa.optim.Adam(0.1), normal(5, 4, 3, dtype=np.float32)

    def step(carry, x):
        loss, grads = sa.value_and_grad(lambda m: (m(x) ** 2).mean())(carry[0])
        return optimizer.step(carry[0], grads, carry[1]), loss

    def start():
        model = sa.nn.Linear(3, 2, key=sa.random.key(0))
        return model, optimizer.init(model)

    expected = start()
    for x in xs:
        expected, _ = step(expected, x)
    assert_same(sa.jit(lambda c: sa.scan(step, c, xs)[0], donate=0)(start()), expected, 1e-5)


def peak_of(f, *args):
    f(*args)
    tracemalloc.start()
    f(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("way", [lambda f: f, sa.jit])
def test_remat_stores_only_what_goes_in(way):
    def peak(wrap):
        def f(w):
            def block(x):
                for _ in range(8):
                    x = (x @ w).sin()
                return x

            x = normal(256, 16) * w[0, 0]
            for _ in range(8):
                x = wrap(block)(x)
            return x

        return peak_of(way(gradient(f)), normal(16, 16))

    assert peak(sa.remat) < 0.4 * peak(lambda f: f)


def test_the_gradient_of_a_scan_takes_one_product_for_a_weight():
    def f(w):
        return sa.scan(lambda h, x: ((w @ h + x).tanh(), None), normal(8), normal(50, 8))[0]

    text = str(sa.trace(gradient(f), normal(8, 8)))
    assert "F64[50, 8, 8]" not in text and "F64[8, 50]" in text
    assert ops_of(text).count("scan") == 2


def test_eval_shape_takes_no_memory_and_serves_as_like(tmp_path):
    def model(width):
        return sa.nn.Sequential(sa.nn.Linear(Time(width), 2, key=sa.random.key(0)), sa.Tensor.relu)

    assert peak_of(sa.eval_shape, model, 10**10) < 1 << 20
    like = sa.eval_shape(model, 3)
    assert names(like.layers[0].weight) == ["Time", None]
    sa.save(tmp_path / "model", model(3))
    assert_same(sa.load(tmp_path / "model", like=like), model(3))
    out = sa.eval_shape(
        lambda m, x: sa.scan(lambda c, x: (c, m(x)), None, x)[1], like, sa.ones((7, 3))
    )
    assert (out.shape, out.dtype, (out.T @ out).shape) == ((7, 2), sa.F32, (2, 2))
    assert "F32, 7, 2" in repr(out)
    with pytest.raises(sa.TracerError, match="comes from eval_shape"):
        out.numpy()


def local_rule(x, factor):
    """Only its backward function closes over `factor`, and only its body over `2 * factor`."""
    double = 2 * factor
    op = sa.custom_vjp(lambda y: y * double)
    op.defvjp(lambda y: (op(y), None), lambda _, ct: (ct * factor,))
    return op(x)


@pytest.mark.parametrize(
    "f",
    [
        sa.jit(local_rule),
        sa.vmap(local_rule),
        sa.jit(sa.vmap(local_rule)),
        sa.remat(local_rule),
        lambda *xs: sa.scan(lambda _, pair: (None, local_rule(*pair)), None, xs)[1],
    ],
)
def test_a_custom_rule_keeps_what_it_closes_over(f):
    assert f(X, X).tolist() == [2, 8, 18]
    assert sa.grad(lambda x: f(x, X).sum())(X).tolist() == [1, 2, 3]
    assert sa.jit(sa.grad(lambda x, factor: f(x, factor).sum()))(X, X).tolist() == [1, 2, 3]


def test_the_gradient_of_a_jitted_rule_does_not_run_its_function_again():
    op, calls = sa.custom_vjp(lambda x: x), []
    op.defvjp(lambda x: (x, None), lambda _, ct: (3 * ct,))
    f = sa.jit(lambda x: calls.append(1) or op(x).sum())
    assert [sa.grad(f)(X).tolist() for _ in range(2)] == [[3, 3, 3]] * 2
    assert calls == [1]
