"""Layers with weights. Their shape rules are in `_shapes.rules.layers`."""

from __future__ import annotations

from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from shapely_ad import random
from shapely_ad._ops.rows import by_rows
from shapely_ad._shapes.arithmetic import Div, Given
from shapely_ad._shapes.dtypes import F32
from shapely_ad._shapes.rules.windows import span
from shapely_ad._shapes.values import Layer
from shapely_ad._tensor.checking import check, check_flag, corrects_keywords
from shapely_ad._tensor.storage import AnyTensor, TensorOf
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._transforms.module import Module
from shapely_ad.nn._images import (
    Extent,
    Padding,
    SignalPadding,
    conv1d,
    conv2d,
    conv_transpose2d,
    sides,
)
from shapely_ad.nn._weights import (
    D,
    Dtype,
    In,
    Out,
    Width,
    biased,
    initial,
    initial_bias,
    sized_by,
)
from shapely_ad.nn.init import Initializer, fan_in_uniform

Count = TypeVar("Count", bound=int, covariant=True, default=Any)
_Size = TypeVar("_Size", covariant=True, default=Any)
_Stride = TypeVar("_Stride", covariant=True, default=Any)
_Padding = TypeVar("_Padding", covariant=True, default=Any)
_Extra = TypeVar("_Extra", covariant=True, default=Any)
_Groups = TypeVar("_Groups", bound=int, covariant=True, default=Literal[1])


class Linear(Module, Generic[In, Out, D]):
    """`x @ weight + bias`, over the last axis."""

    weight: Tensor[D, In, Out]
    bias: Tensor[D, Out]

    def __init__(
        self,
        n_in: Given[In],
        n_out: Given[Out],
        *,
        key: random.Key,
        bias: bool = True,
        init: Initializer = fan_in_uniform,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.Linear", n_in, n_out, bias, dtype)
        self.weight = initial("Linear", init, key, (n_in, n_out), dtype)
        self.bias = initial_bias(bias, n_out, dtype)

    def __call__(self, x: AnyTensor) -> TensorOf[D]:
        check("nn.Linear.__call__", sized_by(self.weight), x)
        return biased(x @ self.weight, self.bias)


class Embedding(Module, Generic[Count, Width, D]):
    """A table of `count` vectors, looked up by an index of any shape.

    Entries equal to `padding_index` give zeros and no gradient.

    With `sparse`, the gradient of `weight` stores only the rows that were looked up. It is still a
    tensor of the weight's type, but the optimisers update those rows alone: see `sa.optim`.
    """

    weight: Tensor[D, Count, Width]

    @corrects_keywords
    def __init__(
        self,
        count: Given[Count],
        width: Given[Width],
        *,
        key: random.Key,
        padding_index: int | None = None,
        sparse: bool = False,
        init: Initializer = random.normal,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.Embedding", count, width, padding_index, dtype)
        self.weight = initial("Embedding", init, key, (count, width), dtype)
        self.padding_index = padding_index
        self.sparse = check_flag("Embedding", "sparse", sparse)

    def __call__(self, index: AnyTensor) -> TensorOf[D]:
        check("nn.Embedding.__call__", sized_by(self.weight), index)
        table = wrap(by_rows(self.weight._data), self.weight._spec) if self.sparse else self.weight
        return table.index_select(index, padding_index=self.padding_index)


class Conv2d(Module, Generic[In, Out, _Size, _Stride, _Padding, _Groups, D]):
    """`conv2d` with learned filters and a bias. `size` is n or (height, width).

    The type also records the size, stride and padding, from which output sizes follow. That size
    includes the gaps of any dilation. Annotated as just `Conv2d[In, Out]`, a layer's output has a
    height and width of `Any`.
    """

    weight: Tensor[D, Out, int, int, Div[In, _Groups]]
    bias: Tensor[D, Out]
    # These are fields only if they differ, so that stored graphs and pickles keep their meaning.
    dilation: Extent = 1
    groups: int = 1

    def __init__(
        self,
        c_in: Given[In],
        c_out: Given[Out],
        size: Extent,
        stride: Extent = 1,
        padding: Padding = "valid",
        dilation: Extent = 1,
        groups: Given[_Groups] | Literal[1] = 1,
        *,
        key: random.Key,
        bias: bool = True,
        init: Initializer = fan_in_uniform,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.Conv2d", c_in, c_out, size, stride, padding, dilation, groups, bias, dtype)
        shape = (c_out, *_window(size), _depth(c_in, groups))
        self.weight = initial("Conv2d", init, key, shape, dtype)
        self.bias = initial_bias(bias, c_out, dtype)
        self.stride = stride
        self.padding = padding
        if (dilation, groups) != (1, 1):
            self.dilation = dilation
            self.groups = groups

    def __call__(self, x: AnyTensor) -> TensorOf[D]:
        size = tuple(map(span, self.weight._data.shape[1:3], sides(self.dilation)))
        check("nn.Conv2d.__call__", _filtering(self, size, self.groups, self.groups), x)
        y = conv2d(x, self.weight, self.stride, self.padding, self.dilation, self.groups)
        return biased(y, self.bias)


class Conv1d(Module, Generic[In, Out, _Size, _Stride, _Padding, _Groups, D]):
    """`conv1d` with learned filters and a bias. Its type reads as that of `Conv2d`."""

    weight: Tensor[D, Out, int, Div[In, _Groups]]
    bias: Tensor[D, Out]

    def __init__(
        self,
        c_in: Given[In],
        c_out: Given[Out],
        size: int,
        stride: int = 1,
        padding: SignalPadding = "valid",
        dilation: int = 1,
        groups: Given[_Groups] | Literal[1] = 1,
        *,
        key: random.Key,
        bias: bool = True,
        init: Initializer = fan_in_uniform,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.Conv1d", c_in, c_out, size, stride, padding, dilation, groups, bias, dtype)
        self.weight = initial("Conv1d", init, key, (c_out, size, _depth(c_in, groups)), dtype)
        self.bias = initial_bias(bias, c_out, dtype)
        self.stride = stride
        self.padding = padding
        self.dilation = dilation
        self.groups = groups

    def __call__(self, x: AnyTensor) -> TensorOf[D]:
        size = span(self.weight._data.shape[1], self.dilation)
        check("nn.Conv1d.__call__", _filtering(self, size, self.groups, self.groups), x)
        y = conv1d(x, self.weight, self.stride, self.padding, self.dilation, self.groups)
        return biased(y, self.bias)


class ConvTranspose2d(Module, Generic[In, Out, _Size, _Stride, _Padding, _Extra, D]):
    """`conv_transpose2d` with learned filters and a bias.

    The type records the size, stride, padding and output padding, from which output sizes follow.
    """

    weight: Tensor[D, Out, int, int, In]
    bias: Tensor[D, Out]

    def __init__(
        self,
        c_in: Given[In],
        c_out: Given[Out],
        size: Extent,
        stride: Extent = 1,
        padding: Extent = 0,
        output_padding: Extent = 0,
        *,
        key: random.Key,
        bias: bool = True,
        init: Initializer = fan_in_uniform,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.ConvTranspose2d", c_in, c_out, size, stride, padding, output_padding, bias, dtype)
        self.weight = initial("ConvTranspose2d", init, key, (c_out, *_window(size), c_in), dtype)
        self.bias = initial_bias(bias, c_out, dtype)
        self.stride = stride
        self.padding = padding
        self.output_padding = output_padding

    def __call__(self, x: AnyTensor) -> TensorOf[D]:
        layer = _filtering(self, self.weight.shape[1:3], self.output_padding)
        check("nn.ConvTranspose2d.__call__", layer, x)
        y = conv_transpose2d(x, self.weight, self.stride, self.padding, self.output_padding)
        return biased(y, self.bias)


def _window(size: Extent) -> tuple[int, int]:
    """As `sides`, with any axis names."""
    return (size[0], size[1]) if isinstance(size, tuple | list) else (size, size)


def _depth(channels: int, groups: int) -> int:
    return channels if groups == 1 else channels // groups


def _filtering(layer: Any, size: object, last: object, groups: int = 1) -> Layer:
    """A running convolution, as its rule takes it."""
    c_out, *_, depth = layer.weight.shape
    c_in = depth if groups == 1 else depth * groups
    return Layer((c_in, c_out, size, layer.stride, layer.padding, last, layer.weight.dtype))
