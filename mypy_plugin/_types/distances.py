"""Ints that are known only by their distance from another, as `i + n` and `x.ndim - 1` are."""

from __future__ import annotations

from mypy.nodes import Expression, IndexExpr, IntExpr, MemberExpr, NameExpr, OpExpr

from mypy_plugin._compat.site import Site
from mypy_plugin._types.formulas import formula, traced_size, typed_size, value_of
from mypy_plugin._types.usage import precedes, usage_at
from shapely_ad._shapes.dims import UNKNOWN, Dim, Pack, Symbol, Unknown, atoms, symbol
from shapely_ad._shapes.inferred import PastPack, named_pack
from shapely_ad._shapes.values import Spec

_PACK_RANK = symbol(Symbol("rank"))


def distance(site: Site, low: Expression, high: Expression) -> Dim:
    """`high - low`, if the variables that are plain ints cancel."""
    variables: dict[object, Symbol] = {}

    def read(expression: Expression) -> Dim | None:
        size = traced_size(site, expression)
        if not isinstance(size, Unknown):
            return size
        if (path := _path(expression)) is None:
            return formula(site, expression, read)
        if (value := _standing_definition(site, expression)) is not None:
            worked_out = read(value)
            if not isinstance(worked_out, Unknown):
                return worked_out
        return symbol(variables.setdefault(path, Symbol(f"variable {len(variables)}")))

    start, stop = read(low), read(high)
    gap = UNKNOWN if start is None or stop is None else stop - start
    return gap if set(atoms(gap)).isdisjoint(variables.values()) else UNKNOWN


def past_pack(site: Site, expression: Expression) -> PastPack | None:
    """An axis that is counted from the rank of a tensor with a `*S`."""
    packs: set[Pack] = set()

    def read(node: Expression) -> Dim | None:
        x = (
            value_of(site, node.expr)
            if isinstance(node, MemberExpr) and node.name == "ndim"
            else None
        )
        if isinstance(x, Spec) and (pack := named_pack(x.shape)) is not None:
            packs.add(pack)
            return _PACK_RANK + len(x.shape) - 1
        return formula(site, node, read) if isinstance(node, OpExpr) else typed_size(site, node)

    size = read(expression)
    if size is None or len(packs) != 1 or not isinstance(offset := size - _PACK_RANK, int):
        return None
    return PastPack(pack=packs.pop(), offset=offset)


def _path(expression: Expression) -> object:
    """What tells `i`, `self.position` or `starts[k]` apart from other variables."""
    match expression:
        case NameExpr(node=variable):
            return variable
        case IntExpr(value=number):
            return number
        case MemberExpr(expr=owner, name=name):
            parts: tuple[object, object] = _path(owner), name
        case IndexExpr(base=owner, index=index):
            parts = _path(owner), _path(index)
        case _:
            return None
    return None if None in parts else parts


def _standing_definition(site: Site, variable: Expression) -> Expression | None:
    """The `start + n` of `end = start + n`, if it still has that value where `end` is read."""
    usage = usage_at(site)
    found = usage.definition(variable) if isinstance(variable, NameExpr) else None
    if found is None or not isinstance(found[1], OpExpr):
        return None
    statement, value = found
    block, around = usage.parent(statement), list(usage.ancestors(variable))
    if block not in around:
        return None
    # A loop between the two may bring a later binding back before the read.
    extent = around[around.index(block) - 1]

    def stands(part: Expression) -> bool:
        if isinstance(part, OpExpr):
            return stands(part.left) and stands(part.right)
        if not isinstance(traced_size(site, part), Unknown):
            return True
        return isinstance(part, NameExpr) and all(
            precedes(binding, statement) or precedes(extent, binding)
            for binding in usage.bindings(part)
        )

    return value if stands(value) else None
