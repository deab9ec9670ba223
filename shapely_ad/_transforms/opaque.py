"""Calling the functions of a `custom_vjp`, which may read values that a transform hides."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from shapely_ad._interpreters.batching import Batched, Batcher
from shapely_ad._interpreters.forward import Forward
from shapely_ad._ir.errors import TracerError, higher_order_error
from shapely_ad._ir.recording import Recorder
from shapely_ad._ir.tracers import innermost
from shapely_ad._ir.values import Value
from shapely_ad._ops.structure import concat, reshaped, slice_along
from shapely_ad._program_ops.custom_vjp import NeedsValues
from shapely_ad._transforms.trees import leaves, matched
from shapely_ad._transforms.trees.walking import with_data


def call_opaque(name: str, f: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """`f(*args)`. If it reads batched values, it is called for each member of the batch."""
    try:
        return f(*args)
    except NeedsValues:
        raise
    except TracerError as error:
        if isinstance(error._hidden_by, Recorder):
            refusal = NeedsValues(
                f"{name} has a custom_vjp, but cannot be traced: {error}. For a function that "
                "reads values, use sa.custom_op"
            )
            refusal._hidden_by = error._hidden_by
            raise refusal from error
        if isinstance(error._hidden_by, Forward):
            raise higher_order_error(name, error._hidden_by.transform) from error
        top = innermost([x._data for x in leaves(args)])
        if not (isinstance(error._hidden_by, Batcher) and isinstance(top, Batcher) and top.size):
            raise
    return _one_by_one(name, f, args, top)


def _one_by_one(name: str, f: Callable[..., Any], args: tuple[Any, ...], batcher: Batcher) -> Any:
    def member(value: Value, number: int) -> Value:
        if not batcher.owns(value):
            return value
        return reshaped(slice_along(batcher.stacked(value), 0, number, 1), value.shape)

    values = [x._data for x in leaves(args)]
    outs = [
        call_opaque(name, f, with_data(args, [member(value, number) for value in values]))
        for number in range(batcher.size)
    ]
    rows = [matched(outs[0], out, name, ("one result", "another in the batch")) for out in outs]
    stacks = [
        concat(*(reshaped(x._data, (1, *x._data.shape)) for x in column), axis=0)
        for column in zip(*rows, strict=True)
    ]
    batcher.refuse_closure(name, stacks)
    return with_data(outs[0], [Batched(batcher, stack) for stack in stacks])
