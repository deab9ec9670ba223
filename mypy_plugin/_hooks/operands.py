"""Binding the arguments of an op to the parameters of its rule."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from mypy.nodes import (
    ARG_OPT,
    ARG_STAR,
    ARG_STAR2,
    ArgKind,
    CallExpr,
    ComparisonExpr,
    Expression,
    IndexExpr,
    ListExpr,
    MemberExpr,
    OpExpr,
    StarExpr,
    TupleExpr,
    UnaryExpr,
)
from mypy.plugin import (
    MethodContext,
)
from mypy.types import (
    Instance,
    NoneType,
    ProperType,
    Type,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, CallContext, Site
from mypy_plugin._compat.types import (
    any_type,
    make_simplified_union,
)
from mypy_plugin._types.arrays import array_value
from mypy_plugin._types.decode import as_value, tuple_items
from mypy_plugin._types.kinds import is_sparse, is_tensor, layer_base, members
from mypy_plugin._types.written import argument_value, spread
from shapely_ad._shapes.rules import RULES
from shapely_ad._shapes.values import Many, join

_SUBSCRIPTS = "Tensor.__getitem__", "Tensor.at.__getitem__"


class _Parameter(NamedTuple):
    name: str
    default: object
    is_variadic: bool
    is_keywords: bool


@dataclass
class Operands:
    op: str
    given: list[list[Argument]]
    """The arguments of each of the rule's parameters. Any after these have none."""

    @staticmethod
    def of_call(site: Site, op: str, ctx: CallContext) -> Operands:
        kinds, places = _layout(op, tuple(ctx.callee_arg_names))
        written = site.arguments(ctx, kinds)
        for place in (at for at, kind in enumerate(kinds) if kind == ARG_STAR2):
            named = zip(written[place], ctx.arg_names[place], strict=True)
            written[place] = [replace(argument, name=name) for argument, name in named]
        given = [[] if place is None else written[place] for place in places]
        if _is_method(op) and places[0] is None:
            given[0] = [receiver(site, ctx.type if isinstance(ctx, MethodContext) else None)]
        return Operands(op, given)

    def values(self, site: Site) -> list[tuple[object, ...]]:
        """Each way to call the rule, which is none if an argument is missing."""
        choices = []
        for parameter, arguments in itertools.zip_longest(_parameters(self.op), self.given):
            if arguments or parameter.is_variadic or parameter.is_keywords:
                supposed = [site.supposed(argument) for argument in arguments or ()]
                choices.append(_choices(site, self.op, parameter, supposed))
            elif parameter.default is inspect.Parameter.empty:
                return []
            else:
                choices.append([parameter.default])
        return list(itertools.product(*choices))

    def written(self, site: Site) -> Iterator[tuple[Expression, Type]]:
        """Each argument that is written out, or each item if it is a list or a tuple."""
        for argument in itertools.chain.from_iterable(self.given):
            if isinstance(node := argument.expression, ListExpr | TupleExpr):
                items = (item for item in node.items if not isinstance(item, StarExpr))
                yield from ((item, site.type_of(item)) for item in items)
            elif node is not None:
                yield node, argument.type


def _is_method(op: str) -> bool:
    return op.startswith(("Tensor.", "sparse.CSR.")) or op.endswith((".__call__", ".step"))


@cache
def _parameters(op: str) -> list[_Parameter]:
    rule = RULES[op]
    return [
        _Parameter(n, p.default, n == rule.variadic, n == rule.keywords)
        for n, p in rule.parameters.items()
    ]


@cache
def _layout(op: str, formals: tuple[str | None, ...]) -> tuple[list[ArgKind], list[int | None]]:
    """The kind of each of a signature's parameters, and which of them each of the rule's is."""
    names, rule = parameter_names(op, formals), RULES[op]
    stars = {rule.variadic: ARG_STAR, rule.keywords: ARG_STAR2}
    kinds = [stars.get(name, ARG_OPT) if name else ARG_OPT for name in names]
    wanted = ["self", *list(rule.parameters)[1:]] if _is_method(op) else list(rule.parameters)
    return kinds, [names.index(name) if name in names else None for name in wanted]


def parameter_names(op: str, names: Sequence[str | None]) -> list[str | None]:
    """mypy drops the names of an operator's parameters, which are positional only."""
    if None not in names or not op.startswith(("Tensor.__", "Tensor.at.__", "sparse.CSR.__")):
        return list(names)
    full: list[str | None] = ["self", *list(RULES[op].parameters)[1:]]
    return full[-len(names) :]


def receiver(site: Site, member: ProperType | None) -> Argument:
    """What a method is called on. Of a union mypy gives one `member` at a time: find the whole."""
    nodes: list[Expression] = []
    match site.context:
        case CallExpr(callee=MemberExpr(expr=owner) as callee):
            nodes = [owner, callee]
        case (
            CallExpr(callee=node)
            | IndexExpr(base=node)
            | UnaryExpr(expr=node)
            | MemberExpr(expr=node)
        ):
            nodes = [node]
        case OpExpr(left=left, right=right) | ComparisonExpr(operands=[left, right]):
            nodes = [left, right]
    if member is None:
        return Argument(any_type())
    for node in nodes:
        whole = site.known_type(node)
        if whole is not None and (whole == member or member in members(whole)):
            if whole == member and not isinstance(whole, UnionType):
                return Argument(member, node)
            alike = [t for t in members(whole) if _kind(t) == _kind(members(member)[0])]
            return Argument(make_simplified_union(alike) if len(alike) > 1 else member, node)
    return Argument(member)


def _kind(typ: ProperType) -> object:
    """Equal for types that one rule takes in the same place."""
    layer = layer_base(typ.type) if isinstance(typ, Instance) else None
    return layer or type(as_value(typ))


def _choices(site: Site, op: str, parameter: _Parameter, arguments: list[Argument]) -> list[object]:
    """The values that an argument may have: one, or one for each kind of member of a union."""
    if parameter.is_variadic:
        return [variadic_value(site, arguments)]
    if parameter.is_keywords:
        return [tuple((a.name, argument_value(site, a.type, a.expression)) for a in arguments)]
    typ, node = arguments[0].type, arguments[0].expression
    if is_tensor(typ):
        return [argument_value(site, typ, node)]
    if parameter.name == "data" and (array := array_value(typ)) is not None:
        return [array]
    groups: dict[object, list[ProperType]] = {}
    options = members(typ)
    if parameter.name == "reduction" and options[1:]:  # Joined, "mean" and "sum" might be "none".
        return list(map(as_value, options))
    for member in options if options[1:] else ():
        kind = is_tensor(member), is_sparse(member), isinstance(member, NoneType)
        groups.setdefault(kind, []).append(member)
    if len(groups) > 1:
        return [join([as_value(member) for member in group]) for group in groups.values()]
    value = argument_value(site, typ, node)
    is_list = isinstance(proper := get_proper_type(typ), Instance) and proper.type.name == "list"
    # In a subscript a list is one item, where a tuple is several.
    return [(value,) if is_list and op in _SUBSCRIPTS else value]


def variadic_value(site: Site, arguments: Sequence[Argument]) -> tuple[object, ...]:
    """The tuple that `*args` receives."""
    # mypy lists a starred tuple once for each of its items.
    written = {argument.iterable or place: argument for place, argument in enumerate(arguments)}
    return tuple(item for argument in written.values() for item in _items(site, argument))


def _items(site: Site, argument: Argument) -> tuple[object, ...]:
    if argument.iterable is not None:
        return spread(site, argument.iterable)
    if isinstance(argument.type, UnpackType):
        return tuple_items(argument.type)
    value = argument_value(site, argument.type, argument.expression)
    return (Many(value),) if argument.kind.is_star() else (value,)
