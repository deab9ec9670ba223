"""Keeping loose ints loose on their way into mypy's cache, and out of it."""

from __future__ import annotations

from mypy.nodes import MypyFile, TypeInfo, Var

from mypy_plugin._compat.types import nested_types
from mypy_plugin._types.kinds import is_loose


def restore_marks(scope: MypyFile | TypeInfo) -> None:
    """Give both marks of `mark_loose` to each loose int in a module's variables and fields."""
    for symbol in scope.names.values():
        node = symbol.node
        if isinstance(node, Var) and node.is_inferred and node.type is not None:
            for part in nested_types(node.type):
                is_loose(part)
        elif isinstance(node, TypeInfo) and node.fullname == f"{scope.fullname}.{node.name}":
            restore_marks(node)
