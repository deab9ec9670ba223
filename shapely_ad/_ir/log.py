"""The debug log, and how values and ops read in it."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from functools import partial

from shapely_ad._ir.dtypes import TRAITS_OF
from shapely_ad._ir.values import Value

logger = logging.getLogger("shapely_ad")
is_logging = partial(logger.isEnabledFor, logging.DEBUG)


def show_type(value: Value) -> str:
    """The dtype and shape, as in `F32[2, 3]`."""
    traits = TRAITS_OF.get(value.dtype)  # An array that is being read in may have any dtype.
    dtype = value.dtype.name if traits is None else traits.dtype.__name__
    return f"{dtype}[{', '.join(map(str, value.shape))}]"


def show_call(name: str, operands: Iterable[str], params: Mapping[str, object]) -> str:
    settings = (f"{key}={value!r}" for key, value in params.items())
    return f"{name}({', '.join([*operands, *settings])})"


def log_call(
    name: str, operands: Iterable[Value], params: Mapping[str, object], results: Iterable[Value]
) -> None:
    """Called before the op runs, so that the last line names one that fails."""
    call = show_call(name, map(show_type, operands), params)
    logger.debug("%s -> %s", call, ", ".join(map(show_type, results)))
