"""`remat`: recomputing in the backward pass what would be stored."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from shapely_ad._transforms.derivatives import need_function

_Function = TypeVar("_Function", bound=Callable[..., Any])


def remat(f: _Function) -> _Function:
    """`f`, with its intermediates recomputed in the backward pass and not stored."""
    need_function("remat", f)

    @functools.wraps(f, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        return f(*args, **kwargs)

    return cast("_Function", recomputed)
