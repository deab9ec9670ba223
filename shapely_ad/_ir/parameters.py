"""The kinds of a primitive's static parameters, each as a test of a value from a file."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from shapely_ad._ir.dtypes import TRAITS_OF, dtype_named
from shapely_ad._shapes.dtypes import Float

Kind: TypeAlias = Callable[[object], bool]

MAX_ELEMENTS = 1 << 40
# NumPy's own limit. Under vmap and within ops, arrays have more axes than tensors may.
MAX_AXES = 64


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_ELEMENTS


def is_positive(value: object) -> bool:
    return is_count(value) and value != 0


def is_signed(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def is_optional_signed(value: object) -> bool:
    return value is None or is_signed(value)


def is_flag(value: object) -> bool:
    return type(value) is bool


def is_number(value: object) -> bool:
    return type(value) in (bool, float) or is_signed(value)


def is_text(value: object) -> bool:
    return type(value) is str


def is_dtype_name(value: object) -> bool:
    return dtype_named(value) is not None


def is_float_name(value: object) -> bool:
    return (dtype := dtype_named(value)) is not None and TRAITS_OF[dtype].category is Float


def one_of(names: tuple[str, ...]) -> Kind:
    return lambda value: is_text(value) and value in names


def tuple_of(kind: Kind, length: int | None = None) -> Kind:
    def is_such(value: object) -> bool:
        return type(value) is tuple and length in (None, len(value)) and all(map(kind, value))

    return is_such


def _per_axis(kind: Kind) -> Kind:
    return lambda value: type(value) is tuple and len(value) <= MAX_AXES and all(map(kind, value))


is_sizes = _per_axis(is_count)
is_bounds = _per_axis(tuple_of(is_signed, 3))
is_pair = tuple_of(is_count, 2)
is_positive_pair = tuple_of(is_positive, 2)


def is_shape(value: object) -> bool:
    """Sizes that an array may have."""
    if not isinstance(value, tuple) or not is_sizes(value):
        return False
    return bool(math.prod(filter(None, value)) <= MAX_ELEMENTS)
