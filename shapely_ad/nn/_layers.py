"""Layers with weights. Their shape rules are in `_shapes.rules.layers`."""

from __future__ import annotations

import math
from typing import Any, Generic

from typing_extensions import TypeVar

from shapely_ad import random
from shapely_ad._ops.rows import by_rows
from shapely_ad._shapes.arithmetic import Given
from shapely_ad._shapes.dtypes import F32
from shapely_ad._shapes.values import Layer
from shapely_ad._tensor.checking import check, check_flag, corrects_keywords
from shapely_ad._tensor.making import zeros
from shapely_ad._tensor.storage import AnyTensor, TensorOf
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._transforms.module import Module
from shapely_ad.nn._functions import Extent, Padding, conv2d

In = TypeVar("In", bound=int, covariant=True, default=Any)
Out = TypeVar("Out", bound=int, covariant=True, default=Any)
Count = TypeVar("Count", bound=int, covariant=True, default=Any)
Width = TypeVar("Width", bound=int, covariant=True, default=Any)
_Size = TypeVar("_Size", covariant=True, default=Any)
_Stride = TypeVar("_Stride", covariant=True, default=Any)
_Padding = TypeVar("_Padding", covariant=True, default=Any)


def _initial(key: random.Key, shape: tuple[int, ...], fan_in: int) -> AnyTensor:
    """Uniform within `1 / sqrt(fan_in)` of zero, as in PyTorch."""
    return (random.uniform(key, shape) * 2 - 1) / math.sqrt(max(fan_in, 1))


class Linear(Module, Generic[In, Out]):
    """`x @ weight + bias`, over the last axis."""

    weight: Tensor[F32, In, Out]
    bias: Tensor[F32, Out]

    def __init__(self, n_in: Given[In], n_out: Given[Out], *, key: random.Key) -> None:
        check("nn.Linear", n_in, n_out)
        self.weight = _initial(key, (n_in, n_out), n_in)
        self.bias = zeros((n_out,))

    def __call__(self, x: AnyTensor) -> TensorOf[F32]:
        check("nn.Linear.__call__", Layer(self.weight.shape), x, self.weight.dtype)
        return x @ self.weight + self.bias


class Embedding(Module, Generic[Count, Width]):
    """A table of `count` vectors, looked up by an index of any shape.

    Entries equal to `padding_index` give zeros and no gradient.

    With `sparse`, the gradient of `weight` stores only the rows that were looked up. It is still a
    tensor of the weight's type, but the optimisers update those rows alone: see `sa.optim`.
    """

    weight: Tensor[F32, Count, Width]

    @corrects_keywords
    def __init__(
        self,
        count: Given[Count],
        width: Given[Width],
        *,
        key: random.Key,
        padding_index: int | None = None,
        sparse: bool = False,
    ) -> None:
        check("nn.Embedding", count, width, padding_index)
        self.weight = random.normal(key, (count, width))
        self.padding_index = padding_index
        self.sparse = check_flag("Embedding", "sparse", sparse)

    def __call__(self, index: AnyTensor) -> TensorOf[F32]:
        check("nn.Embedding.__call__", Layer(self.weight.shape), index, self.weight.dtype)
        table = wrap(by_rows(self.weight._data), self.weight._spec) if self.sparse else self.weight
        return table.index_select(index, padding_index=self.padding_index)


class Conv2d(Module, Generic[In, Out, _Size, _Stride, _Padding]):
    """`conv2d` with learned filters and a bias. `size` is n or (height, width).

    The type also records the size, stride and padding, from which output sizes follow. Annotated
    as just `Conv2d[In, Out]`, a layer's output has a height and width of `Any`.
    """

    weight: Tensor[F32, Out, int, int, In]
    bias: Tensor[F32, Out]

    def __init__(
        self,
        c_in: Given[In],
        c_out: Given[Out],
        size: Extent,
        stride: Extent = 1,
        padding: Padding = "valid",
        *,
        key: random.Key,
    ) -> None:
        check("nn.Conv2d", c_in, c_out, size, stride, padding)
        height, width = size if isinstance(size, tuple | list) else (size, size)
        self.weight = _initial(key, (c_out, height, width, c_in), height * width * c_in)
        self.bias = zeros((c_out,))
        self.stride = stride
        self.padding = padding

    def __call__(self, x: AnyTensor) -> TensorOf[F32]:
        c_out, *size, c_in = self.weight.shape
        layer = Layer((c_in, c_out, size, self.stride, self.padding))
        check("nn.Conv2d.__call__", layer, x, self.weight.dtype)
        return conv2d(x, self.weight, self.stride, self.padding) + self.bias
