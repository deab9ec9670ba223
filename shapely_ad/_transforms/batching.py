"""`vmap`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad._interpreters.batching import Batched, Batcher
from shapely_ad._ops.structure import moved
from shapely_ad._shapes.arguments import find_axis, is_axis_name, within_rank_limit
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.matching import meet
from shapely_ad._shapes.values import Spec
from shapely_ad._shapes.wording import counted, show_apart, show_shape
from shapely_ad._tensor.storage import AnyTensor, AxisLike, frozen_as
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import (
    densified,
    dotted,
    leaves,
    walk_all,
    warn_of_constants,
    warn_of_escaped,
    with_leaves,
)


def _hide_axis(batcher: Batcher, x: AnyTensor, axis: int) -> AnyTensor:
    dtype, shape, _ = x._spec
    spec = frozen_as(x, Spec(dtype, shape[:axis] + shape[axis + 1 :]))
    return wrap(Batched(batcher, moved(x._data, axis, 0)), spec)


def _show_axis(batcher: Batcher, x: AnyTensor) -> AnyTensor:
    shape = (batcher.size, *x._spec.shape)
    within_rank_limit(shape)
    return wrap(batcher.stacked(x._data), frozen_as(x, Spec(x._spec.dtype, shape)))


def _map_over(f: Callable[..., object], args: Any, axes: Sequence[int | None], size: int) -> Any:
    """`f(*args)` for each position along the given axis of each tensor in `args`."""
    with Batcher("vmap", size) as batcher:
        pairs = zip(leaves(args), axes, strict=True)
        members = [x if axis is None else _hide_axis(batcher, x, axis) for x, axis in pairs]
        out = densified(f(*with_leaves(args, members)))
        warn_of_escaped(batcher, out)
    return with_leaves(out, (_show_axis(batcher, x) for x in leaves(out)))


def vmap(
    f: Callable[..., Any], in_axes: AxisLike | tuple[AxisLike | None, ...] | None = 0
) -> Callable[..., Any]:
    """A function that applies `f` at each position along an axis, with no loop.

    `in_axes` is the axis to map, by position or name, or None for none: one for all positional
    arguments, or a tuple with one for each. It holds for every tensor in an argument's tree.
    Keyword arguments are not mapped. Every tensor of the result gains a leading axis, which keeps
    the mapped axis's name.
    """
    need_function("vmap", f)
    for axis in in_axes if isinstance(in_axes, tuple) else (in_axes,):
        if not (axis is None or type(axis) is int or is_axis_name(axis)):
            raise TypeError(f"vmap: in_axes is an axis, None or a tuple of those, but has {axis!r}")

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        per_argument = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(args)
        return _map_over(functools.partial(f, **kwargs), args, *_mapped_axes(args, per_argument))

    return mapped


def _mapped_axes(
    args: tuple[Any, ...], in_axes: tuple[AxisLike | None, ...]
) -> tuple[list[int | None], int]:
    """The axis to map of each tensor, and the dim that those axes share."""
    if len(in_axes) != len(args):
        raise TypeError(
            f"vmap: in_axes has {counted(len(in_axes), 'entry', 'entries')}, but the call has "
            f"{counted(len(args), 'positional argument', 'positional arguments')}"
        )
    axes: list[int | None] = []
    size: Any = None
    first = ""
    for number, (argument, wanted) in enumerate(zip(args, in_axes, strict=True)):
        if wanted is None:
            axes += [None] * len(leaves(argument))
            continue
        if type(argument) is not Tensor:
            warn_of_constants("vmap", {number: argument}, "is not mapped")
        for path, x in walk_all(argument):
            place = f"argument {number}" + (f" at {dotted(path)}" if path else "")
            if isinstance(x, np.ndarray):
                raise TypeError(f"vmap: {place} is an array. Make a tensor with sa.tensor")
            if not isinstance(x, Tensor):
                continue
            shape = x._spec.shape
            axis = _position(shape, wanted, place)
            met = shape[axis] if size is None else meet(size, shape[axis])
            if met is None:
                left, right = show_apart(size, shape[axis])
                raise ShapeError(
                    f"vmap: the mapped axis is {left} in {first}, but {right} in {place}. "
                    "For an argument that is not mapped, put None in in_axes"
                )
            size, first = met, place if met is not size else first
            axes.append(axis)
    if size is None:
        raise ShapeError("vmap: no tensor is mapped. Pass one by position, with an axis in in_axes")
    return axes, size


def _position(shape: Shape, axis: AxisLike, place: str) -> int:
    try:
        return find_axis(shape, axis)
    except ShapeError as error:
        missing = f"{place} is {show_shape(shape)}, with no axis {axis} to map"
        raise ShapeError(
            f"vmap: {missing if isinstance(axis, int) else f'in {place}, {error}'}. "
            "For an argument that is not mapped, put None in in_axes"
        ) from None
