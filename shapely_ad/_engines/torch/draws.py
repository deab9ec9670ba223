"""The default engine's random bits, in signed integers that wrap as unsigned ones would."""

from __future__ import annotations

import math
from typing import Any

import torch

from shapely_ad._engines.foreign.forms import PHILOX_FACTORS, PHILOX_KEY_STEPS, PHILOX_ROUNDS
from shapely_ad._engines.torch.dtypes import TORCH_DTYPES
from shapely_ad._ir.dtypes import float_info
from shapely_ad._ir.values import Sizes

_LOW_HALF = 2**32 - 1


def _signed(word: int) -> int:
    return (word + 2**63) % 2**64 - 2**63


def _top(words: Any, count: int) -> Any:
    return (words >> (64 - count)) & (2**count - 1)


def _high_product(factor: int, words: Any) -> Any:
    low, high = words & _LOW_HALF, _top(words, 32)
    middle = low * (factor >> 32) + _top(low * (factor & _LOW_HALF), 32)
    carried = high * (factor & _LOW_HALF) + (middle & _LOW_HALF)
    return high * (factor >> 32) + _top(middle, 32) + _top(carried, 32)


def bits(keys: Any, shape: Sizes, stream: int) -> Any:
    count, (first, second) = math.prod(shape), keys[..., None].unbind(-2)
    a = torch.arange(1, -(-count // 4) + 1, device=keys.device)
    b, c, d = (a.new_full((), word) for word in (0, 0, stream))
    for _ in range(PHILOX_ROUNDS):
        a, b, c, d = (
            _high_product(PHILOX_FACTORS[1], c) ^ b ^ first,
            c * _signed(PHILOX_FACTORS[1]),
            _high_product(PHILOX_FACTORS[0], a) ^ d ^ second,
            a * _signed(PHILOX_FACTORS[0]),
        )
        first, second = first + _signed(PHILOX_KEY_STEPS[0]), second + _signed(PHILOX_KEY_STEPS[1])
    return torch.stack((a, b, c, d), -1).flatten(-2)[..., :count].reshape(keys.shape[:-1] + shape)


def unit_interval(random: Any, dtype: str) -> Any:
    precision = int(float_info(dtype).nmant)
    return (_top(random, precision).to(TORCH_DTYPES[dtype]) + 0.5) * 2.0**-precision
