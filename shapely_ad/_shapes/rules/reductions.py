"""Rules for ops that work across an axis."""

from __future__ import annotations

from shapely_ad._shapes.arguments import (
    as_flag,
    as_size,
    find_axes,
    find_axis,
    is_sequence,
    rank,
    replaced,
    spanned_axes,
)
from shapely_ad._shapes.dims import Shape, element_count
from shapely_ad._shapes.dtypes import I64, Bool, DType, Element, IndexInto, decay
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import degenerate, holds, unchecked
from shapely_ad._shapes.promotion import is_a, need_bool, need_float
from shapely_ad._shapes.proofs import at_most
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.values import Spec
from shapely_ad._shapes.wording import show


@rule("Tensor.sum", "Tensor.prod")
def total(x: Spec, axis: object = None, keepdims: object = False) -> Spec:
    return Spec(_summed(x.dtype), _reduce(x.shape, axis, keepdims)[0])


@rule("Tensor.mean", "Tensor.var", "Tensor.std", "Tensor.norm", "Tensor.logsumexp")
def float_reduction(x: Spec, axis: object = None, keepdims: object = False) -> Spec:
    return Spec(need_float(x.dtype), _reduce(x.shape, axis, keepdims)[0])


@rule("Tensor.any", "Tensor.all")
def logical_reduction(x: Spec, axis: object = None, keepdims: object = False) -> Spec:
    return Spec(need_bool(x.dtype, "the tensor"), _reduce(x.shape, axis, keepdims)[0])


@rule("Tensor.max", "Tensor.min")
def extreme(x: Spec, axis: object = None, keepdims: object = False) -> Spec:
    kept, gone = _reduce(x.shape, axis, keepdims)
    _need_elements(gone)
    return Spec(x.dtype, kept)


@rule("Tensor.argmax", "Tensor.argmin")
def argmax(x: Spec, axis: object = None, keepdims: object = False) -> Spec:
    if is_sequence(axis):
        raise TypeError("a position lies along one axis. Give one, or none for a flat position")
    kept, gone = _reduce(x.shape, axis, keepdims)
    _need_elements(gone)
    return Spec(IndexInto(element_count(gone)), kept)


@rule("Tensor.softmax", "Tensor.log_softmax")
def softmax(x: Spec, axis: object) -> Spec:
    dtype = need_float(x.dtype)
    _check_axis(x.shape, axis)
    return Spec(dtype, x.shape)


@rule("Tensor.cumsum", "Tensor.cumprod")
def cumsum(x: Spec, axis: object) -> Spec:
    _check_axis(x.shape, axis)
    return Spec(_summed(x.dtype), x.shape)


@rule("Tensor.sort")
def sort(x: Spec, axis: object) -> Spec:
    _check_axis(x.shape, axis)
    return Spec(x.dtype, x.shape)


@rule("Tensor.argsort")
def argsort(x: Spec, axis: object) -> Spec:
    return Spec(IndexInto(x.shape[find_axis(x.shape, axis)]), x.shape)


@rule("Tensor.top_k")
def top_k(x: Spec, k: object, axis: object) -> tuple[Spec, Spec]:
    place, count = find_axis(x.shape, axis), as_size(k, "k")
    size = x.shape[place]
    if not holds(at_most(count, size), lambda: f"{count} must be at most {size}"):
        raise ShapeError(f"k is {show(count)}, but axis {place} is only {show(size)}. Lower k")
    shape = replaced(x.shape, place, count)
    return Spec(x.dtype, shape), Spec(IndexInto(size), shape)


def _reduce(shape: Shape, axis: object, keepdims: object) -> tuple[Shape, Shape]:
    """The result's shape, and the dims that were reduced."""
    keep = as_flag(keepdims, "keepdims")
    if axis is None:
        return (1,) * rank(shape) if keep else (), shape
    places = (None if keep else spanned_axes(shape, axis)) or find_axes(shape, axis)
    kept = (1 if i in places else dim for i, dim in enumerate(shape) if keep or i not in places)
    return tuple(kept), tuple(shape[place] for place in places)


def _check_axis(shape: Shape, axis: object) -> None:
    """For ops that keep the shape, which is then known even where the axis is not."""
    try:
        find_axis(shape, axis)
    except Undecidable as reason:
        unchecked(str(reason))


def _summed(dtype: Element) -> Element:
    counts = is_a(dtype, Bool)
    if counts is None and not isinstance(dtype, type):
        return DType
    return I64 if counts else decay(dtype)


def _need_elements(reduced: Shape) -> None:
    if 0 in reduced:
        raise degenerate("an empty axis has no greatest or least element. Check for size 0 first")
