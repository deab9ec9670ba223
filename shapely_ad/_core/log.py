"""The debug log, and how values and ops read in it."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

logger = logging.getLogger("shapely_ad")
is_logging = partial(logger.isEnabledFor, logging.DEBUG)


def show_type(value: Any) -> str:
    """The dtype and shape of an array or a stand-in for one, as in `F32[2, 3]`."""
    dtype = value.dtype
    element = "Bool" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
    return f"{element}[{', '.join(map(str, value.shape))}]"


def show_call(name: str, operands: Iterable[str], params: Mapping[str, object]) -> str:
    settings = (f"{key}={value!r}" for key, value in params.items())
    return f"{name}({', '.join([*operands, *settings])})"
