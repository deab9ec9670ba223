"""What the hooks of semantic analysis need to know of where they are."""

from __future__ import annotations

from typing import Any, cast

from mypy.constant_fold import constant_fold_expr
from mypy.nodes import (
    Expression,
    MypyFile,
    TypeInfo,
)
from mypy.plugin import (
    AnalyzeTypeContext,
    DynamicClassDefContext,
)


def module_being_analysed(ctx: AnalyzeTypeContext) -> MypyFile:
    module: MypyFile = cast("Any", ctx.api).api.cur_mod_node
    return module


def in_type_statement(ctx: AnalyzeTypeContext) -> bool:
    return bool(cast("Any", ctx.api).python_3_12_type_alias)


def enclosing_class(ctx: DynamicClassDefContext) -> TypeInfo | None:
    analyser: Any = ctx.api
    return analyser.type if analyser.is_class_scope() else None


def constant_value(expression: Expression, ctx: DynamicClassDefContext) -> object:
    imported = getattr(getattr(expression, "node", None), "final_value", None)
    return constant_fold_expr(expression, ctx.api.cur_mod_id) if imported is None else imported
