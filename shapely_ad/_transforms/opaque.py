"""Calling the functions of a custom op, which may read values that a transform hides."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from shapely_ad._core.primitive import TracerError, Value, innermost
from shapely_ad._core.recording import Recorder
from shapely_ad._primitives.structure import concat, cut_along, reshaped
from shapely_ad._transforms.batching import Batched, Batcher
from shapely_ad._transforms.forward import Forward, with_data
from shapely_ad._transforms.trees import leaves, matched


class NeedsValues(TracerError):
    """A custom op needs more than shapes, so no program can stand in for it."""

    @classmethod
    def of(cls, name: str, recorder: Recorder, reason: str) -> NeedsValues:
        error = cls(f"{name} is a custom op that cannot be traced: {reason}")
        error._hidden_by = recorder
        return error


def call_opaque(name: str, f: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """`f(*args)`. If it reads batched values, it is called for each member of the batch."""
    try:
        return f(*args)
    except NeedsValues:
        raise
    except TracerError as error:
        if isinstance(error._hidden_by, Recorder):
            raise NeedsValues.of(name, error._hidden_by, str(error)) from error
        if isinstance(error._hidden_by, Forward):
            raise TracerError(
                f"{name} is a custom op that reads the values of a tensor which "
                f"{error._hidden_by.transform} is differentiating. For higher derivatives, write "
                "its forward and backward functions with tensor ops. Otherwise keep to the first "
                "(in check_grads, order=1), and pass every tensor as an argument"
            ) from error
        top = innermost([x._data for x in leaves(args)])
        if not (isinstance(error._hidden_by, Batcher) and isinstance(top, Batcher) and top.size):
            raise
    return _one_by_one(name, f, args, top)


def _one_by_one(name: str, f: Callable[..., Any], args: tuple[Any, ...], batcher: Batcher) -> Any:
    def member(value: Value, number: int) -> Value:
        if not batcher.owns(value):
            return value
        return reshaped(cut_along(value.stack, 0, number, 1), value.shape)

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
    refuse_closure(name, batcher.level, stacks)
    return with_data(outs[0], [Batched(batcher, stack) for stack in stacks])


def refuse_closure(name: str, level: int, results: list[Value]) -> None:
    """Results that a transform has stepped aside for must not hold its tracers, or later ones."""
    top = innermost(results)
    if top is not None and top.level >= level:
        raise TracerError(
            f"{name} is a custom op that closes over a tensor which {top.transform} is tracing. "
            "Pass that tensor as an argument"
        )
