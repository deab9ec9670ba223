"""Users' shape rules on running tensors. `tests/checker/cases/ruled_calls.py` has mypy's side."""

import random
from collections import namedtuple

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import F32, F64
from shapely_ad._shapes.dims import UNKNOWN, Symbol, substitute, symbol
from shapely_ad._shapes.errors import Undecidable
from shapely_ad._shapes.user_rules.sizes import Symbolic, as_dim
from shapely_ad.rules import TensorSpec, find_axis


class Batch(sa.Axis): ...


def without(x, axis=0):
    place = find_axis(x.shape, axis)
    return TensorSpec(x.dtype, x.shape[:place] + x.shape[place + 1 :])


@sa.shape_rule(without)
def median(x, axis=0):
    return sa.tensor(np.median(x.numpy(), find_axis(x.shape, axis)))


def test_the_result_takes_the_rule_s_axis_names():
    x = sa.ones((2, Batch(3)))
    assert repr(median(x).shape) == "(Batch(3),)"
    assert median(x, axis=Batch).shape == median(x, np.int64(-1)).shape == (2,)


def test_the_function_stays_transformable():
    total = sa.shape_rule(without)(lambda x, axis=0: x.sum(axis))
    grads = sa.jit(sa.vmap(sa.grad(total)))(sa.zeros((2, 3)))
    assert grads.tolist() == [[1, 1, 1]] * 2


@pytest.mark.parametrize(
    ("result", "error", "words"),
    [
        (sa.ones((2,)), sa.ShapeError, "the result has 2 where the rule's has 3, at axis 0"),
        (sa.ones((3,), F64), sa.DTypeError, "the result is F64, where the rule's is F32"),
        (np.ones(3), TypeError, "must be a Tensor, not ndarray"),
    ],
)
def test_a_result_that_the_rule_does_not_give_is_refused(result, error, words):
    with pytest.raises(error, match=words):
        sa.shape_rule(without)(lambda x, axis=0: result)(sa.ones((2, 3)))


def test_several_results_keep_their_class():
    pair = namedtuple("Pair", "low high")
    twice = sa.shape_rule(lambda x: (x, x))
    assert twice(lambda x: pair(x, -x))(sa.ones((2,))).high.tolist() == [-1, -1]
    with pytest.raises(TypeError, match="must be a tuple of 2, not one of 3"):
        twice(lambda x: (x, x, x))(sa.ones((2,)))


@pytest.mark.parametrize(
    ("rule", "error", "words"),
    [
        (lambda x: x.shape, TypeError, "not a bare shape"),
        (lambda x: None, TypeError, "must return a TensorSpec.*not NoneType"),
        (lambda x: TensorSpec(x.shape, F32), TypeError, "a dtype such as F32"),
        (lambda x: TensorSpec(F32, (1.5,)), TypeError, "a size must be an int, not float"),
        (lambda x: TensorSpec(F32, (x.shape[0] - 3,)), sa.ShapeError, "at least 0, but is -1"),
        (lambda y: y, TypeError, "takes y, but <lambda> names no such parameter"),
        (lambda x, axis: x, TypeError, "must give axis the default that <lambda> does, 0"),
        ("a name", TypeError, "shape_rule takes a function, not str"),
    ],
)
def test_a_faulty_rule_is_explained(rule, error, words):
    with pytest.raises(error, match=words):
        sa.shape_rule(rule)(lambda x, axis=0: x)(sa.ones((2,)))


def test_a_symbolic_size_never_answers_otherwise_than_an_int():
    rng, variables, answered = random.Random(0), [Symbol("n"), Symbol("m")], 0
    symbolic = {v.name: Symbolic(symbol(v)) for v in variables}

    def term(depth):
        if not depth:
            return rng.choice("nnm123")
        operator = rng.choice(["+", "-", "*", "//", "%"])
        right = rng.choice("23") if operator in ("//", "%") else term(rng.randrange(depth))
        return f"({term(depth - 1)} {operator} {right})"

    for _ in range(400):
        text = f"{term(2)} {rng.choice(['+', '==', '!=', '<', '<=', '>', '>='])} {term(1)}"
        try:
            answer = eval(text, symbolic)
        except Undecidable:
            continue
        answered += isinstance(answer, bool)
        for sizes in ((0, 0), (0, 1), (1, 0), (1, 1), (2, 5), (7, 3)):
            values = dict(zip(variables, sizes, strict=True))
            found = answer if isinstance(answer, int) else substitute(as_dim(answer), values)
            assert found == eval(text, dict(zip("nm", sizes, strict=True))), text
    assert answered > 50


@pytest.mark.parametrize("use", ["n == n", "n < 3", "range(n)", "n / 2", "n * 0.5", "{n}", "not n"])
def test_a_size_that_is_not_known_answers_nothing(use):
    with pytest.raises(Undecidable):
        eval(use, {"n": Symbolic(UNKNOWN)})
