"""Binding the arguments of an op to the parameters of its rule."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mypy.nodes import (
    ARG_OPT,
    ARG_STAR,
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

_MISSING = object()


@dataclass
class Operands:
    op: str
    given: list[list[Argument]]
    """The arguments of each of the rule's parameters. Any after these have none."""

    @staticmethod
    def of_call(site: Site, op: str, ctx: CallContext) -> Operands:
        names = parameter_names(op, ctx.callee_arg_names)
        kinds = [ARG_STAR if _is_variadic(op, name) else ARG_OPT for name in names]
        given = dict(zip(names, site.arguments(ctx, kinds), strict=True))
        wanted = list(RULES[op].parameters)
        if _is_method(op):
            wanted[0] = "self"
            if "self" not in given:
                owner = ctx.type if isinstance(ctx, MethodContext) else None
                given["self"] = [receiver(site, owner)]
        return Operands(op, [given.get(name, []) for name in wanted])

    def values(self, site: Site) -> list[tuple[object, ...]]:
        """Each way to call the rule, which is none if an argument is missing."""
        parameters = RULES[self.op].parameters.values()
        given = self.given + [[]] * (len(parameters) - len(self.given))
        choices = [
            _choices(site, self.op, parameter, list(map(site.supposed, arguments)))
            for parameter, arguments in zip(parameters, given, strict=True)
        ]
        return [] if [_MISSING] in choices else list(itertools.product(*choices))

    def written(self, site: Site) -> Iterator[tuple[Expression, Type]]:
        """Each argument that is written out, or each item if it is a list or a tuple."""
        for argument in itertools.chain.from_iterable(self.given):
            if isinstance(node := argument.expression, ListExpr | TupleExpr):
                items = (item for item in node.items if not isinstance(item, StarExpr))
                yield from ((item, site.type_of(item)) for item in items)
            elif node is not None:
                yield node, argument.type


def _is_method(op: str) -> bool:
    return op.startswith(("Tensor.", "sparse.CSR.")) or op.endswith(".__call__")


def _is_variadic(op: str, name: str | None) -> bool:
    return name is not None and name == RULES[op].variadic


def parameter_names(op: str, names: Sequence[str | None]) -> list[str | None]:
    """mypy drops the names of an operator's parameters, which are positional only."""
    if None not in names or not op.startswith(("Tensor.__", "sparse.CSR.__")):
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


def _choices(
    site: Site, op: str, parameter: inspect.Parameter, arguments: list[Argument]
) -> list[object]:
    """The values that an argument may have: one, or one for each kind of member of a union."""
    if _is_variadic(op, parameter.name):
        # mypy lists a starred tuple once for each of its items.
        written = {argument.iterable or place: argument for place, argument in enumerate(arguments)}
        return [tuple(item for argument in written.values() for item in _items(site, argument))]
    if not arguments:
        return [_MISSING if parameter.default is parameter.empty else parameter.default]
    typ, node = arguments[0].type, arguments[0].expression
    if is_tensor(typ):
        return [argument_value(site, typ, node)]
    if parameter.name == "data" and (array := array_value(typ)) is not None:
        return [array]
    groups: dict[object, list[ProperType]] = {}
    options = members(typ)
    for member in options if options[1:] else ():
        kind = is_tensor(member), is_sparse(member), isinstance(member, NoneType)
        groups.setdefault(kind, []).append(member)
    if len(groups) > 1:
        return [join([as_value(member) for member in group]) for group in groups.values()]
    value = argument_value(site, typ, node)
    is_list = isinstance(proper := get_proper_type(typ), Instance) and proper.type.name == "list"
    # In a subscript a list is one item, where a tuple is several.
    return [(value,) if is_list and op == "Tensor.__getitem__" else value]


def _items(site: Site, argument: Argument) -> tuple[object, ...]:
    if argument.iterable is not None:
        return spread(site, argument.iterable)
    if isinstance(argument.type, UnpackType):
        return tuple_items(argument.type)
    value = argument_value(site, argument.type, argument.expression)
    return (Many(value),) if argument.kind.is_star() else (value,)
