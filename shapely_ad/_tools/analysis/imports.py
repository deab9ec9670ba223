"""Walking the graph of imports."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

Imports = Mapping[str, Sequence[str]]


def dependencies(imports: Imports, start: str) -> list[str]:
    """`start` and all that it needs, each after what it imports, unless they form a cycle."""
    order: list[str] = []
    seen, stack = {start}, [(start, iter(imports.get(start, ())))]
    while stack:
        name = next((name for name in stack[-1][1] if name not in seen), None)
        if name is None:
            order.append(stack.pop()[0])
        else:
            seen.add(name)
            stack.append((name, iter(imports.get(name, ()))))
    return order


def dependents(imports: Imports, names: Iterable[str]) -> set[str]:
    """`names` and all that needs one of them."""
    importers: dict[str, list[str]] = defaultdict(list)
    for importer, imported in imports.items():
        for name in imported:
            importers[name].append(importer)
    found = set(names)
    pending = list(found)
    while pending:
        fresh = set(importers[pending.pop()]) - found
        found |= fresh
        pending.extend(fresh)
    return found


def written_imports(node: ast.AST) -> Iterator[str]:
    """The absolute names that may be modules, in the imports at or below a statement."""
    match node:
        case ast.Import(names=names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module=str(module), names=names, level=0):
            yield module
            yield from (f"{module}.{alias.name}" for alias in names)
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield from written_imports(child)
