"""`eval_shape`: a function's result without its values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from shapely_ad._interpreters.abstract import Abstract
from shapely_ad._ir.recording import DryRun
from shapely_ad._ir.values import Value
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import arrays_of, with_data

_Result = TypeVar("_Result")


def eval_shape(f: Callable[..., _Result], *args: object) -> _Result:
    """What `f(*args)` would give, with dtypes and shapes but no values. It serves as `like=`."""
    need_function("eval_shape", f)

    def shapes(inputs: list[Value]) -> _Result:
        out = f(*with_data(args, inputs))
        return with_data(out, map(Abstract, arrays_of(out)))

    return DryRun("eval_shape").run(shapes, arrays_of(args))
