"""One type for two that differ only in their sizes."""

from __future__ import annotations

from collections.abc import Sequence

from mypy.types import Instance, TupleType, Type, get_proper_type

from mypy_plugin._compat.types import is_subtype
from mypy_plugin._solver.spelling import is_size
from mypy_plugin._types.decode import as_dim, as_spec, as_spec_of
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_tensor
from shapely_ad._shapes.values import join_dims


def widened(encode: Encoder, old: Type, new: Type) -> Type:
    """`old`, with `int` for each size on which the two disagree."""
    a, b = get_proper_type(old), get_proper_type(new)

    def each(left: Sequence[Type], right: Sequence[Type]) -> list[Type]:
        pairs = zip(left, right if len(left) == len(right) else left, strict=True)
        return [widened(encode, *pair) for pair in pairs]

    if is_subtype(b, a):
        return old
    if is_tensor(a) and is_tensor(b) and len(a.args) == len(b.args):
        joined = as_spec_of([as_spec(a), as_spec(b)])
        return a.copy_modified(args=[a.args[0], *encode.shape(joined.shape)])
    if is_size(a) and is_size(b):
        return encode.dim(join_dims(as_dim(a), as_dim(b)))
    if isinstance(a, TupleType) and isinstance(b, TupleType):
        record = a.partial_fallback
        if record.type.is_named_tuple and record.type is b.partial_fallback.type:
            record = record.copy_modified(args=each(record.args, b.partial_fallback.args))
        return a.copy_modified(items=each(a.items, b.items), fallback=record)
    if isinstance(a, Instance) and isinstance(b, Instance) and a.type is b.type:
        return a.copy_modified(args=each(a.args, b.args))
    return old
