"""Layers that normalise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic

from shapely_ad import random
from shapely_ad._shapes.arithmetic import Given
from shapely_ad._shapes.dtypes import F32, Float
from shapely_ad._shapes.values import Layer
from shapely_ad._tensor.checking import check, check_flag, check_number
from shapely_ad._tensor.making import ones_like, zeros_like
from shapely_ad._tensor.storage import AnyTensor, TensorOf
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.derivatives import stop_gradient
from shapely_ad._transforms.module import Module
from shapely_ad.nn import init as initializers
from shapely_ad.nn._functions import batch_norm, check_eps, group_norm, layer_norm, rms_norm
from shapely_ad.nn._weights import D, Dtype, Width, biased, initial, initial_bias, sized_by
from shapely_ad.nn.init import Initializer


class LayerNorm(Module, Generic[Width, D]):
    """`layer_norm` with a learned scale, `weight`, and shift, `bias`."""

    weight: Tensor[D, Width]
    bias: Tensor[D, Width]

    def __init__(
        self,
        width: Given[Width],
        eps: float = 1e-5,
        *,
        key: random.Key | None = None,
        bias: bool = True,
        init: Initializer = initializers.ones,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.LayerNorm", width, bias, dtype)
        self.weight = _scale("LayerNorm", init, key, width, dtype)
        self.bias = initial_bias(bias, width, dtype)
        self.eps = check_eps("LayerNorm", eps)

    def __call__(self, x: AnyTensor) -> TensorOf[D]:
        check("nn.LayerNorm.__call__", sized_by(self.weight), x)
        return layer_norm(x, self.weight, _shift(self), self.eps)


class RMSNorm(Module, Generic[Width, D]):
    """`rms_norm` with a learned scale, `weight`."""

    weight: Tensor[D, Width]

    def __init__(
        self,
        width: Given[Width],
        eps: float = 1e-6,
        *,
        key: random.Key | None = None,
        init: Initializer = initializers.ones,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.RMSNorm", width, dtype)
        self.weight = _scale("RMSNorm", init, key, width, dtype)
        self.eps = check_eps("RMSNorm", eps)

    def __call__(self, x: AnyTensor) -> TensorOf[D]:
        check("nn.RMSNorm.__call__", sized_by(self.weight), x)
        return rms_norm(x, self.weight, self.eps)


class GroupNorm(Module, Generic[Width, D]):
    """`group_norm` with a learned scale, `weight`, and shift, `bias`."""

    weight: Tensor[D, Width]
    bias: Tensor[D, Width]

    def __init__(
        self,
        groups: int,
        width: Given[Width],
        eps: float = 1e-5,
        *,
        key: random.Key | None = None,
        bias: bool = True,
        init: Initializer = initializers.ones,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.GroupNorm", groups, width, bias, dtype)
        self.weight = _scale("GroupNorm", init, key, width, dtype)
        self.bias = initial_bias(bias, width, dtype)
        self.groups = groups
        self.eps = check_eps("GroupNorm", eps)

    def __call__(self, x: AnyTensor) -> TensorOf[D]:
        check("nn.GroupNorm.__call__", sized_by(self.weight), x)
        return group_norm(x, self.groups, self.weight, _shift(self), self.eps)


@dataclass(frozen=True)
class BatchNormState(Generic[Width, D]):
    """The running statistics of a `BatchNorm`, kept apart so that no optimiser changes them."""

    mean: Tensor[D, Width]
    variance: Tensor[D, Width]


class BatchNorm(Module, Generic[Width, D]):
    """`batch_norm` with a learned scale and shift, and running statistics as explicit state.

    Start from `state = layer.init_state()`, and call `y, state = layer(x, state, training=True)`.
    Training normalises by the batch and moves the state `momentum` of the way to the batch's mean
    and biased variance. Otherwise the state normalises, and is returned unchanged.
    """

    weight: Tensor[D, Width]
    bias: Tensor[D, Width]

    def __init__(
        self,
        width: Given[Width],
        momentum: float = 0.1,
        eps: float = 1e-5,
        *,
        key: random.Key | None = None,
        bias: bool = True,
        init: Initializer = initializers.ones,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.BatchNorm", width, bias, dtype)
        momentum = check_number("BatchNorm", "momentum", momentum)
        if not 0 <= momentum <= 1:
            raise ValueError(f"BatchNorm: momentum must be from 0 to 1, but is {momentum}")
        self.weight = _scale("BatchNorm", init, key, width, dtype)
        self.bias = initial_bias(bias, width, dtype)
        self.momentum = momentum
        self.eps = check_eps("BatchNorm", eps)

    def init_state(self) -> BatchNormState[Width, D]:
        """Statistics that leave the input as it is: a mean of 0 and a variance of 1."""
        return BatchNormState(zeros_like(self.weight), ones_like(self.weight))

    def __call__(
        self, x: AnyTensor, state: BatchNormState[int, Float], *, training: bool
    ) -> tuple[TensorOf[D], BatchNormState[Width, D]]:
        if not isinstance(state, BatchNormState):
            raise TypeError(f"BatchNorm takes its init_state(), not {type(state).__name__}")
        layer, statistics = sized_by(self.weight), Layer(state.mean.shape)
        check("nn.BatchNorm.__call__", layer, x, statistics)
        mean: AnyTensor = state.mean
        variance: AnyTensor = state.variance
        if check_flag("BatchNorm", "training", training):
            if 0 in x.shape[:-1]:  # Its NaN would stay in the state for good.
                raise ValueError("BatchNorm: an empty batch has no statistics to train on. Skip it")
            y, *seen = batch_norm(x, self.weight, _shift(self), self.eps)
            mean = stop_gradient(mean + self.momentum * (seen[0] - mean))
            variance = stop_gradient(variance + self.momentum * (seen[1] - variance))
        else:
            y = biased((x - mean) * (self.weight / (variance + self.eps).sqrt()), self.bias)
        return y, BatchNormState(mean, variance)


def _scale(
    layer: str, init: Initializer, key: random.Key | None, width: int, dtype: type[Float]
) -> AnyTensor:
    if key is None and init not in (initializers.ones, initializers.zeros):
        raise TypeError(f"{layer}: give key= too, for any init but nn.init.ones and nn.init.zeros")
    return initial(layer, init, random.key(0) if key is None else key, (width,), dtype)


def _shift(layer: Any) -> AnyTensor:
    shift: AnyTensor = zeros_like(layer.weight) if layer.bias is None else layer.bias
    return shift
