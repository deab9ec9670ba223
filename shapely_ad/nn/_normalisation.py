"""Layers that normalise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic

from shapely_ad._shapes.arithmetic import Given
from shapely_ad._shapes.dtypes import F32
from shapely_ad._shapes.values import Layer
from shapely_ad._tensor.checking import check, check_flag, check_number
from shapely_ad._tensor.making import ones, ones_like, zeros, zeros_like
from shapely_ad._tensor.storage import AnyTensor, TensorOf
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.derivatives import stop_gradient
from shapely_ad._transforms.module import Module
from shapely_ad.nn._functions import batch_norm, check_eps, layer_norm
from shapely_ad.nn._layers import Width


class LayerNorm(Module, Generic[Width]):
    """`layer_norm` with a learned scale, `weight`, and shift, `bias`."""

    weight: Tensor[F32, Width]
    bias: Tensor[F32, Width]

    def __init__(self, width: Given[Width], eps: float = 1e-5) -> None:
        check("nn.LayerNorm", width)
        self.weight = ones((width,))
        self.bias = zeros((width,))
        self.eps = check_eps("LayerNorm", eps)

    def __call__(self, x: AnyTensor) -> TensorOf[F32]:
        check("nn.LayerNorm.__call__", Layer(self.weight.shape), x, self.weight.dtype)
        return layer_norm(x, self.weight, self.bias, self.eps)


@dataclass(frozen=True)
class BatchNormState(Generic[Width]):
    """The running statistics of a `BatchNorm`, kept apart so that no optimiser changes them."""

    mean: Tensor[F32, Width]
    variance: Tensor[F32, Width]


class BatchNorm(Module, Generic[Width]):
    """`batch_norm` with a learned scale and shift, and running statistics as explicit state.

    Start from `state = layer.init_state()`, and call `y, state = layer(x, state, training=True)`.
    Training normalises by the batch and moves the state `momentum` of the way to the batch's mean
    and biased variance. Otherwise the state normalises, and is returned unchanged.
    """

    weight: Tensor[F32, Width]
    bias: Tensor[F32, Width]

    def __init__(self, width: Given[Width], momentum: float = 0.1, eps: float = 1e-5) -> None:
        check("nn.BatchNorm", width)
        momentum = check_number("BatchNorm", "momentum", momentum)
        if not 0 <= momentum <= 1:
            raise ValueError(f"BatchNorm: momentum must be from 0 to 1, but is {momentum}")
        self.weight = ones((width,))
        self.bias = zeros((width,))
        self.momentum = momentum
        self.eps = check_eps("BatchNorm", eps)

    def init_state(self) -> BatchNormState[Width]:
        """Statistics that leave the input as it is: a mean of 0 and a variance of 1."""
        return BatchNormState(zeros_like(self.weight), ones_like(self.weight))

    def __call__(
        self, x: AnyTensor, state: BatchNormState[int], *, training: bool
    ) -> tuple[TensorOf[F32], BatchNormState[Width]]:
        if not isinstance(state, BatchNormState):
            raise TypeError(f"BatchNorm takes its init_state(), not {type(state).__name__}")
        layer, statistics = Layer(self.weight.shape), Layer(state.mean.shape)
        check("nn.BatchNorm.__call__", layer, x, statistics, self.weight.dtype)
        mean: AnyTensor = state.mean
        variance: AnyTensor = state.variance
        if check_flag("BatchNorm", "training", training):
            if 0 in x.shape[:-1]:  # Its NaN would stay in the state for good.
                raise ValueError("BatchNorm: an empty batch has no statistics to train on. Skip it")
            y, *seen = batch_norm(x, self.weight, self.bias, self.eps)
            mean = stop_gradient(mean + self.momentum * (seen[0] - mean))
            variance = stop_gradient(variance + self.momentum * (seen[1] - variance))
        else:
            y = (x - mean) * (self.weight / (variance + self.eps).sqrt()) + self.bias
        return y, BatchNormState(mean, variance)
