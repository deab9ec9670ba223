"""What layers with weights share: their type variables, and making and adding their tensors."""

from __future__ import annotations

from typing import Any, TypeAlias

from typing_extensions import TypeVar

from shapely_ad import random
from shapely_ad._shapes.dtypes import F32, Float
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.values import Layer
from shapely_ad._shapes.wording import show_shape
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.making import zeros
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad.nn.init import Initializer

In = TypeVar("In", bound=int, covariant=True, default=Any)
Out = TypeVar("Out", bound=int, covariant=True, default=Any)
Width = TypeVar("Width", bound=int, covariant=True, default=Any)
D = TypeVar("D", bound=Float, covariant=True, default=F32)

_Dtype = TypeVar("_Dtype", bound=Float)
# mypy takes no default for a plain `type[D]`.
Dtype: TypeAlias = type[_Dtype] | type[F32]


def initial(
    layer: str, init: Initializer, key: random.Key, shape: tuple[int, ...], dtype: type[Float]
) -> AnyTensor:
    """What `init` gives, with the layer's dtype and axis names."""
    if not callable(init):
        raise TypeError(
            f"{layer}: init is a function of a key and a shape, such as nn.init.xavier_uniform, "
            f"not {type(init).__name__}"
        )
    weight = init(key, shape)
    if not isinstance(weight, Tensor):
        raise TypeError(f"{layer}: init must give a Tensor, not {type(weight).__name__}")
    if weight._data.shape != shape:
        raise ShapeError(
            f"{layer}: init gave {show_shape(weight.shape)}, but was asked for {show_shape(shape)}"
        )
    return wrap(weight.astype(dtype)._data, check("zeros", shape, dtype))


def initial_bias(wanted: bool, size: int, dtype: type[Float]) -> Any:
    return zeros((size,), dtype) if wanted else None


def biased(x: AnyTensor, bias: Any) -> AnyTensor:
    total: AnyTensor = x if bias is None else x + bias
    return total


def sized_by(weight: AnyTensor) -> Layer:
    """A running layer whose sizes are just those of its weight."""
    return Layer((*weight.shape, weight.dtype))
