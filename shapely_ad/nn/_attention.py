"""Attention, as an op and as a layer."""

from __future__ import annotations

import math
from typing import Any, Generic

from shapely_ad import random
from shapely_ad._ops.attention import attention as attend
from shapely_ad._shapes.arithmetic import Given
from shapely_ad._shapes.dtypes import F32
from shapely_ad._shapes.values import Layer
from shapely_ad._tensor import storage
from shapely_ad._tensor.checking import check, check_flag, check_number
from shapely_ad._tensor.storage import AnyTensor, TensorOf
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.module import Module
from shapely_ad.nn._layers import Linear
from shapely_ad.nn._weights import D, Dtype, Width
from shapely_ad.nn.init import Initializer, fan_in_uniform


def attention(
    q: TensorOf[storage.D],
    k: AnyTensor,
    v: AnyTensor,
    mask: AnyTensor | None = None,
    causal: bool = False,
    scale: float | None = None,
    *,
    bias: AnyTensor | None = None,
) -> TensorOf[storage.D]:
    """`softmax(q @ k.T * scale + bias) @ v`, over `(..., heads, time, width)`.

    With fewer key heads, neighbouring query heads share one. `mask` is true where attention is
    allowed, and like `bias` it stretches to `(..., heads, time, key time)`. `causal` lines the
    last query up with the last key. A query with no key gives zeros. `scale` defaults to
    `1 / sqrt(width)`.
    """
    spec, causal = (
        check("nn.attention", q, k, v, mask, bias),
        check_flag("attention", "causal", causal),
    )
    if scale is None:
        scale = 1 / math.sqrt(max(q._data.shape[-1], 1))
    operands = [x._data for x in (q, k, v, mask, bias) if x is not None]
    out = attend(*operands, causal=causal, scale=check_number("attention", "scale", scale))
    return wrap(out, spec)


class MultiHeadAttention(Module, Generic[Width, D]):
    """Scaled dot-product attention over `(..., time, width)`, in `heads` equal parts.

    Positions attend to `memory` if it is given, and else to the input. `mask` stretches to
    `(..., time, memory time)` and is true where attention is allowed; a position that is allowed
    nothing attends to nothing. If `causal`, none attends to a later one, the ends of the input
    and the memory being aligned. The projections are `query`, `key`, `value` and `output`.
    """

    query: Linear[Width, Width, D]
    key: Linear[Width, Width, D]
    value: Linear[Width, Width, D]
    output: Linear[Width, Width, D]

    def __init__(
        self,
        width: Given[Width],
        heads: int,
        *,
        key: random.Key,
        causal: bool = False,
        bias: bool = True,
        init: Initializer = fan_in_uniform,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.MultiHeadAttention", width, heads, bias, dtype)
        projections: list[Any] = [
            Linear(width, width, key=part, bias=bias, init=init, dtype=dtype)
            for part in random.split(key, 4)
        ]
        self.query, self.key, self.value, self.output = projections
        self.heads = heads
        self.causal = check_flag("MultiHeadAttention", "causal", causal)

    def __call__(
        self, x: AnyTensor, memory: AnyTensor | None = None, *, mask: AnyTensor | None = None
    ) -> TensorOf[D]:
        layer = Layer((self.output.weight.shape[1], self.output.weight.dtype))
        spec = check("nn.MultiHeadAttention.__call__", layer, x, memory, mask)
        memory = x if memory is None else memory
        parts = self.query(x), self.key(memory), self.value(memory)
        q, k, v = map(self._by_head, parts)
        heads = attention(q, k, v, None if mask is None else _for_every_head(mask), self.causal)
        return self.output(heads.transpose(-3, -2).flatten(-2)).realize(*spec.shape)

    def _by_head(self, x: AnyTensor) -> AnyTensor:
        *leading, width = map(int, x.shape)
        return x.reshape(*leading, int(self.heads), width // int(self.heads)).transpose(-3, -2)


def _for_every_head(mask: AnyTensor) -> AnyTensor:
    return mask if mask.ndim < 3 else mask.unsqueeze(-3)
