"""Every op on sparse matrices against NumPy on dense ones, also under each transform."""

import inspect
import re

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._shapes.rules import RULES
from shapely_ad._tensor import checking
from shapely_ad.sparse import CSR, from_coo, from_dense
from tests.checker.harness import errors, run_warm

from .support import arrays_of, scattered

# `a` and `b` are sparse and (4, 5), `x` is dense and (4, 5), and `t` is dense and (2, 5, 4).
EXPRESSIONS = [
    *("-a", "a + b", "a - b", "a + a", "a + x", "x + a", "a - x[0]", "t.mT - a"),
    *("a * b", "a * a", "2 * a", "a * 0.5", "a / 4", "a * x", "x[0] * a", "a / x[:, :1]"),
    *("a * x[0, 0]", "a.T", "a.T.mT", "(a + b).T @ x", "a @ b.T", "a.T @ a"),
    *("a @ x.T", "a @ x[0]", "a @ t", "a @ x.T[:, :0]", "x.T @ a", "x[:, 0] @ a", "t @ a"),
    *("a.sum()", "a.sum(0)", "a.sum(-1, keepdims=True)", "a.sum((0, 1), keepdims=True)"),
]
OTHER_CALLS = [
    *("a.astype(sa.I32)", "a.realize(4, 5)", "a.with_values(a.values > 0)", "from_dense(x)"),
    "from_coo(a.values, a.columns, a.rows, (5, 4))",
    "from_scipy(a.to_scipy(), sa.F32).realize(4, 5)",
]
SPARSE_RULES = sorted(op for op in RULES if op.startswith("sparse."))


def operands(dtype=np.float64):
    arrays = scattered((4, 5), 0), scattered((4, 5), 1), *arrays_of((4, 5), (2, 5, 4))
    a, b, x, t = (sa.tensor(np.ceil(z * 4) if dtype == np.int32 else z) for z in arrays)
    typed = sa.tensor(np.zeros((), dtype)).dtype
    return (
        from_dense(a).astype(typed),
        from_dense(b).astype(typed),
        x.astype(typed),
        t.astype(typed),
    )


def function(expression):
    return eval(f"lambda a, b, x, t: {expression}", {"sa": sa, **vars(sa.sparse)})


def dense(x):
    return x.to_dense() if isinstance(x, CSR) else x


def assert_equal(actual, expected):
    actual, expected = np.asarray(dense(actual)), np.asarray(dense(expected))
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("expression", EXPRESSIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_values(expression, dtype):
    f, args = function(expression), operands(dtype)
    if dtype == np.int32 and re.search(r"/|\.5", expression):
        with pytest.raises(sa.DTypeError, match="astype"):
            f(*args)
        return
    result = f(*args)
    assert_equal(result, f(*(dense(x).numpy() for x in args)))
    assert result.dtype is f(*map(dense, args)).dtype
    if isinstance(result, CSR):
        assert result.to_scipy().has_canonical_format


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_gradients_are_the_dense_ones_at_the_stored_elements(expression):
    f, args = function(expression), operands()
    gradient = sa.grad(lambda xs: dense(f(*xs)).sin().sum())
    for x, found, expected in zip(
        args, gradient(args), gradient(tuple(map(dense, args))), strict=True
    ):
        assert type(found) is type(x)
        assert_equal(found, expected * (dense(x) != 0).astype(sa.F64))


@pytest.mark.parametrize("expression", ["a @ x.T", "t @ a", "(a * b + a.T.T / x) @ b.T"])
def test_derivatives_to_third_order(expression):
    f = function(expression)
    sa.check_grads(lambda *args: dense(f(*args)).sin(), operands(), order=3)


@pytest.mark.parametrize("expression", EXPRESSIONS)
@pytest.mark.parametrize("in_axes", [0, (0, None, None, None), (None, None, 0, 0)], ids=str)
def test_vmap_matches_a_loop(expression, in_axes):
    f, args = function(expression), operands()
    with_gradient = sa.value_and_grad(lambda xs: dense(f(*xs)).sin().sum())
    axes = (0,) * 4 if in_axes == 0 else in_axes

    def mapped(change):
        return tuple(
            x if n is None else sa.tree_map(change, x) for x, n in zip(args, axes, strict=True)
        )

    found = sa.vmap(lambda *xs: with_gradient(xs), axes)(*mapped(lambda z: sa.stack([z, 2 * z])))
    looped = with_gradient(args), with_gradient(mapped(lambda z: 2 * z))
    sa.tree_map(lambda got, *wanted: assert_equal(got, sa.stack(wanted)), found, *looped)


def test_jit_matches_eager():
    f, args = function(f"({', '.join(EXPRESSIONS)})"), operands()
    for found, expected in zip(sa.jit(f)(*args), f(*args), strict=True):
        assert type(found) is type(expected)
        assert_equal(found, expected)


def test_the_samples_run_every_rule(monkeypatch):
    monkeypatch.setattr(checking, "_results", {})
    for expression in EXPRESSIONS + OTHER_CALLS:
        function(expression)(*operands())
    assert {key[0] for key in checking._results} >= set(SPARSE_RULES)


@pytest.mark.parametrize("op", SPARSE_RULES)
def test_a_rule_has_the_parameters_of_its_op(op):
    of_op = inspect.signature(eval(f"sa.{op}")).parameters.values()
    of_rule = list(RULES[op].parameters.values())[".CSR." in op :]
    expected = [(p.name, p.default) for p in of_op if p.name not in ("self", "matrix")]
    assert [(p.name, p.default) for p in of_rule] == expected


def _annotation(x):
    dims = "".join(f", Literal[{size}]" for size in x.shape)
    return f"{type(x).__name__}[sa.{x.dtype.__name__}{dims}]"


def _samples(statement):
    """A module with a function for each sample."""
    args = operands()
    names = ", ".join(f"{name}: {_annotation(x)}" for name, x in zip("abxt", args, strict=True))
    lines = [
        "from typing import Literal, assert_type",
        "import shapely_ad as sa",
        "from shapely_ad import Tensor",
        "from shapely_ad.sparse import CSR, from_coo, from_dense, from_scipy",
    ]
    for number, expression in enumerate(EXPRESSIONS + OTHER_CALLS):
        result = _annotation(function(expression)(*args))
        body = statement.format(expression, result)
        lines.append(f"def case_{number}({names}) -> {result}: return {body}")
    return "\n".join(lines)


def returned_samples():
    return _samples("{}")


def test_the_static_type_is_the_real_one(tmp_path):
    (tmp_path / "samples.py").write_text(_samples("assert_type({}, {})"))
    assert errors(run_warm(tmp_path, "samples.py")) == []


def test_from_coo_and_from_dense_are_differentiable():
    rows, columns = sa.tensor([1, 0, 1]), sa.tensor([2, 0, 2], sa.I32)
    weights = sa.tensor([[1.0, 2, 3], [4, 5, 6]])
    gradient = sa.grad(lambda v: (from_coo(v, rows, columns, (2, 3)) * weights).sum())
    assert sa.jit(gradient)(sa.ones((3,))).tolist() == [6, 1, 6]
    found = sa.grad(lambda x: (from_dense(x) * weights).sum())(weights.triu(1))
    assert found.tolist() == weights.triu(1).tolist()
