"""The 8-bit floats that safetensors has, each as a table from its byte to a float32."""

from __future__ import annotations

import numpy as np

from shapely_ad._ir.values import Array

_NAN, _INF = np.nan, np.inf


def _table(mantissa_bits: int, bias: int, special: dict[int, float]) -> Array:
    byte = np.arange(256)
    exponent, mantissa = np.divmod(byte & 0x7F, 1 << mantissa_bits)
    # An exponent of 0 is subnormal: it has no leading 1, and the scale of an exponent of 1.
    significand = mantissa / (1 << mantissa_bits) + (exponent > 0)
    values: Array = significand * 2.0 ** (np.maximum(exponent, 1) - bias)
    values[0x80:] *= -1
    values[list(special)] = list(special.values())
    return values.astype(np.float32)


_E5M2_NANS = dict.fromkeys((0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF), _NAN)
FLOAT8 = {
    "F8_E4M3": _table(3, 7, {0x7F: _NAN, 0xFF: _NAN}),
    "F8_E5M2": _table(2, 15, {0x7C: _INF, 0xFC: -_INF, **_E5M2_NANS}),
    "F8_E4M3FNUZ": _table(3, 8, {0x80: _NAN}),
    "F8_E5M2FNUZ": _table(2, 16, {0x80: _NAN}),
    "F8_E8M0": np.append(2.0 ** np.arange(-127, 128), _NAN).astype(np.float32),  # No sign.
}
