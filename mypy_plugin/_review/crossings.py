"""The places where a value takes on a declared type, and no hook is asked."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace

from mypy.nodes import (
    AssignmentStmt,
    CallExpr,
    CastExpr,
    ConditionalExpr,
    Context,
    Decorator,
    DictExpr,
    DictionaryComprehension,
    Expression,
    ForStmt,
    FuncDef,
    FuncItem,
    GeneratorExpr,
    IndexExpr,
    LambdaExpr,
    ListComprehension,
    ListExpr,
    MemberExpr,
    NameExpr,
    OperatorAssignmentStmt,
    ReturnStmt,
    SetExpr,
    SliceExpr,
    StarExpr,
    StrExpr,
    TempNode,
    TupleExpr,
    Var,
    YieldExpr,
    YieldFromExpr,
)
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    ProperType,
    Type,
    TypedDictType,
    TypeVarLikeType,
    get_proper_type,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import Place, place_of, written_arguments
from mypy_plugin._compat.types import erase_typevars, nested_types
from mypy_plugin._review.body import Line
from mypy_plugin._solver.containers import is_mutable_container
from mypy_plugin._solver.functions import signature_of
from mypy_plugin._types.kinds import fixed_items, has_spec, members


@dataclass(frozen=True)
class Crossing:
    value: Expression
    declared: Type
    found: Type
    is_matched: bool = False
    """Whether this is an argument of a call that a hook has checked."""
    container: Expression | None = None
    """The `xs` of `xs.append(value)`."""
    within: tuple[Expression, ...] = ()
    """The displays and lambdas that `value` is a part of, from the inside out."""
    target: Expression | None = None
    """The `self.x` of `self.x = value`."""

    @property
    def blamed(self) -> list[Context]:
        """Where mypy puts its error if the value does not fit."""
        match self.within:
            case (DictExpr(items=pairs), *_):
                entry = Context()
                entry.set_line(self.value)
                for key in (key for key, item in pairs if key and item is self.value):
                    entry.line, entry.column = key.line, key.column
                return [self.value, entry]
            case (LambdaExpr() as function, *_):
                return [self.value, function]
        return [self.value]


def crossings(
    site: Site, line: Line, hooked: Container[Place], matters: Callable[[Expression], bool]
) -> Iterator[Crossing]:
    """`matters` spares the work for values that could give nothing to report."""
    statement = line.statement
    if isinstance(statement, ReturnStmt) and statement.expr and matters(statement.expr):
        yield from _into(site, statement.expr, _result_of(line.function, yielded=False))
    elif isinstance(statement, AssignmentStmt) and matters(statement.rvalue):
        for target in statement.lvalues if not isinstance(statement.rvalue, TempNode) else ():
            yield from _assigned(site, target, statement.rvalue)
    elif isinstance(statement, OperatorAssignmentStmt) and matters(statement.rvalue):
        extended = site.known_type(statement.lvalue)
        if isinstance(extended, Instance) and is_mutable_container(extended):
            for crossing in _into(site, statement.rvalue, extended):
                is_item = bool(crossing.within)
                yield replace(crossing, container=statement.lvalue if is_item else None)
    elif isinstance(statement, ForStmt):
        yield from _each(site, statement.expr, _declared_for(site, statement.index))
    elif isinstance(statement, FuncDef | Decorator):
        function = statement.func if isinstance(statement, Decorator) else statement
        types = function.type.arg_types if isinstance(function.type, CallableType) else []
        for parameter, declared in zip(function.arguments, types, strict=False):
            if parameter.initializer is not None and not _is_generic(declared):
                yield from _into(site, parameter.initializer, declared)
    for node in line.expressions:
        if isinstance(node, CallExpr):
            if isinstance(node.analyzed, CastExpr):
                yield from _into(site, node.analyzed.expr, node.analyzed.type)
            elif node.analyzed is None and any(map(matters, node.args)):
                yield from _arguments(site, node, place_of(node) in hooked)
        elif isinstance(node, YieldFromExpr):
            yield from _each(site, node.expr, _result_of(line.function, yielded=True))
        elif isinstance(node, YieldExpr) and node.expr is not None:
            yield from _into(site, node.expr, _result_of(line.function, yielded=True))


def _is_generic(typ: Type) -> bool:
    """Each call then matches the default against the other arguments."""
    return any(isinstance(part, TypeVarLikeType) for part in nested_types(typ))


def _result_of(function: FuncItem | None, yielded: bool) -> Type | None:
    if function is None or not isinstance(function.type, CallableType):
        return None
    result = get_proper_type(function.type.ret_type)
    if not function.is_generator and not function.is_coroutine:
        return result
    place = 0 if yielded else 2
    return result.args[place] if isinstance(result, Instance) and len(result.args) > place else None


def _assigned(site: Site, target: Expression, value: Expression) -> Iterator[Crossing]:
    if not isinstance(target, TupleExpr | ListExpr):
        container = target.base if isinstance(target, IndexExpr) else None
        for crossing in _into(site, value, _declared_for(site, target)):
            is_field = isinstance(target, MemberExpr) and not crossing.within
            yield replace(crossing, container=container, target=target if is_field else None)
    elif isinstance(value, TupleExpr) and len(value.items) == len(target.items):
        for part, item in zip(target.items, value.items, strict=True):
            yield from _assigned(site, part, item)
    elif (found := site.known_type(value)) is not None:
        items = [found] * len(target.items) if isinstance(found, AnyType) else fixed_items(found)
        for part, typ in zip(target.items, items or (), strict=False):
            if (declared := _declared_for(site, part)) is not None:
                yield Crossing(value, declared, typ, False, getattr(part, "base", None))


def _declared_for(site: Site, target: Expression) -> Type | None:
    match target:
        case NameExpr(node=Var() as variable):
            redefines = site.allows_redefinition and (variable.is_inferred or variable.is_argument)
            return None if redefines or target.is_inferred_def else variable.type
        case MemberExpr():
            return None if target.is_inferred_def else site.known_type(target)
        case IndexExpr(base=base, index=index):
            container = site.known_type(base)
            if isinstance(container, TypedDictType) and isinstance(index, StrExpr):
                return container.items.get(index.value)
            if isinstance(container, Instance) and is_mutable_container(container):
                return container if isinstance(index, SliceExpr) else container.args[-1]
    return None


def _arguments(site: Site, call: CallExpr, is_matched: bool) -> Iterator[Crossing]:
    callee = site.known_type(call.callee)
    signature = None if callee is None else signature_of(callee)
    owner = call.callee.expr if isinstance(call.callee, MemberExpr) else None
    if signature is None and owner is not None and getattr(call.callee, "name", "") == "update":
        for value in call.args:  # Its overloads all take what the container holds.
            yield from _into(site, value, site.known_type(owner))
    elif signature is not None:
        generic = {variable.id for variable in signature.variables}
        for value, declared in written_arguments(call, signature):
            for crossing in _into(site, value, erase_typevars(declared, generic), is_matched):
                yield replace(crossing, container=owner)


def _into(
    site: Site, value: Expression, declared: Type | None, is_matched: bool = False
) -> Iterator[Crossing]:
    """A display takes on the type that is expected of it, so it is its items that cross."""
    if declared is None or (found := site.known_type(value)) is None:
        return
    for item, wanted in _items(value, declared):
        for crossing in _into(site, item, wanted, is_matched):
            yield replace(crossing, within=(*crossing.within, value))
    yield Crossing(value, declared, found, is_matched)


def _each(site: Site, iterable: Expression, declared: Type | None) -> Iterator[Crossing]:
    found = site.known_type(iterable)
    if declared is not None and isinstance(found, Instance) and _holds_items(found):
        yield from [] if has_spec(found) else [Crossing(iterable, declared, found.args[0])]


def _items(value: Expression, declared: Type) -> Iterator[tuple[Expression, Type | None]]:
    if isinstance(value, ListComprehension):
        value = value.generator
    match value, [option for option in members(declared) if _holds_items(option)]:
        case ConditionalExpr(if_expr=first, else_expr=second), _:
            yield from ((first, declared), (second, declared))
        case LambdaExpr(), _ if len(results := _results_of(declared)) == 1:
            yield value.expr(), results[0]
        case DictExpr(items=pairs), [TypedDictType(items=fields)]:
            yield from ((v, fields.get(k.value)) for k, v in pairs if isinstance(k, StrExpr))
        case DictExpr(items=pairs), [Instance(args=[_, wanted])]:
            yield from ((item, wanted) for key, item in pairs if key is not None)
        case DictionaryComprehension(value=item), [Instance(args=[_, wanted])]:
            yield item, wanted
        case ListExpr(items=items) | SetExpr(items=items), [Instance(args=[wanted])]:
            yield from ((item, wanted) for item in items if not isinstance(item, StarExpr))
        case GeneratorExpr(left_expr=item), [Instance(args=[wanted, *_])]:
            yield item, wanted


def _results_of(declared: Type) -> list[Type]:
    return [option.ret_type for option in members(declared) if isinstance(option, CallableType)]


def _holds_items(typ: ProperType) -> bool:
    if isinstance(typ, Instance):
        return bool(typ.args) and typ.type.has_base("typing.Iterable")
    return isinstance(typ, TypedDictType)
