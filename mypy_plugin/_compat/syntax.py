"""Searching mypy's syntax trees."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, cast

from mypy.nodes import (
    LDEF,
    ImportAll,
    ImportFrom,
    LambdaExpr,
    MypyFile,
)
from mypy.traverser import all_name_and_member_expressions


def imported_modules(module: MypyFile) -> Iterator[str]:
    """What a module that is being checked imports, in any scope."""
    for statement in module.imports:
        if isinstance(statement, ImportFrom | ImportAll):
            yield "" if statement.relative else statement.id
        else:
            yield from (name for name, _ in cast("Any", statement).ids)


def captures_locals(function: LambdaExpr) -> bool:
    own = {argument.variable for argument in function.arguments}
    names, _ = all_name_and_member_expressions(function.expr())
    return any(name.kind == LDEF and name.node not in own for name in names)
