"""Code that mypy refuses, though it is right for a reason that no type gives."""

from __future__ import annotations

from mypy.errorcodes import COMPARISON_OVERLAP
from mypy.nodes import CallExpr, ComparisonExpr, FuncItem, NameExpr
from mypy.types import CallableType, NoneType, Type

from mypy_plugin._compat.messages import has_error, retract
from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import erase_typevars
from mypy_plugin._flow.conditions import Path, certainties
from mypy_plugin._flow.operands import sizes_of
from mypy_plugin._flow.outline import outline_of
from mypy_plugin._flow.variants import is_one_of_unlike_stages
from mypy_plugin._review.body import Line
from mypy_plugin._types.kinds import members
from mypy_plugin._types.scope import variables_in
from shapely_ad._shapes.dims import Poly


def without_absent_sizes(site: Site, declared: Type, path: Path) -> Type:
    """`declared`, with `Any` for each size that only arguments that are None here would give.

    `x if memory is None else memory` has the length of `memory`, which is then free to be x's.
    """
    function = site.routine
    if not isinstance(function, FuncItem) or not isinstance(function.type, CallableType):
        return declared
    absent = _known_to_be_none(path + outline_of(site).path_to(site.context))
    if not absent:
        return declared
    parameters = list(zip(function.arguments, function.type.arg_types, strict=False))
    left_out = variables_in(*(typ for p, typ in parameters if p.variable in absent))
    required = variables_in(*(typ for _, typ in parameters if not _is_optional(typ)))
    own = {variable.id for variable in function.type.variables}
    return erase_typevars(declared, (own & left_out) - required)


def follows_unlike_stages(site: Site, lines: list[Line]) -> bool:
    """Whether a loop has run stages whose order, and so whose last result, mypy does not know."""
    earlier = (line for line in lines if line.statement.line < site.context.line)
    calls = (node for line in earlier for node in line.expressions if isinstance(node, CallExpr))
    return any(is_one_of_unlike_stages(site.at(call)) for call in calls)


def allow_comparisons_of_sizes(site: Site, line: Line) -> None:
    """Strict equality takes two sizes of unlike types never to be equal, as two `NewType`s are."""
    for node in line.expressions:
        if isinstance(node, ComparisonExpr) and has_error(site.at(node), [COMPARISON_OVERLAP]):
            sides = [sizes_of(site, operand) for operand in node.operands]
            sizes = [d for side in sides for d in (side if isinstance(side, tuple) else [side])]
            ranks = {len(side) if isinstance(side, tuple) else None for side in sides}
            if len(ranks) == 1 and None not in sizes and Poly in map(type, sizes):
                retract(site.at(node), [COMPARISON_OVERLAP])


def _known_to_be_none(path: Path) -> set[object]:
    found: set[object] = set()
    for condition in (condition for condition in path if condition.is_boolean):
        for test, outcome in certainties(condition.test, bool(condition.outcome)):
            match test:
                case ComparisonExpr(
                    operators=[operator], operands=[NameExpr() as name, NameExpr(name="None")]
                ) if operator == ("is" if outcome else "is not"):
                    found.add(name.node)
    return found


def _is_optional(typ: Type) -> bool:
    return any(isinstance(member, NoneType) for member in members(typ))
