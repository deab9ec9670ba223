"""Layers without weights of their own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar, TypeVarTuple, cast

from shapely_ad import random
from shapely_ad._ir.placement import beside
from shapely_ad._shapes.values import Layer
from shapely_ad._tensor.checking import check, check_number
from shapely_ad._tensor.combining import where
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._transforms.module import Module

_Layers = TypeVarTuple("_Layers")
_Tensor = TypeVar("_Tensor", bound=AnyTensor)


class Dropout(Module):
    """Zeroes each element with probability `rate`, and scales up the rest to keep the mean.

    It does so only when it is given a key, as in training. Without one it returns its input.
    """

    def __init__(self, rate: float) -> None:
        rate = check_number("Dropout", "the rate", rate)
        if not 0 <= rate < 1:
            raise ValueError(f"Dropout: the rate must be at least 0 and below 1, but is {rate}")
        self.rate = rate

    def __call__(self, x: _Tensor, *, key: random.Key | None = None) -> _Tensor:
        check("nn.Dropout.__call__", Layer(()), x)
        if key is None or not self.rate:
            return x
        if x.device != "cpu" and isinstance(key, Tensor):  # Draw there, and copy no mask over.
            key = wrap(beside(key._data, x._data), key._spec)
        kept = random.uniform(key, x.shape) >= self.rate
        return cast("_Tensor", where(kept, x / (1 - self.rate), 0.0))


class Sequential(Module, Generic[*_Layers]):
    """Layers and functions applied in turn. The checker follows the shape through each.

    A `key` given to the call is split among the `Dropout` layers, in nested `Sequential`s too.
    """

    layers: tuple[*_Layers]

    def __init__(self, *layers: *_Layers) -> None:
        for number, layer in enumerate(cast("tuple[object, ...]", layers)):
            if not callable(layer):
                raise TypeError(
                    f"Sequential: layer {number} is {type(layer).__name__}, which cannot be "
                    "called. Pass the layers one by one, as in Sequential(*layers)"
                )
        self.layers = layers

    def __call__(self, x: AnyTensor, *, key: random.Key | None = None) -> AnyTensor:
        layers = cast("tuple[Callable[..., Any], ...]", self.layers)
        keys = None if key is None else random.split(key, len(layers))
        for number, layer in enumerate(layers):
            if keys is not None and isinstance(layer, Dropout | Sequential):
                x = layer(x, key=keys[number])
            else:
                x = layer(x)
        return x
