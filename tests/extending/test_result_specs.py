"""The result of a function by its annotations or its rule, on which custom ops are built."""

from typing import TypeVar, TypeVarTuple

import pytest

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Add, Float, Index, Mul, Sub, Tensor
from shapely_ad._annotations.results import result_specs
from shapely_ad._shapes.values import Spec
from shapely_ad.rules import TensorSpec

N = TypeVar("N", bound=int)
M = TypeVar("M", bound=int)
D = TypeVar("D", bound=Float)
S = TypeVarTuple("S")


class Batch(sa.Axis): ...


def derive(returns, x, k=2):
    def f(x: Tensor[D, *S, N], k: M) -> returns:
        raise AssertionError("the function must not run")

    return result_specs(f)((x,), {"k": k})


def test_variables_and_arithmetic_are_filled_in_with_their_names():
    returns = tuple[Tensor[D, *S, Add[N, M]], Tensor[Index[N], Mul[2, M]]]
    found = derive(returns, sa.zeros((Batch(3), 5), F64))
    assert found == (Spec(F64, (Batch(3), 7)), Spec(I64, (4,)))


def test_the_arguments_are_checked():
    with pytest.raises(sa.DTypeError, match='"x" is I64 where the signature has Float'):
        derive(Tensor[D], sa.zeros((3,), I64))


@pytest.mark.parametrize(
    ("returns", "words"),
    [
        (Tensor[F32, int], "its shape has int"),
        (Tensor[F32, Batch], "its shape has Batch"),
        (Tensor[F32, *tuple[int, ...]], r"its shape has \.\.\."),
        (Tensor[Float, N], "its dtype is Float"),
        (Tensor, "its dtype is Any"),
        (list[Tensor[F32, N]], "it must be declared a Tensor"),
        (tuple[Tensor[F32, N], int], "it must be declared a Tensor"),
    ],
)
def test_what_is_left_open_is_named(returns, words):
    with pytest.raises(TypeError, match=f"do not determine the result: {words}.*sa.shape_rule"):
        derive(returns, sa.zeros((3,)))


def test_a_negative_size_is_refused():
    with pytest.raises(sa.ShapeError, match="N-M, which would be -1"):
        derive(Tensor[F32, Sub[N, M]], sa.zeros((1,)))


def test_an_attached_rule_goes_first():
    @sa.checked
    @sa.shape_rule(lambda x, k=2: TensorSpec(x.dtype, x.shape * k))
    def f(x: Tensor[F32, N], k=2) -> Tensor[F32, *tuple[int, ...]]:
        raise AssertionError("the function must not run")

    assert result_specs(f)((sa.zeros((Batch(3),)),), {}) == Spec(F32, (Batch(3), Batch(3)))
