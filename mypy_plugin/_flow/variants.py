"""The types that an expression has along each path, where mypy keeps only their union."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mypy.nodes import (
    CallExpr,
    ConditionalExpr,
    Context,
    Expression,
    ForStmt,
    IndexExpr,
    ListExpr,
    MemberExpr,
    NameExpr,
    StarExpr,
    StrExpr,
    TupleExpr,
    Var,
)
from mypy.types import NoneType, ProperType, Type, UnpackType

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import Place, contains, expressions_in, place_of
from mypy_plugin._compat.types import is_subtype
from mypy_plugin._flow.bindings import Reach
from mypy_plugin._flow.conditions import Condition, Path, are_compatible, identity, tested
from mypy_plugin._flow.facts import rules_out_rank
from mypy_plugin._flow.outline import Outline, outline_of
from mypy_plugin._types.decode import as_spec
from mypy_plugin._types.kinds import fixed_items, has_spec, is_tensor, members
from shapely_ad._shapes.values import pack_position

MAX_VARIANTS = 16
_NOWHERE = NameExpr("False")
_CONTRADICTION = tuple(Condition(_NOWHERE, case, _NOWHERE, _NOWHERE, case) for case in (0, 1))


@dataclass(frozen=True)
class Variant:
    type: ProperType
    path: Path = ()
    certain: bool = True
    """Whether some run takes `path`, as far as its tests alone can tell."""
    made_under: Path = ()
    """The tests around the code that computed it, which a value that is passed on has none of."""


# What an op gave on each path, with the one type that is shown for it.
_results: dict[tuple[str, Place], tuple[Type, list[Variant]]] = {}
forget_variants = _results.clear


def remember(site: Site, shown: Type, variants: list[Variant]) -> None:
    _results[site.module.fullname, place_of(site.context)] = shown, variants


def forget(site: Site) -> None:
    """Drop what an earlier pass of a loop found here."""
    if _results:
        _results.pop((site.module.fullname, place_of(site.context)), None)


def variants_of(site: Site, node: Expression | None, typ: Type) -> list[Variant]:
    """Between them, these cover every value that `node`, which has this type, can have."""
    options = members(typ)
    if node is None:
        return [Variant(option, certain=False) for option in options]
    outline = outline_of(site)
    found: list[Variant] = []
    traced = _traced(site, outline, node, options, depth=0)
    for number, option in enumerate(options):
        ways = [way for pair in traced if (way := _within(option, *pair)) is not None]
        if not ways or len(traced) > MAX_VARIANTS:
            ways = [Variant(option, _case(outline, node, options, number), certain=False)]
        found += ways
    here = outline.path_to(node)
    return [variant for variant in found if are_compatible(variant.path + here)] or found


def _within(option: ProperType, shown: ProperType, variant: Variant) -> Variant | None:
    """The variant, if mypy has put it under this member of its union, or narrowed it to that."""
    if shown == option or (is_subtype(shown, option) and not is_subtype(option, shown)):
        return variant
    return replace(variant, type=option, certain=False) if is_subtype(option, shown) else None


def is_one_of_unlike_stages(site: Site) -> bool:
    """Whether this calls one of several modules of a sequence, which each get their own input."""
    callee = site.context.callee if isinstance(site.context, CallExpr) else None
    if isinstance(callee, MemberExpr) and len(_options(site, callee.expr)) > 1:
        callee = callee.expr
    if callee is None or len(_options(site, callee)) < 2:
        return False
    outline, start = outline_of(site), callee.line
    if isinstance(callee, NameExpr):
        binding = outline.only_binding(callee)
        if binding is None or not (binding.iterates or isinstance(binding.source, IndexExpr)):
            return False
        start = binding.target.line
    elif not isinstance(callee, IndexExpr):
        return False
    assert isinstance(site.context, CallExpr)
    names = (n for a in site.context.args for n in expressions_in(a) if isinstance(n, NameExpr))
    return any(
        reach.binding is not None and (not reach.certain or reach.binding.target.line >= start)
        for name in names
        for reach in outline.reaches(name)
    )


def is_plausible(site: Site, path: Path) -> bool:
    """Whether nothing else that the function tests on the way here may rule out `path`."""
    outline = outline_of(site)
    whole = [*path, *outline.path_to(site.context)]
    for chosen in path:
        subjects = _subjects(chosen.test)
        for other in whole:
            if other.chain is chosen.chain or other.question == chosen.question:
                continue
            is_later = other not in path and other.test.line >= chosen.test.line
            is_declared = chosen.chain is chosen.test
            if subjects & _subjects(other.test):
                return False
            if is_later and (is_declared or not is_free(outline, other)):
                return False
    return True


def comes_round(site: Site, name: Expression, typ: ProperType) -> bool:
    """Whether a loop with no choices in it surely brings this type here on its next pass."""
    outline = outline_of(site)
    loop = outline.plain_loop_around(name)
    if loop is None or not isinstance(name, NameExpr):
        return False
    inside = [b for b in outline.bindings_of[name.node] if contains(loop, b.target)]
    if isinstance(loop, ForStmt) and len(inside) == 1 and inside[0].iterates:
        given = _written_for(inside[0].target, loop)
        is_always_read = outline.path_to(name) == outline.path_to(loop.expr)
        return is_always_read and any(_options(site, item) == [typ] for item in given)
    is_first_use = all(binding.target.line >= name.line for binding in inside)
    return (
        bool(inside)
        and is_first_use
        and inside[-1].whole
        and _options(site, inside[-1].source) == [typ]
    )


def _displayed(node: Expression) -> list[Expression]:
    """The items of a tuple or a list that is written out in full."""
    items = node.items if isinstance(node, TupleExpr | ListExpr) else []
    return [] if any(isinstance(item, StarExpr) for item in items) else items


def _written_for(name: NameExpr, loop: ForStmt) -> list[Expression]:
    """What `name` is in each pass of a loop over a display, if only labels vary along with it."""
    values, targets = _displayed(loop.expr), _displayed(loop.index)
    if loop.index is name:
        return values
    rows = [dict(zip(targets, _displayed(value), strict=False)) for value in values]
    labels = (row.get(target) for row in rows for target in targets if target is not name)
    is_labelled = all(isinstance(label, StrExpr) for label in labels)
    return [row[name] for row in rows if is_labelled and name in row]


def is_free(outline: Outline, condition: Condition) -> bool:
    """Whether the caller alone decides a test, by arguments that are plain values."""
    for part in expressions_in(condition.test):
        if isinstance(part, MemberExpr):
            return False
        if isinstance(part, NameExpr) and _is_variable(part):
            untouched = all(reach.binding is None for reach in outline.reaches(part))
            if part.node not in outline.parameters or not untouched:
                return False
    return True


def _is_variable(name: NameExpr) -> bool:
    return isinstance(name.node, Var) and not name.fullname.startswith("builtins.")


def _subjects(test: Expression) -> set[object]:
    """The variables that a test reads. Two fields of `self` are two subjects."""
    parts = expressions_in(test)
    fields = {
        part.expr: part.name
        for part in parts
        if isinstance(part, MemberExpr) and getattr(part.expr, "name", None) == "self"
    }
    return {(p.node, fields.get(p)) for p in parts if isinstance(p, NameExpr) and _is_variable(p)}


def _case(outline: Outline, node: Expression, options: list[ProperType], number: int) -> Path:
    """Which member of its union an expression is, so that two uses of it agree."""
    if len(options) == 1:
        return ()
    question = identity(node, outline.version), tuple(options)
    return (Condition(node, number, node, question, number),)


_Traced = list[tuple[ProperType, Variant]]


def _traced(
    site: Site, outline: Outline, node: Context, options: list[ProperType], depth: int
) -> _Traced:
    """Each variant, after the type that mypy shows for it."""
    shown, remembered = _results.get((site.module.fullname, place_of(node)), (None, []))
    if shown is not None and options == members(shown):
        return [(options[0], variant) for variant in remembered]
    if isinstance(node, ConditionalExpr) and depth < MAX_VARIANTS:
        arms = ((node.if_expr, True), (node.else_expr, False))
        return [
            (typ, replace(v, path=(*v.path, tested(node.cond, outcome, node, outline.version))))
            for arm, outcome in arms
            for typ, v in _traced(site, outline, arm, _options(site, arm), depth + 1)
        ]
    if isinstance(node, NameExpr) and depth < MAX_VARIANTS:
        traced = []
        for reach in outline.reaches(node):
            for typ, v in _bound(site, outline, node, reach, options, depth):
                path = v.path + reach.path
                if _has_another_rank(site, node, reach, v.type):
                    path += _CONTRADICTION
                traced.append((typ, replace(v, path=path, certain=v.certain and reach.certain)))
        return traced
    found = _untraced(outline, node, options, certain=len(options) == 1)
    return [(typ, replace(v, made_under=outline.path_to(node))) for typ, v in found]


def _has_another_rank(site: Site, name: NameExpr, reach: Reach, typ: ProperType) -> bool:
    if not has_spec(typ) or pack_position(shape := as_spec(typ).shape) is not None:
        return False
    path = reach.path + outline_of(site).path_to(name)
    return rules_out_rank(site, name, reach.binding, len(shape), path)


def _bound(
    site: Site,
    outline: Outline,
    name: NameExpr,
    reach: Reach,
    options: list[ProperType],
    depth: int,
) -> _Traced:
    binding = reach.binding
    if binding is None and (declared := outline.parameters.get(name.node)) is not None:
        given = members(declared)
        return [
            (option, Variant(option, (Condition(name, number, name, name.node, number),) * many))
            for many in [sum(map(has_spec, given)) > 1]
            for number, option in enumerate(given)
        ]
    if binding and binding.whole and reach.certain and (sources := _options(site, binding.source)):
        return _traced(site, outline, binding.source, sources, depth + 1)
    if binding and binding.item is not None and reach.certain:
        tuples = _traced(site, outline, binding.source, _options(site, binding.source), depth + 1)
        if items := _items_of(tuples, binding.item):
            return items
    return _untraced(outline, name, options, certain=len(options) == 1)


def _items_of(tuples: _Traced, place: int) -> _Traced:
    """One item of each variant, or nothing unless they are all tuples that have it."""
    found = []
    for _, variant in tuples:
        items = fixed_items(variant.type) or _rows(variant.type, abs(place) + 1)
        if -len(items) <= place < len(items):
            found += [(typ, replace(variant, type=typ)) for typ in members(items[place])]
        elif not isinstance(variant.type, NoneType):
            return []
    return found


def _rows(typ: ProperType, count: int) -> list[Type]:
    if not is_tensor(typ) or len(typ.args) < 2 or isinstance(typ.args[1], UnpackType):
        return []
    return [typ.copy_modified(args=[typ.args[0], *typ.args[2:]])] * count


def _untraced(outline: Outline, node: Context, options: list[ProperType], certain: bool) -> _Traced:
    return [
        (option, Variant(option, _case(outline, node, options, number), certain))
        if isinstance(node, Expression)
        else (option, Variant(option, (), certain))
        for number, option in enumerate(options)
    ]


def _options(site: Site, node: Context) -> list[ProperType]:
    if isinstance(node, Expression):
        typ: Type | None = site.known_type(node)
    else:  # As in x += y, which has no expression for its result.
        typ = _results.get((site.module.fullname, place_of(node)), (None,))[0]
    return [] if typ is None else members(typ)
