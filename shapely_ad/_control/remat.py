"""`remat`: recomputing in the backward pass what would be stored."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from shapely_ad._ir.placement import PLACES, is_transient
from shapely_ad._ir.tracers import is_transforming
from shapely_ad._ir.values import Value
from shapely_ad._program_ops.remat import rematerialised
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import arrays_of, outline, with_data

_Function = TypeVar("_Function", bound=Callable[..., Any])


def remat(f: _Function) -> _Function:
    """`f`, with its intermediates recomputed in the backward pass and not stored."""
    need_function("remat", f)

    @functools.wraps(f, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        # An engine's own autograd may be what would store them.
        if not (
            is_transforming() or (PLACES and any(map(is_transient, arrays_of((args, kwargs)))))
        ):
            return f(*args, **kwargs)
        like: Any = None

        def run() -> list[Value]:
            nonlocal like
            like = outline(out := f(*args, **kwargs))
            return arrays_of(out)

        results = rematerialised(run)
        return with_data(like, results)

    return cast("_Function", recomputed)
