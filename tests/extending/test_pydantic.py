"""Tensors and axes as the fields of pydantic's models."""

from typing import Generic, Literal, TypeVar

import numpy as np
import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

import shapely_ad as sa
from shapely_ad import F32, F64, I32, Index, Tensor

N = TypeVar("N", bound=int)


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


class Examples(BaseModel):
    model_config = ConfigDict(validate_assignment=True)

    size: Batch
    x: Tensor[F64, Batch, 2]
    labels: Tensor[Index[3], Batch] | None = None


class Square(BaseModel, Generic[N]):
    x: Tensor[F32, N, N]


X = sa.ones((4, 2), F64)


def test_plain_sizes_take_their_names():
    examples = Examples(size="4", x=X, labels=sa.tensor([0, 1, 2, 2]))
    assert repr((examples.size, examples.x.shape)) == "(Batch(4), (Batch(4), 2))"
    assert examples.labels.sum(Batch).item() == 5


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"size": Time(4)}, '"size" has Time where the signature has Batch'),
        ({"size": -1}, "greater than or equal to 0"),
        ({"size": 4.5}, "valid integer"),
        ({"size": 5}, '"x" has 4 at axis 0 where the signature has Batch, which is Batch(5) here'),
        ({"x": X.T[:1]}, '"x" has 1 at axis 0'),
        ({"x": X.realize(Time, 2)}, '"x" has Time at axis 0 where the signature has Batch'),
        ({"x": X.astype(F32)}, '"x" is F32 where the signature has F64'),
        ({"x": np.ones((4, 2))}, '"x" must be a Tensor, not ndarray'),
        ({"labels": sa.tensor([0, 1, 2, 3])}, 'index 3 in "labels" is out of range for Index[3]'),
    ],
)
def test_a_misfit_is_a_validation_error(change, words):
    with pytest.raises(ValidationError) as raised:
        Examples(**{"size": 4, "x": X} | change)
    [error] = raised.value.errors()
    assert words in error["msg"]


def test_assignment_is_held_to_the_other_fields():
    examples = Examples(size=4, x=X)
    examples.x = X * 2
    with pytest.raises(ValidationError, match='"x" has 3 at axis 0'):
        examples.x = X[:3]


def test_a_generic_model():
    assert Square(x=sa.eye(3)).x.shape == Square[Literal[3]](x=sa.eye(3)).x.shape
    for model, x in ((Square, sa.ones((2, 3))), (Square[Literal[3]], sa.eye(2))):
        with pytest.raises(ValidationError, match="where the signature has"):
            model(x=x)


def test_json_goes_both_ways():
    text = Examples(size=4, x=X).model_dump_json()
    assert text == '{"size":4,"x":[[1.0,1.0],[1.0,1.0],[1.0,1.0],[1.0,1.0]],"labels":null}'
    back = Examples.model_validate_json(text)
    assert back.x.dtype is F64 and type(back.size) is Batch and back.model_dump()["x"] is back.x
    assert Examples.model_json_schema()["properties"]["size"]["type"] == "integer"
    for x in ('"text"', "[[1], [1, 2]]", "{}", "null"):
        with pytest.raises(ValidationError):
            Examples.model_validate_json(f'{{"size": 2, "x": {x}}}')


def test_outside_a_model():
    @pydantic.dataclasses.dataclass
    class Record:
        a: Tensor[F32, N]
        b: Tensor[F32, N]

    with pytest.raises(ValidationError, match='"b" has 3'):
        Record(sa.ones((2,)), sa.ones((3,)))
    with pytest.raises(ValidationError, match="is F32 where the signature has I32"):
        TypeAdapter(list[Tensor[I32, 2]]).validate_python([sa.ones((2,))])
