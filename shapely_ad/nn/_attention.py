"""Multi-head attention."""

from __future__ import annotations

import math
from typing import Generic

from shapely_ad import random
from shapely_ad._shapes.arithmetic import Given
from shapely_ad._shapes.dtypes import F32, Bool
from shapely_ad._shapes.values import Layer
from shapely_ad._tensor.checking import check, check_flag
from shapely_ad._tensor.combining import where
from shapely_ad._tensor.making import ones
from shapely_ad._tensor.storage import AnyTensor, TensorOf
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
        queries, keys = self._by_head(self.query(x)), self._by_head(self.key(memory))
        scores = queries @ keys.mT / math.sqrt(queries.shape[-1])
        weights = self._attend(scores, mask)
        mixed = (weights @ self._by_head(self.value(memory))).transpose(-3, -2).flatten(-2)
        return self.output(mixed).realize(*spec.shape)

    def _by_head(self, x: AnyTensor) -> AnyTensor:
        *leading, width = map(int, x.shape)
        return x.reshape(*leading, int(self.heads), width // int(self.heads)).transpose(-3, -2)

    def _attend(self, scores: AnyTensor, mask: AnyTensor | None) -> AnyTensor:
        *leading, _, time, length = scores.shape
        allowed = None
        if self.causal:
            allowed = ones((time, length), Bool).tril(length - time)
        if mask is not None:
            unnamed = mask.realize(*[int] * mask.ndim)
            given = unnamed.broadcast_to((*leading, time, length)).unsqueeze(-3)
            allowed = given if allowed is None else given & allowed
        if allowed is None:
            return scores.softmax(-1)
        weights = where(allowed, scores, -math.inf).softmax(-1)
        # A row that allows nothing is NaN after the softmax.
        return weights if mask is None and length >= time else where(allowed, weights, 0.0)
