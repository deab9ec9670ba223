"""What the hooks of semantic analysis need to know of where they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, cast

from mypy.constant_fold import constant_fold_expr
from mypy.nodes import (
    Expression,
    FuncDef,
    MypyFile,
    TypeInfo,
)
from mypy.plugin import (
    AnalyzeTypeContext,
    DynamicClassDefContext,
)
from mypy.types import (
    CallableType,
    TupleType,
    Type,
    TypeList,
    TypeVarId,
    UnboundType,
    UnionType,
    UnpackType,
)


def module_being_analysed(ctx: AnalyzeTypeContext) -> MypyFile:
    module: MypyFile = cast("Any", ctx.api).api.cur_mod_node
    return module


def function_being_analysed(ctx: AnalyzeTypeContext) -> FuncDef | None:
    """The function whose signature this annotation is part of. Its defaults have been analysed."""
    statement = getattr(cast("Any", ctx.api).api, "statement", None)
    return statement if isinstance(statement, FuncDef) else None


def variables_written_only_in(ctx: AnalyzeTypeContext) -> set[TypeVarId]:
    """The type variables of a function that only this part of one parameter's type mentions."""
    function = function_being_analysed(ctx)
    if function is None or not isinstance(signature := function.type, CallableType):
        return set()
    written = [part for typ in signature.arg_types for part in _written(typ, ctx.type)]
    if not any(part is ctx.type for part in written):
        return set()
    names = {part.name for part in (*written, *_written(signature.ret_type, ctx.type))}
    return {variable.id for variable in signature.variables if variable.name not in names}


def _written(typ: Type, opaque: Type) -> Iterator[UnboundType]:
    """The names in an annotation that has yet to be analysed, but for those inside `opaque`."""
    parts: Sequence[Type] = ()
    if isinstance(typ, UnboundType):
        yield typ
        parts = () if typ is opaque else typ.args
    elif isinstance(typ, TypeList | UnionType | TupleType):
        parts = typ.items
    elif isinstance(typ, UnpackType):
        parts = [typ.type]
    for part in parts:
        yield from _written(part, opaque)


def in_type_statement(ctx: AnalyzeTypeContext) -> bool:
    return bool(cast("Any", ctx.api).python_3_12_type_alias)


def enclosing_class(ctx: DynamicClassDefContext) -> TypeInfo | None:
    analyser: Any = ctx.api
    return analyser.type if analyser.is_class_scope() else None


def constant_value(expression: Expression, module: str) -> object:
    imported = getattr(getattr(expression, "node", None), "final_value", None)
    return constant_fold_expr(expression, module) if imported is None else imported
