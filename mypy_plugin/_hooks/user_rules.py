"""Functions to which `sa.shape_rule` has attached a rule.

The rule's full name goes in the fallback of the function's type, which binding, aliasing and mypy's
cache all keep.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mypy.nodes import ARG_STAR, Decorator, FuncDef, RefExpr
from mypy.plugin import FunctionContext, MethodContext
from mypy.types import CallableType, Instance, LiteralType, Type, get_proper_type

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import any_type
from mypy_plugin._hooks.operands import variadic_value
from mypy_plugin._reporting.codes import RULE
from mypy_plugin._reporting.verdicts import FAILED, OPEN, attempt, deliver, leave_unchecked
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import ATTACHMENT
from mypy_plugin._types.written import argument_value
from mypy_plugin._user_rules.loading import RuleFault, RuleModules
from shapely_ad._shapes.arguments import as_flag, as_int, is_dim, is_sequence
from shapely_ad._shapes.dims import ANY, Pack
from shapely_ad._shapes.dtypes import DTypeVar, IndexInto, decay
from shapely_ad._shapes.errors import DTypeError, ShapeError, Undecidable
from shapely_ad._shapes.user_rules.calling import UserRule
from shapely_ad._shapes.values import UNKNOWN_BOOL, AxisName, Spec
from shapely_ad._shapes.wording import in_context

_MARK = "<shape rule>"


def rule_of(signature: CallableType) -> str | None:
    marks = signature.fallback.extra_attrs
    mark = None if marks is None else get_proper_type(marks.attrs.get(_MARK))
    return str(mark.value) if isinstance(mark, LiteralType) else None


def without_rule(signature: CallableType) -> CallableType:
    if rule_of(signature) is None:
        return signature
    return signature.copy_modified(
        fallback=signature.fallback.copy_with_extra_attr(_MARK, any_type())
    )


def name_the_rule(encode: Encoder, ctx: FunctionContext) -> Type:
    """`sa.shape_rule(rule)`."""
    match ctx.args:
        case [[RefExpr(node=FuncDef() | Decorator() as node)]] if (
            "." in node.fullname and not node.info
        ):
            return encode.instance(ATTACHMENT, encode.literal(node.fullname))
        case [[_]]:
            Site(ctx.api, ctx.context).report(
                "mypy runs a shape rule only if it is given by name, and is a function at the top "
                "level of a listed module",
                RULE,
            )
    return ctx.default_return_type


class UserRules:
    def __init__(self, encode: Encoder, modules: RuleModules) -> None:
        self._encode = encode
        self._modules = modules

    def attach(self, ctx: MethodContext) -> Type:
        """`@sa.shape_rule(rule)`."""
        site, function = Site(ctx.api, ctx.context), get_proper_type(ctx.default_return_type)
        match ctx.type:
            case Instance(args=[LiteralType(value=str(fullname)) as mark]):
                try:
                    self._modules.rule(fullname)
                except RuleFault as fault:
                    site.report(str(fault), RULE)
                if isinstance(function, CallableType):
                    fallback = function.fallback.copy_with_extra_attr(_MARK, mark)
                    return function.copy_modified(fallback=fallback)
                site.report("mypy follows a shape rule only on a plain function or method", RULE)
        return function

    def result(
        self, site: Site, name: str, signature: CallableType, written: Sequence[Sequence[Argument]]
    ) -> Type | None:
        """The type of a call by its function's rule, or None if the annotations must do."""
        if (fullname := rule_of(signature)) is None:
            return None
        try:
            rule = UserRule(name, self._modules.rule(fullname))
        except RuleFault:  # That is an error where the rule is attached.
            leave_unchecked(site, name, f"the shape rule {fullname} could not be loaded")
            return None
        values = _values(site, signature, written)
        given = {key: values[key] for key in rule.parameters if key in values}
        phrase = partial(in_context, name, tuple(given.values()))
        try:
            outcome = attempt(site, partial(self._run, rule, given, signature))
        except RuleFault as fault:
            site.report(phrase(str(fault)), RULE)
            return any_type()
        result = deliver(site, outcome, phrase)
        if result is FAILED:
            return any_type()
        return None if result is OPEN else _in_declared_class(self._encode, result, signature)

    def _run(self, rule: UserRule, given: dict[str, object], signature: CallableType) -> object:
        for name in rule.parameters:
            if name not in signature.arg_names:
                raise Undecidable(f"the rule takes {name}, which the call does not show")
        known = {name: _known(value, name) for name, value in given.items()}
        try:
            return rule(known)
        except (ShapeError, DTypeError, Undecidable):
            raise
        except (Exception, SystemExit) as error:
            raise RuleFault(f"{rule.title} raised {self._modules.describe(error)}") from None


def _values(
    site: Site, signature: CallableType, written: Sequence[Sequence[Argument]]
) -> dict[str | None, object]:
    values: dict[str | None, object] = {}
    for name, kind, actuals in zip(signature.arg_names, signature.arg_kinds, written, strict=True):
        if kind == ARG_STAR:
            values[name] = variadic_value(site, actuals)
        elif actuals:
            values[name] = argument_value(site, actuals[0].type, actuals[0].expression)
    return values


def _known(value: object, name: str) -> object:
    """An argument as the running code would give it to a rule, but for its sizes."""
    if value == UNKNOWN_BOOL:
        return as_flag(value, name)
    if is_sequence(value):
        return tuple(_known(item, name) for item in value)
    if is_dim(value) and value != ANY and not isinstance(value, Pack):
        return as_int(value, name)
    if isinstance(value, IndexInto):
        return decay(value)
    if value is None or isinstance(value, Spec | bool | str | type | AxisName | DTypeVar):
        return value
    raise Undecidable(f"the rule needs the value of {name}")


def _in_declared_class(encode: Encoder, result: object, signature: CallableType) -> Type | None:
    """A named tuple keeps its declared type, or it would lose its fields."""
    fallback = getattr(get_proper_type(signature.ret_type), "partial_fallback", None)
    return None if fallback and fallback.type.is_named_tuple else encode.value(result)
