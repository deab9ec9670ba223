"""Between float32 and floats of 16 bits, in integer steps that every CPU has."""

from __future__ import annotations

import numpy as np

from shapely_ad._engines.cpu.native.terms import INT32, Term
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import NumpyDType

_INT16 = np.dtype(np.int16)
_INFINITY, _MAGNITUDE = 0x7F800000, 0x7FFFFFFF
# float16 has 13 bits of fraction fewer than float32, and its exponent's bias is 112 less.
_SHIFT, _BIAS = 13, 112 << 23
# Added to a number, this leaves in the low bits how many of float16's least steps it has.
_SUBNORMAL = 0.5


def converted(x: Term, dtype: NumpyDType) -> Term:
    """As `Term.to`, but float32 may also be converted to and from 16 bits."""
    if x.dtype == dtype or 2 not in (x.dtype.itemsize, dtype.itemsize):
        return x.to(dtype)
    if dtype == SINGLE:
        bits = Term(x.builder, x.value, _INT16).to(INT32)
        return (_from_float16(bits) if x.dtype == np.float16 else bits << 16).viewed("f")
    bits = _to_float16(x) if dtype == np.float16 else _to_bfloat16(x)
    return Term(x.builder, bits.to(_INT16).value, dtype)


def _rounded(bits: Term, dropped: int) -> Term:
    """To the nearest, and in a tie to the even."""
    return (bits + ((1 << dropped - 1) - 1) + ((bits >> dropped) & 1)) >> dropped


def _to_bfloat16(x: Term) -> Term:
    return x.is_nan().choose(0x7FC0, _rounded(x.viewed("i"), 16))


def _from_float16(bits: Term) -> Term:
    size = bits & 0x7FFF
    subnormal = (size.to(SINGLE) * 2.0**-24).viewed("i")
    finite = (size < 0x400).choose(subnormal, (size << _SHIFT) + _BIAS)
    return (size < 0x7C00).choose(finite, (size << _SHIFT) | _INFINITY) | ((bits >> 15) << 31)


def _to_float16(x: Term) -> Term:
    size = x.viewed("i") & _MAGNITUDE
    subnormal = (size.viewed("f") + _SUBNORMAL).viewed("i") - x.like(_SUBNORMAL).viewed("i")
    normal = _rounded(size - _BIAS, _SHIFT).at_most(0x7C00)
    number = (size.viewed("f") < 2.0**-14).choose(subnormal, normal)
    return x.is_nan().choose(0x7E00, number) | ((x.viewed("i") >> 16) & 0x8000)
