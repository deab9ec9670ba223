"""How much of a value's shape its type leaves open, and why."""

from __future__ import annotations

from enum import IntEnum
from typing import TypeGuard

from mypy.nodes import (
    AssignmentExpr,
    AwaitExpr,
    CallExpr,
    ComparisonExpr,
    ConditionalExpr,
    Context,
    DictExpr,
    Expression,
    GeneratorExpr,
    IndexExpr,
    ListComprehension,
    ListExpr,
    MemberExpr,
    NameExpr,
    OperatorAssignmentStmt,
    OpExpr,
    SliceExpr,
    StarExpr,
    TupleExpr,
    UnaryExpr,
)
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Instance,
    TupleType,
    Type,
    get_proper_type,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import nested_types
from mypy_plugin._hooks.partials import is_partial
from mypy_plugin._types.decode import as_dim, as_spec
from mypy_plugin._types.kinds import has_spec, is_bounded_by, is_loose, members
from mypy_plugin._types.names import INT, MODULE, in_library
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN, UNKNOWN_AXES, Dim
from shapely_ad._shapes.dtypes import AnyDType
from shapely_ad._shapes.rules import RULES

# The methods by which an `Any` shows itself to be a tensor, and no array, string or logger.
_SHARED = """all any argmax argsort astype clip cumsum flatten item log max mean min repeat reshape
    select split squeeze sum take transpose var"""
_TENSOR_METHODS = {op.removeprefix("Tensor.") for op in RULES if op.startswith("Tensor.")} - {
    *_SHARED.split()
}

_GEOMETRY = "In, Out, Size, Stride, Padding"
_CONVOLUTIONS = {
    "Conv1d": _GEOMETRY,
    "Conv2d": _GEOMETRY,
    "ConvTranspose2d": f"{_GEOMETRY}, OutputPadding",
}


class Vagueness(IntEnum):
    NONE = 0
    OPEN = 1
    """It has a size that is known only at run time, or is one of several shapes."""
    LOST = 2
    """It has an `Any`, which is trusted to be anything."""


def vagueness(typ: Type) -> tuple[Vagueness, bool]:
    """Also whether the type has tensors or modules in it."""
    if isinstance(get_proper_type(typ), FunctionLike) or is_partial(get_proper_type(typ)):
        return Vagueness.NONE, False
    dims: set[Dim] = {ANY} if any(map(_is_untyped, members(typ))) else set()
    is_shaped = False
    for part in _outside_functions(typ):
        if has_spec(part):
            spec, is_shaped = as_spec(part), True
            dims.update([ANY] * (spec.dtype is AnyDType), spec.shape)
        elif isinstance(part, Instance) and part.type.has_base(MODULE):
            pairs = zip(part.type.defn.type_vars, part.args, strict=False)
            dims.update(as_dim(size) for variable, size in pairs if is_bounded_by(variable, INT))
            dims.update([ANY] if _lacks_geometry(part) else [])
            is_shaped = True
    if dims & {ANY, ANY_AXES}:
        return Vagueness.LOST, is_shaped
    is_open = dims & {UNKNOWN, UNKNOWN_AXES} or sum(map(has_spec, members(typ))) > 1
    return Vagueness.OPEN if is_open else Vagueness.NONE, is_shaped


def _lacks_geometry(typ: Type | None) -> TypeGuard[Instance]:
    if not (isinstance(typ, Instance) and in_library(typ.type.fullname)):
        return False
    geometry = typ.args[2:-1] if typ.type.name in _CONVOLUTIONS else ()
    return any(isinstance(get_proper_type(argument), AnyType) for argument in geometry)


def _is_untyped(typ: Type) -> bool:
    """Whether this is an `Any` or a loose size, or a plain container of one."""
    proper = get_proper_type(typ)
    if isinstance(proper, TupleType):
        return any(map(_is_untyped, proper.items))
    if isinstance(proper, Instance) and proper.type.name in ("list", "tuple", "dict"):
        return any(map(_is_untyped, proper.args[-1:]))
    return isinstance(proper, AnyType) or is_loose(proper)


def _outside_functions(typ: Type) -> list[Type]:
    """The parts of a type, but for the signatures in it, whose bare tensors lose nothing yet."""
    parts = list(nested_types(typ))
    inner = {t for f in parts if isinstance(f, CallableType) for t in nested_types(f)}
    return [part for part in parts if part not in inner] if inner else parts


def is_tensor_method(callee: Expression) -> bool:
    return isinstance(callee, MemberExpr) and callee.name in _TENSOR_METHODS


def operands_of(node: Context) -> list[Expression]:
    """The parts of an expression from which its value comes."""
    match node:
        case CallExpr(callee=MemberExpr(expr=owner) as callee):
            return [owner, callee, *node.args]
        case CallExpr():
            return [node.callee, *node.args]
        case OpExpr():
            return [node.left, node.right]
        case OperatorAssignmentStmt():
            return [node.lvalue, node.rvalue]
        case ComparisonExpr(operands=parts) | ListExpr(items=parts) | TupleExpr(items=parts):
            return parts
        case IndexExpr():
            return [node.base, node.index]
        case SliceExpr():
            return [part for part in (node.begin_index, node.end_index, node.stride) if part]
        case MemberExpr(expr=part) | UnaryExpr(expr=part) | StarExpr(expr=part):
            return [part]
        case AwaitExpr(expr=part) | AssignmentExpr(value=part) | ListComprehension(generator=part):
            return [part]
        case GeneratorExpr():
            return [*node.sequences, node.left_expr]
        case ConditionalExpr():
            return [node.if_expr, node.else_expr]
        case DictExpr():
            return [value for _, value in node.items]
    return []


def why_lost(site: Site, origin: Context) -> str:
    typ = site.known_type(origin) if isinstance(origin, Expression) else None
    if isinstance(origin, NameExpr | MemberExpr):
        subject = f'"{origin.name}" is'
    else:
        name = getattr(origin.callee, "name", "") if isinstance(origin, CallExpr) else ""
        subject = f'"{name}" gives' if name else "this is"
    if _lacks_geometry(typ):
        layer = typ.type.name
        return f"{subject} a {layer} with no geometry. Write {layer}[{_CONVOLUTIONS[layer]}]"
    if is_loose(typ):
        return f"{subject} a size that cannot be followed. Give it an Axis or a NewType"
    if typ is None or not vagueness(typ)[1]:
        return f"{subject} Any. Annotate it, or claim the tensor's shape with realize"
    return f"{subject} a value of unknown shape or dtype. Annotate it, or claim it with realize"
