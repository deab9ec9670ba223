"""Calls of the library's ops: bind the arguments, run the op's rule, and type its result."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Sequence

from mypy.nodes import (
    ARG_OPT,
    ARG_STAR,
    ARG_STAR2,
    CallExpr,
    ComparisonExpr,
    Expression,
    IndexExpr,
    MemberExpr,
    OpExpr,
    UnaryExpr,
)
from mypy.plugin import (
    AttributeContext,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
)
from mypy.types import (
    CallableType,
    Instance,
    NoneType,
    ProperType,
    Type,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, CallContext, Site
from mypy_plugin._compat.types import (
    any_type,
    erase_typevars,
    make_simplified_union,
    replace_instances,
)
from mypy_plugin._reporting.verdicts import CALL_ARG, FAILED, OPEN, judge
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._types.arrays import array_value
from mypy_plugin._types.decode import as_spec, as_value, tuple_items
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_sparse, is_tensor, members
from mypy_plugin._types.names import in_library
from mypy_plugin._types.written import argument_value
from shapely_ad._shapes.arguments import is_sequence
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN_AXES
from shapely_ad._shapes.dtypes import AnyDType, Float, decay
from shapely_ad._shapes.habits import SELECT, keyword_advice
from shapely_ad._shapes.promotion import is_a
from shapely_ad._shapes.registry import Rule
from shapely_ad._shapes.rules import RULES
from shapely_ad._shapes.values import Foreign, Layer, Many, Sparse, Spec, join
from shapely_ad._shapes.wording import in_context, tensors_among

BUILTINS = {
    "builtins.abs": "Tensor.__abs__",
    "builtins.float": "Tensor.item",
    "builtins.int": "Tensor.item",
}
_MISSING = object()


def relax(encode: Encoder, op: str, ctx: FunctionSigContext | MethodSigContext) -> CallableType:
    """Leave the arguments that the rule takes to the rule, so that one mistake is one error."""
    site, signature, rule = Site(ctx.api, ctx.context), ctx.default_signature, RULES[op]
    if in_library(site.module.fullname):
        return signature
    keywords = ctx.context.arg_names if isinstance(ctx.context, CallExpr) else []
    advice = keyword_advice(rule.label, keywords, signature.arg_names)
    if op == "Tensor.select" and len(keywords) > len(signature.arg_names):
        advice = SELECT
    if advice:
        site.report(advice, CALL_ARG)
        return accepting_anything(encode, signature)
    # Where Any is expected, mypy takes a list comprehension for a list of Any.
    anything = encode.instance("builtins.object")
    generic = {variable.id for variable in signature.variables}
    names = _parameter_names(op, signature.arg_names)
    return signature.copy_modified(
        arg_types=[
            anything if name in rule.parameters else erase_typevars(declared, generic)
            for name, declared in zip(names, signature.arg_types, strict=True)
        ],
        ret_type=erase_typevars(signature.ret_type, generic),
        variables=[],
    )


def accepting_anything(encode: Encoder, signature: CallableType) -> CallableType:
    return signature.copy_modified(
        arg_types=[encode.instance("builtins.object")] * 2,
        arg_kinds=[ARG_STAR, ARG_STAR2],
        arg_names=[None, None],
        ret_type=erase_typevars(signature.ret_type, {v.id for v in signature.variables}),
        variables=[],
    )


def call(encode: Encoder, op: str, ctx: CallContext) -> Type:
    site, rule, declared = Site(ctx.api, ctx.context), RULES[op], ctx.default_return_type
    if in_library(site.module.fullname) or ctx.callee_arg_names == [None, None]:
        return declared
    names = _parameter_names(op, ctx.callee_arg_names)
    kinds = [ARG_STAR if _is_variadic(op, name) else ARG_OPT for name in names]
    given = dict(zip(names, site.arguments(ctx, kinds), strict=True))
    if _is_method(op) and "self" not in given:
        given["self"] = [_receiver(site, ctx.type if isinstance(ctx, MethodContext) else None)]
    choices = []
    for place, (name, parameter) in enumerate(rule.parameters.items()):
        arguments = given.get("self" if place == 0 and _is_method(op) else name, [])
        choices.append(_choices(site, op, parameter, arguments))
    if [_MISSING] in choices:  # mypy reports the missing argument.
        return _unknown(encode, declared, (), trusted=True)
    return _apply(site, encode, rule, list(itertools.product(*choices)), declared)


def attribute(encode: Encoder, op: str, ctx: AttributeContext) -> Type:
    site = Site(ctx.api, ctx.context)
    receiver = as_value(_receiver(site, ctx.type).type)
    if in_library(site.module.fullname) or not isinstance(receiver, Spec):
        return ctx.default_attr_type
    return _apply(site, encode, RULES[op], [(receiver,)], ctx.default_attr_type)


def call_builtin(encode: Encoder, name: str, ctx: FunctionContext) -> Type:
    """`abs(x)` or `float(x)`, which reach the tensor's method through a protocol, unseen."""
    site, declared = Site(ctx.api, ctx.context), ctx.default_return_type
    given = [member for types in ctx.arg_types[:1] for typ in types for member in members(typ)]
    if not given or not all(map(is_tensor, given)) or in_library(site.module.fullname):
        return declared
    result = _apply(
        site, encode, RULES[BUILTINS[name]], [(as_value(ctx.arg_types[0][0]),)], declared
    )
    return result if name == "builtins.abs" else declared


def _apply(
    site: Site, encode: Encoder, rule: Rule, calls: list[tuple[object, ...]], declared: Type
) -> Type:
    results = []
    for values in calls:
        result = _judge_call(site, rule, values)
        if result is FAILED or result is OPEN:
            trusted = result is FAILED or _has_any(values)
            unknown = _unknown(encode, declared, () if result is FAILED else values, trusted)
            return as_expected(site, unknown) if trusted else unknown
        results.append(result)
    result, template = join(results), get_proper_type(declared)
    if result is None:
        return declared
    if isinstance(template, Instance) and template.type.fullname == "typing.Iterator":
        return template.copy_modified(args=[encode.value(result)])
    return as_expected(site, encode.value(result, declared))


def _judge_call(site: Site, rule: Rule, values: tuple[object, ...]) -> object:
    # An operand of some other class may know how to combine with a tensor. An array must not.
    yields = any(isinstance(v, Foreign) and v.kind not in ("ndarray", "bool") for v in values)
    return judge(
        site,
        lambda: rule(*values),
        lambda problem: in_context(rule.label, values, problem),
        final=not yields or isinstance(values[0], Sparse),
    )


def _is_method(op: str) -> bool:
    return op.startswith(("Tensor.", "sparse.CSR.")) or op.endswith(".__call__")


def _is_variadic(op: str, name: str | None) -> bool:
    return name is not None and name == RULES[op].variadic


def _parameter_names(op: str, names: Sequence[str | None]) -> list[str | None]:
    """mypy drops the names of an operator's parameters, which are positional only."""
    if None not in names or not op.startswith(("Tensor.__", "sparse.CSR.__")):
        return list(names)
    full: list[str | None] = ["self", *list(RULES[op].parameters)[1:]]
    return full[-len(names) :]


def _receiver(site: Site, member: ProperType | None) -> Argument:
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
            kind = type(as_value(members(member)[0]))
            alike = [t for t in members(whole) if type(as_value(t)) is kind]
            return Argument(make_simplified_union(alike) if len(alike) > 1 else member, node)
    return Argument(member)


def _choices(
    site: Site, op: str, parameter: inspect.Parameter, arguments: list[Argument]
) -> list[object]:
    """The values that an argument may have: one, or one for each kind of member of a union."""
    if _is_variadic(op, parameter.name):
        return [tuple(item for argument in arguments for item in _items(site, argument))]
    if not arguments:
        return [_MISSING if parameter.default is parameter.empty else parameter.default]
    typ, node = arguments[0].type, arguments[0].expression
    if parameter.name == "data" and (array := array_value(typ)) is not None:
        return [array]
    groups: dict[object, list[ProperType]] = {}
    for member in members(typ):
        kind = is_tensor(member), is_sparse(member), isinstance(member, NoneType)
        groups.setdefault(kind, []).append(member)
    if len(groups) > 1:
        return [join([as_value(member) for member in group]) for group in groups.values()]
    value = argument_value(site, typ, node)
    is_list = isinstance(proper := get_proper_type(typ), Instance) and proper.type.name == "list"
    # In a subscript a list is one item, where a tuple is several.
    return [(value,) if is_list and op == "Tensor.__getitem__" else value]


def _items(site: Site, argument: Argument) -> tuple[object, ...]:
    if isinstance(argument.type, UnpackType):
        return tuple_items(argument.type)
    value = argument_value(site, argument.type, argument.expression)
    return (Many(value),) if argument.kind.is_star() else (value,)


def _has_any(values: tuple[object, ...]) -> bool:
    for value in values:
        item = value.item if isinstance(value, Many) else value
        if isinstance(item, Spec):
            item = item.shape
        elif isinstance(item, Layer):
            item = item.arguments
        if item in (ANY, ANY_AXES) or (is_sequence(item) and _has_any(item)):
            return True
    return False


def _unknown(encode: Encoder, declared: Type, values: tuple[object, ...], trusted: bool) -> Type:
    """The declared result, where a rule gave none. Unless `trusted`, its shape needs `realize`."""
    floats = [spec.dtype for spec in tensors_among(values) if is_a(spec.dtype, Float)]

    def loosen(instance: Instance) -> Type | None:
        if has_spec(instance) and not values:  # After an error, nothing more is reported of it.
            return encode.opened(instance)
        if not is_tensor(instance):
            return None
        spec = as_spec(instance)
        dtype = floats[0] if spec.dtype is AnyDType and floats else spec.dtype
        shape = spec.shape if trusted or ANY_AXES not in spec.shape else (UNKNOWN_AXES,)
        return encode.tensor(Spec(decay(dtype), shape))

    return replace_instances(declared, loosen)
