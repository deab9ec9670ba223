"""The inner loops that the ways of updating a table share."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from .arrays import Array
from .compiling import inline
from .memory import tail, zero_items

Combine: TypeAlias = Callable[[Any, Any], Any]
# Longer rows are finished in pieces, whose accumulators stay in the fastest cache.
PIECE = 2048
_LONG_RUN = 512


@inline
def add(old: Any, new: Any) -> Any:
    return old + new


@inline
def maximum(old: Any, new: Any) -> Any:
    # A NaN in `old` loses no comparison, so it stays.
    return new if (new > old) | (new != new) else old


@inline
def minimum(old: Any, new: Any) -> Any:
    return new if (new < old) | (new != new) else old


@inline
def overwrite(old: Any, new: Any) -> Any:
    return new


@inline
def convert_items(target: Array, source: Array, count: int) -> None:
    for k in range(count):
        target[k] = source[k]


@inline
def load_initial(target: Array, initial: Array, start: int, count: int) -> None:
    """Load from `initial`, which is a whole table or one value that fills it."""
    if len(initial) == 1:
        value = initial[0]
        if count >= _LONG_RUN and value == 0 and math.copysign(1.0, value) > 0:
            zero_items(target, count)
        else:
            for k in range(count):
                target[k] = value
    else:
        convert_items(target, tail(initial, start), count)
