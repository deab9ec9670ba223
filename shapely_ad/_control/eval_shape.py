"""`eval_shape`: a function's result without its values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from shapely_ad._core.recording import Recorder
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import leaves, with_leaves

_Result = TypeVar("_Result")


def eval_shape(f: Callable[..., _Result], *args: object) -> _Result:
    """What `f(*args)` would give, with dtypes and shapes but no values. It serves as `like=`."""
    need_function("eval_shape", f)
    with Recorder("eval_shape") as recorder:
        inputs = (wrap(recorder.new_input(x._data), x._spec) for x in leaves(args))
        return f(*with_leaves(args, inputs))
