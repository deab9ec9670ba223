"""Code that mypy refuses, though it is right for a reason that no type gives."""

from __future__ import annotations

from mypy.errorcodes import COMPARISON_OVERLAP
from mypy.nodes import CallExpr, ComparisonExpr, Expression, FuncItem, NameExpr
from mypy.types import CallableType, NoneType, Type

from mypy_plugin._compat.messages import has_error, retract
from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import expressions_in
from mypy_plugin._compat.types import erase_typevars, is_subtype
from mypy_plugin._flow.conditions import Path, certainties
from mypy_plugin._flow.facts import facts_at
from mypy_plugin._flow.flags import behind_flags
from mypy_plugin._flow.operands import sizes_of
from mypy_plugin._flow.outline import outline_of
from mypy_plugin._flow.variants import is_one_of_unlike_stages
from mypy_plugin._review.body import Line
from mypy_plugin._solver.spelling import Speller
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import members
from mypy_plugin._types.scope import variables_in
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import Poly
from shapely_ad._shapes.facts import assuming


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


def ends_unlike_stages(
    site: Site, encode: Encoder, lines: list[Line], results: list[Type], declared: Type
) -> bool:
    """Whether one result fits, after a loop over stages of which mypy does not know the last."""
    lenient = Speller(encode, trusts_ints=True)
    if not any(is_subtype(lenient.respell(result, declared), declared) for result in results):
        return False
    earlier = (line for line in lines if line.statement.line < site.context.line)
    calls = (node for line in earlier for node in line.expressions if isinstance(node, CallExpr))
    return any(is_one_of_unlike_stages(site.at(call)) for call in calls)


def fits_behind_flags(site: Site, encode: Encoder, found: Type, declared: Type, path: Path) -> bool:
    """Whether it fits by a test of `__init__`'s, whose outcome a field has brought here."""
    if not (flags := behind_flags(site, path)):
        return False
    with assuming(facts_at(site, path + flags)):
        return is_subtype(Speller(encode).respell(found, declared), declared)


def is_an_empty_total(site: Site, value: Expression, misfit: Type) -> bool:
    """Whether this is the 0 with which a total starts, before a loop adds tensors to it."""
    if not all(isinstance(n := as_value(t), float) or is_dim(n) for t in members(misfit)):
        return False
    outline = outline_of(site)
    for name in (part for part in expressions_in(value) if isinstance(part, NameExpr)):
        reaches = [r for r in outline.reaches(name) if r.binding is not None and not r.certain]
        sources = [getattr(reach.binding, "source", None) for reach in reaches]
        if len(sources) > 1 and any(getattr(source, "value", None) == 0 for source in sources):
            return True
    return False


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
