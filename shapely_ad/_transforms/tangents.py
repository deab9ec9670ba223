"""Following tangents through a function of trees. Only floats have them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from shapely_ad._interpreters.forward import Forward
from shapely_ad._interpreters.reverse import Reverse, Tape
from shapely_ad._ir.recording import Recorder
from shapely_ad._ir.values import Derivative
from shapely_ad._shapes.dtypes import FLOATS
from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._transforms.trees import arrays_of, leaves, warn_of_escaped, with_data


def has_derivative(x: AnyTensor) -> bool:
    """Other tensors pass through a derivative like static leaves."""
    return x._spec.dtype in FLOATS


def push_forward(
    forward: Forward,
    f: Callable[..., object],
    primals: tuple[Any, ...],
    tangents: Sequence[Derivative],
) -> tuple[Any, list[Derivative]]:
    """`f(*primals)`, and the tangent of each tensor in it, given one for each in `primals`."""
    with forward:
        pairs = zip(leaves(primals), tangents, strict=True)
        duals = [x._data if is_frozen(x) else forward.join(x._data, t) for x, t in pairs]
        out = f(*with_data(primals, duals))
        warn_of_escaped(forward, out)
        values, out_tangents = forward.separate(arrays_of(out))
    return with_data(out, values), out_tangents


def tangent_inputs(recorder: Recorder, primals: object) -> list[Derivative]:
    return [recorder.new_input(x._data) if has_derivative(x) else None for x in leaves(primals)]


def record_tangents(
    transform: str, f: Callable[..., object], primals: tuple[Any, ...]
) -> tuple[Any, Tape, list[Derivative]]:
    """`f(*primals)`, a tape with an input for each float primal, and the result's tangents."""
    with Tape(transform) as tape:
        out, tangents = push_forward(Reverse(tape), f, primals, tangent_inputs(tape, primals))
    return out, tape, tangents
