"""When `jit` traces, and what it and `trace` simplify."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._transforms.jit import MAX_SIGNATURES

from .support import Batch, Time, assert_close, draw, f64, names, ops_of

X = f64([1.0, 2.0])


def counting(f):
    """`f` jitted, and a list that grows at each trace."""
    traces = []

    def counted(*args, **kwargs):
        traces.append(None)
        return f(*args, **kwargs)

    return sa.jit(counted), traces


def test_new_values_reuse_the_trace():
    f, traces = counting(lambda layer, *, x: layer(x))
    for seed in range(3):
        layer, x = sa.nn.Linear(2, 3, key=sa.random.key(seed)), sa.full((2,), float(seed))
        assert_close(f(layer, x=x), layer(x), 1e-6)
    assert len(traces) == 1


def test_all_that_a_function_can_tell_apart_is_in_the_signature():
    tensors = [sa.zeros(shape) for shape in [(2,), (3,), (2, 1), (Batch(2),), (Time(2),)]]
    tensors += [sa.zeros((2,), sa.F64), sa.zeros((Batch(2) * Time(1),))]
    statics = [1, 1.0, True, Batch(1), Time(1), 0.0, -0.0, float("nan"), "1", None, abs]
    trees = [(X,), [X], {"a": X}, {"b": X}, {1: X}, {True: X}, ([X], X), ([X, X],)]
    f, traces = counting(lambda argument: argument)
    for argument in (tensors + statics + trees) * 2:
        assert repr(f(argument)) == repr(argument)
    assert len(traces) == len(tensors + statics + trees)


def test_a_warm_cache_does_not_let_two_names_meet():
    add = sa.jit(lambda a, b: a + b)
    assert names(add(sa.ones((Batch(2),)), sa.ones((Batch(2),)))) == ["Batch"]
    with pytest.raises(sa.ShapeError, match="Time"):
        add(sa.ones((Batch(2),)), sa.ones((Time(2),)))


def test_one_tensor_passed_twice_is_two_inputs():
    subtract = sa.jit(lambda a, b: a - b)
    assert (subtract(X, X).tolist(), subtract(X, -X).tolist()) == ([0, 0], [2, 4])


def test_the_cache_drops_the_least_recently_used():
    f, traces = counting(lambda x, n: x)
    for n in range(MAX_SIGNATURES + 1):
        f(X, n)
        f(X, 0)
    assert len(traces) == MAX_SIGNATURES + 1
    f(X, 1)
    assert len(traces) == MAX_SIGNATURES + 2


def test_the_cache_keeps_no_argument_or_result_alive():
    f, x = sa.jit(lambda x: {"y": x * 2}), draw(3)
    arrays = [weakref.ref(x._data), weakref.ref(f(x)["y"]._data)]
    del x
    assert [array() for array in arrays] == [None, None]


def test_each_call_builds_its_own_result():
    f = sa.jit(lambda x: {"items": [x], "empty": []})
    first = f(X)
    first["items"].clear()
    first["empty"].append(1)
    assert (len(f(X)["items"]), f(X)["empty"]) == (1, [])


def test_threads_share_a_function():
    f = sa.jit(sa.grad(lambda x: (x * x).sum()))
    inputs = [draw(1 + seed % 4, seed=seed) for seed in range(64)]
    with ThreadPoolExecutor(8) as pool:
        for x, gradient in zip(inputs, pool.map(f, inputs), strict=True):
            assert_close(gradient, 2 * x.numpy())


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x[0].item(),
        lambda x: x.tolist(),
        lambda x: np.asarray(x),
        lambda x: x[x > 0],
    ],
)
def test_reading_a_traced_value_is_refused(read):
    with pytest.raises(sa.TracerError, match=r"under jit only its shape is known.*sa\.where"):
        sa.jit(read)(X)


def test_an_array_argument_is_refused():
    with pytest.raises(TypeError, match=r"argument 0\.data is of type ndarray.*sa\.tensor"):
        sa.jit(lambda tree: tree)({"data": np.ones(2)})


@pytest.mark.parametrize(
    ("f", "ops"),
    [
        (lambda x: x.exp().sin() + x.exp().sin(), ["exp", "sin", "add"]),
        (lambda x: (x * 2) / (x * 2), ["multiply", "divide"]),
        (lambda x: x + (X * X).sqrt().sum(), ["add"]),
        (lambda x: (x.exp().sum(), x.sin())[1], ["sin"]),
        (lambda x: x.reshape(1, 2).reshape(2) * 1, []),
        (lambda x: (1 / (x * 0.0), 1 / (x * -0.0)), ["multiply", "divide"] * 2),
        (lambda x: (x.pad([(1, 0)], 1.0), x.pad([(1, 0)], 2.0)), ["pad", "pad"]),
    ],
    ids=["shared", "equal constants", "folded", "dead", "identities", "zeros", "parameters"],
)
def test_simplification(f, ops):
    assert ops_of(sa.trace(f, X)) == ops
    assert repr(sa.jit(f)(X)) == repr(f(X))


@pytest.mark.parametrize(
    ("dead", "error"),
    [
        (lambda i: X.index_select(i), IndexError),
        (lambda i: i // (i + 1), ZeroDivisionError),
        (lambda i: i**i, ValueError),
    ],
)
def test_dead_code_that_would_raise_still_does(dead, error):
    with pytest.raises(error):
        sa.jit(lambda i: (dead(i), i)[1])(sa.tensor([-1]))
