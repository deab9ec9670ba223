"""The comparisons that hold along a path."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from mypy.nodes import ComparisonExpr, Expression, NameExpr, OpExpr

from mypy_plugin._flow.conditions import Path, certainties
from mypy_plugin._flow.outline import Outline

_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
# With None on the right, the left is tested for truth.
Relation = tuple[Expression, str, Expression | None]


def _simple_tests(
    outline: Outline, test: Expression, outcome: bool
) -> Iterator[tuple[Expression, bool]]:
    for part, result in certainties(test, outcome):
        binding = outline.only_binding(part) if isinstance(part, NameExpr) else None
        if binding and binding.whole and isinstance(binding.source, ComparisonExpr | OpExpr):
            yield from _simple_tests(outline, binding.source, result)
        else:
            yield part, result


def relations(outline: Outline, path: Path) -> Iterator[Relation]:
    tests = (condition for condition in path if condition.is_boolean)
    for test, outcome in (
        t for c in tests for t in _simple_tests(outline, c.test, bool(c.outcome))
    ):
        if not isinstance(test, ComparisonExpr):
            yield test, "!=" if outcome else "==", None
        elif outcome or len(test.operators) == 1:
            pairs = itertools.pairwise(test.operands)
            for operator, (left, right) in zip(test.operators, pairs, strict=True):
                if operator in _OPPOSITE:
                    yield left, operator if outcome else _OPPOSITE[operator], right
