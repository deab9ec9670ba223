"""Rules for ops that make a tensor, or make a claim about one."""

from __future__ import annotations

import dataclasses

from shapely_ad._shapes.arguments import (
    as_int,
    as_shape,
    as_size,
    is_axis_name,
    is_sequence,
    unwrapped,
    within_rank_limit,
)
from shapely_ad._shapes.dims import UNKNOWN, Dim, Pack, Shape, Unknown, element_count
from shapely_ad._shapes.dtypes import (
    F32,
    I64,
    AnyDType,
    Bool,
    DType,
    DTypeVar,
    Element,
    Float,
    IndexInto,
    Integer,
    decay,
    show_dtype,
    upper_bound,
)
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import holds, unchecked, unguarded
from shapely_ad._shapes.inferred import Array, length_of, may_be_empty, report_missing_names
from shapely_ad._shapes.promotion import (
    adopt,
    as_dtype,
    is_a,
    need_integer,
    scalar_dtype,
    widest,
)
from shapely_ad._shapes.proofs import equal
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.rules.indexing import check_index, check_padding_index
from shapely_ad._shapes.rules.joining import stack
from shapely_ad._shapes.values import (
    ANY_TENSOR,
    UNKNOWN_BOOL,
    UNKNOWN_STR,
    AxisName,
    Many,
    Spec,
    join,
    pack_position,
)
from shapely_ad._shapes.wording import counted, kind_of, show, show_shape


@rule("tensor")
def tensor(data: object, dtype: object = None) -> Spec:
    if any(isinstance(leaf, Spec) for leaf in _leaves(data)) and is_sequence(data):
        return stack(tuple(_converted(item, dtype) for item in data))
    if isinstance(data, Array):
        data = data.spec
        report_missing_names(*data.shape)
    found = _literal(data)
    if dtype is not None:
        return Spec(as_dtype(dtype), found.shape)
    if _may_be_empty(data) and found.dtype in (I64, Bool):
        unguarded("the list must not be empty, as that gives F32. Pass a dtype")
    return found


def _converted(item: object, dtype: object) -> Spec | Many:
    if isinstance(item, Many):
        return dataclasses.replace(item, item=tensor(item.item, dtype))
    return tensor(item, dtype)


def _may_be_empty(data: object) -> bool:
    if isinstance(data, Many):
        return _may_be_empty(data.item)
    if not is_sequence(data) or not data:
        return False
    return may_be_empty(data) or any(map(_may_be_empty, data))


@rule("indices")
def indices(data: object, into: object, padding_index: object = None) -> Spec:
    found, size = tensor(data, I64 if _is_of_ints(data) else None), as_size(into, "into")
    if 0 not in found.shape and found.dtype is not AnyDType:
        need_integer(found.dtype, "the data")
    check_padding_index(padding_index, size)
    if padding_index is None or isinstance(padding_index, int):
        for value in _leaves(data):
            if isinstance(value, int) and value != padding_index and not _may_index(value, size):
                raise IndexError(f"index {value} is out of range for an axis of size {show(size)}")
    return Spec(IndexInto(size), found.shape)


@rule("zeros", "ones")
def filled(shape: object, dtype: object = F32) -> Spec:
    return Spec(as_dtype(dtype), as_shape(shape))


@rule("full")
def full(shape: object, value: object, dtype: object = None) -> Spec:
    element = (scalar_dtype(value) or AnyDType) if dtype is None else as_dtype(dtype)
    return Spec(adopt(element, value), as_shape(shape))


@rule("zeros_like", "ones_like")
def filled_like(x: Spec) -> Spec:
    return Spec(decay(x.dtype), x.shape)


@rule("full_like")
def full_like(x: Spec, value: object) -> Spec:
    return Spec(adopt(x.dtype, value), x.shape)


@rule("eye")
def eye(n: object, dtype: object = F32) -> Spec:
    size = as_size(n)
    return Spec(as_dtype(dtype), (size, size))


@rule("one_hot")
def one_hot(index: Spec, n: object, dtype: object = F32) -> Spec:
    size = as_size(n, "n")
    check_index(index.dtype, size, "the new axis")
    return Spec(as_dtype(dtype), (*index.shape, size))


@rule("Tensor.item")
def item(x: Spec) -> object:
    count = element_count(x.shape)
    if not holds(equal(count, 1), lambda: "the tensor must have one element"):
        raise ShapeError(
            f"the tensor has {show(count)} elements, not one. Reduce it first, or use tolist()"
        )
    numbers = {Float: 0.0, Integer: UNKNOWN, Bool: UNKNOWN_BOOL}
    return next((number for kind, number in numbers.items() if is_a(x.dtype, kind)), None)


@rule("Tensor.realize")
def realize(x: Spec, dims: tuple[object, ...], dtype: object = None) -> Spec:
    claims = unwrapped(dims)
    if (
        any(isinstance(claim, Many | Pack) for claim in claims)
        or pack_position(x.shape) is not None
    ):
        return Spec(_claimed_dtype(x.dtype, dtype), _open_claim(x.shape, claims))
    if len(claims) != len(x.shape):
        raise ShapeError(
            f"the tensor has {counted(len(x.shape), 'axis', 'axes')}, but the claim has "
            f"{len(claims)}. realize only checks: to change the shape, use reshape"
        )
    shape = tuple(map(_claimed_dim, x.shape, claims, range(len(claims))))
    return Spec(_claimed_dtype(x.dtype, dtype), shape)


def _open_claim(shape: Shape, claims: tuple[object, ...]) -> Shape:
    """The claimed shape, where either rank is not known."""
    if not any(isinstance(claim, Many | Pack) for claim in claims):
        if len(claims) < len(shape) - 1:
            raise ShapeError(f"the claim has too few axes for {show_shape(shape)}")
        return tuple(_claimed_dim(UNKNOWN, claim, 0) for claim in claims)
    return as_shape(
        tuple(c if isinstance(c, Many | Pack) else _claimed_dim(UNKNOWN, c, 0) for c in claims)
    )


def _claimed_dim(actual: Dim, claim: object, place: int) -> Dim:
    if isinstance(claim, AxisName):
        return claim.dim
    if isinstance(claim, type) and (claim is int or is_axis_name(claim)):
        renamed: Dim = claim(actual)
        return renamed
    size = as_size(claim) if isinstance(claim, int) else as_int(claim, "a size")
    if isinstance(actual, int) and isinstance(size, int) and actual != size:
        raise ShapeError(
            f"axis {place} has size {actual:d}, not {size!r}. "
            "Correct the claim, or write int or an Axis class for any size"
        )
    return size


def _claimed_dtype(actual: Element, claim: object) -> Element:
    if claim is None:
        return actual
    wanted = as_dtype(claim)
    vague = isinstance(wanted, DTypeVar) or wanted in (AnyDType, DType)
    if not vague and is_a(actual, upper_bound(wanted)) is False:
        raise DTypeError(
            f"the dtype is {show_dtype(decay(actual))}, not {show_dtype(wanted)}. "
            "realize only checks: to convert, use astype"
        )
    return actual if wanted is I64 and isinstance(actual, IndexInto) else wanted


def _is_of_ints(data: object) -> bool:
    return all(scalar_dtype(leaf) is I64 for leaf in _leaves(data))


def _may_index(value: int, size: Dim) -> bool:
    return value >= 0 and (not isinstance(size, int) or value < size)


def _leaves(data: object) -> list[object]:
    if isinstance(data, Many):
        return _leaves(data.item)
    return [leaf for item in data for leaf in _leaves(item)] if is_sequence(data) else [data]


def _has_open_size(shape: Shape) -> bool:
    return any(isinstance(dim, Unknown) for dim in shape)


def _literal(data: object) -> Spec:
    """The dtype and shape of nested sequences, a scalar, an array or a tensor."""
    if isinstance(data, Spec):
        return data
    if (dtype := scalar_dtype(data)) is not None:
        return Spec(dtype, ())
    if data is None or isinstance(data, str | type | AxisName) or data == UNKNOWN_STR:
        raise DTypeError(
            f"a tensor holds floats, ints or bools, but the data has {kind_of(data)}. "
            "Pass numbers, lists or an array"
        )
    if not is_sequence(data):
        return ANY_TENSOR
    if not data:
        return Spec(F32, (0,))
    rows = [_literal(item.item if isinstance(item, Many) else item) for item in data]
    if may_be_empty(data) and rows[0].shape:
        unguarded("the list must not be empty, as that gives one axis")
    for row in rows:
        known = all(isinstance(dim, int) for dim in row.shape + rows[0].shape)
        if known and row.shape != rows[0].shape:
            raise ShapeError(
                f"the data is ragged: one item is {show_shape(rows[0].shape)} and another "
                f"{show_shape(row.shape)}. Pad the rows to one length"
            )
        if not known and (row.shape != rows[0].shape or _has_open_size(row.shape)):
            unchecked("the rows must have one length")
    joined = join(rows)
    assert isinstance(joined, Spec)
    dtypes = [row.dtype for row in rows if isinstance(row.dtype, type)]
    element = widest(dtypes) if joined.dtype is DType else joined.dtype
    length = length_of(data)
    report_missing_names(length)
    return Spec(element, within_rank_limit((length, *joined.shape)))
