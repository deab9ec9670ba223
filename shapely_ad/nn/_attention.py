"""Multi-head attention."""

from __future__ import annotations

import math
from typing import Generic

from shapely_ad import random
from shapely_ad._ir.values import Value
from shapely_ad._ops import networks
from shapely_ad._ops.structure import reshaped
from shapely_ad._shapes.arithmetic import Given
from shapely_ad._shapes.dtypes import F32
from shapely_ad._shapes.values import Layer
from shapely_ad._tensor.checking import check, check_flag
from shapely_ad._tensor.storage import AnyTensor, TensorOf
from shapely_ad._tensor.tensor import named
from shapely_ad._transforms.module import Module
from shapely_ad.nn._layers import Linear, Width


class MultiHeadAttention(Module, Generic[Width]):
    """Scaled dot-product attention over `(..., time, width)`, in `heads` equal parts.

    Positions attend to `memory` if it is given, and else to the input. `mask` stretches to
    `(..., time, memory time)` and is true where attention is allowed; a position that is allowed
    nothing attends to nothing. If `causal`, none attends to a later one, the ends of the input
    and the memory being aligned. The projections are `query`, `key`, `value` and `output`.
    """

    query: Linear[Width, Width]
    key: Linear[Width, Width]
    value: Linear[Width, Width]
    output: Linear[Width, Width]

    def __init__(
        self, width: Given[Width], heads: int, *, key: random.Key, causal: bool = False
    ) -> None:
        check("nn.MultiHeadAttention", width, heads)
        projections = (Linear(width, width, key=part) for part in random.split(key, 4))
        self.query, self.key, self.value, self.output = projections
        self.heads = heads
        self.causal = check_flag("MultiHeadAttention", "causal", causal)

    def __call__(
        self, x: AnyTensor, memory: AnyTensor | None = None, *, mask: AnyTensor | None = None
    ) -> TensorOf[F32]:
        layer, dtype = Layer(self.output.bias.shape), self.output.bias.dtype
        spec = check("nn.MultiHeadAttention.__call__", layer, x, memory, mask, dtype)
        memory = x if memory is None else memory
        parts = self.query(x), self.key(memory), self.value(memory)
        q, k, v = (self._by_head(part)._data for part in parts)
        masks = [] if mask is None else [_for_every_head(mask._data)]
        scale = 1 / math.sqrt(max(q.shape[-1], 1))
        heads = networks.attention(q, k, v, *masks, causal=self.causal, scale=scale)
        mixed = named(heads, heads.shape).transpose(-3, -2).flatten(-2)
        return self.output(mixed).realize(*spec.shape)

    def _by_head(self, x: AnyTensor) -> AnyTensor:
        *leading, width = map(int, x.shape)
        return x.reshape(*leading, int(self.heads), width // int(self.heads)).transpose(-3, -2)


def _for_every_head(mask: Value) -> Value:
    return mask if mask.ndim < 3 else reshaped(mask, (*mask.shape[:-2], 1, *mask.shape[-2:]))
