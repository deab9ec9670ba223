"""Inputs that have broken the transforms of other libraries."""

import numpy as np
import pytest

import shapely_ad as sa

from .support import f64, traced

X = f64([5.0, 6.0, 7.0])


def in_first(derivative):
    return lambda f: lambda x, *rest: derivative(lambda x: f(x, *rest), x)


def stacked(*xs):
    return sa.stack([sa.zeros_like(xs[0]), *xs])


RUNNERS = {
    "grad": sa.grad,
    "jvp": in_first(lambda f, x: sa.jvp(f, (x,), (x,))[1]),
    "linearize": in_first(lambda f, x: sa.linearize(f, x)[1](x)),
    "hessian": sa.hessian,
    "vmap": lambda f: lambda *args: sa.vmap(f)(*map(stacked, args)),
    "jit": sa.jit,
    "trace": traced,
    # The value is unused, so the read that would find a bad index is dead code.
    "jit of grad": lambda f: sa.jit(sa.grad(f)),
    "grad of jit": lambda f: sa.grad(sa.jit(f)),
}
each_runner = pytest.mark.parametrize("run", RUNNERS.values(), ids=RUNNERS)
INDEXING = {
    "select": lambda x, i: x.select(i[0]),
    "gather": lambda x, i: x.gather(i),
    "index_select": lambda x, i: x.index_select(i),
    "take": lambda x, i: x.take(i),
    "subscript": lambda x, i: x[i],
    "gather_at": lambda x, i: x.gather_at(i[None]),
    "scatter_add": lambda x, i: x.scatter_add(i, x[:1]),
    "index_add": lambda x, i: x.index_add(i, x[:1]),
    "index_max": lambda x, i: x.index_max(i, x[:1]),
    "scatter_add_at": lambda x, i: x.scatter_add_at(i[None], x[:1]),
    "scatter_at": lambda x, i: x.scatter_at(i[None], x[:1]),
    "cross_entropy": lambda x, i: sa.nn.cross_entropy(x[None], i),
}


@each_runner
@pytest.mark.parametrize("op", INDEXING.values(), ids=INDEXING)
def test_an_index_out_of_range(run, op):
    f = run(lambda x, i: op(x, i).sum())
    f(X, sa.tensor([2]))
    for bad in (3, -1):
        with pytest.raises(IndexError, match=f" {bad} "):
            f(X, sa.tensor([bad]))


def test_a_batched_index_cannot_reach_the_next_member():
    for op in INDEXING.values():
        with pytest.raises(IndexError, match=" 3 "):
            sa.vmap(op)(stacked(X), sa.tensor([[3], [0]]))


@pytest.mark.parametrize(
    "derivative",
    [
        sa.grad,
        sa.jacfwd,
        sa.jacrev,
        lambda f: sa.jit(sa.grad(f)),
        lambda f: sa.grad(sa.jit(f)),
        lambda f: traced(sa.grad(f)),
        lambda f: sa.vmap(sa.grad(f)),
    ],
)
def test_the_branch_not_taken(derivative):
    def f(x):
        return sa.where(x > 0, x.sqrt(), 2 * x).sum()

    assert derivative(f)(f64([-9.0, 16.0])).tolist() == [2, 0.125]


def test_the_branch_not_taken_at_second_order():
    found = sa.hessian(lambda x: sa.where(x > 0, x.sqrt(), 2 * x).sum())(f64([-9.0, 16.0]))
    assert found.tolist() == [[0, 0], [0, -1 / 256]]


def test_an_array_that_changes_behind_its_tensor():
    array = np.array([1.0, 2.0])
    x = sa.tensor(array)

    def f(y):
        return y * y * sa.tensor(array)

    pullback, pushforward, graph = sa.vjp(f, x)[1], sa.linearize(f, x)[1], sa.trace(f, x)
    array[:] = 100
    assert pullback(f64([1, 1]))[0].tolist() == pushforward(f64([1, 1])).tolist() == [2, 8]
    assert graph(x).tolist() == [1, 8]


def chain(length):
    def f(x):
        for _ in range(length):
            x = x + 1
        return x

    return f


def test_a_long_graph_under_grad():
    value, gradient = sa.value_and_grad(chain(50_000))(f64(0.0))
    assert (value.item(), gradient.item()) == (50_000, 1)


def test_a_long_graph_is_traced_stored_and_freed(tmp_path):
    # Five times the recursion limit. Negation, unlike adding a constant, also lengthens the tape.
    def f(x):
        for _ in range(2500):
            x = -(x + 1)
        return x

    x = f64(3.0)
    assert [y.item() for y in sa.jit(sa.value_and_grad(f))(x)] == [3, 1]
    graph = sa.trace(f, x)
    assert len(str(graph).splitlines()) == 5002
    assert graph.to_dot().count("box") == 5000
    graph.save(tmp_path / "graph")
    pullback = sa.vjp(sa.Graph.load(tmp_path / "graph"), x)[1]
    assert pullback(x)[0].item() == 3
    del graph, pullback


@each_runner
def test_a_tracer_that_escapes(run):
    kept = []
    run(lambda x: (kept.append(x * 2), x.sum())[1])(X)
    for use in (lambda y: y + 1, np.asarray, sa.grad(lambda y: y.sum()), sa.jit(lambda y: y * y)):
        with pytest.raises(sa.TracerError, match="escaped"):
            use(kept[0])


@each_runner
def test_a_call_after_an_exception(run):
    failures = [KeyError("once")]

    def square(x):
        y = x * x
        if failures:
            raise failures.pop()
        return y.sum()

    f = run(square)
    with pytest.raises(KeyError, match="once"):
        f(X)
    assert f(X).tolist() == run(lambda x: (x * x).sum())(X).tolist()
