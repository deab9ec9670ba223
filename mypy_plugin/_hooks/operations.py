"""Calls of the library's ops: bind the arguments, run the op's rule, and type its result."""

from __future__ import annotations

from functools import partial

from mypy.nodes import (
    ARG_STAR,
    ARG_STAR2,
    CallExpr,
    MemberExpr,
)
from mypy.plugin import (
    AttributeContext,
    FunctionContext,
    FunctionSigContext,
    MethodSigContext,
)
from mypy.types import (
    CallableType,
    Instance,
    Type,
    get_proper_type,
)

from mypy_plugin._compat.passes import AGENDA
from mypy_plugin._compat.site import Argument, CallContext, Site
from mypy_plugin._compat.types import (
    erase_typevars,
    make_simplified_union,
    replace_instances,
)
from mypy_plugin._flow.conditions import Path
from mypy_plugin._flow.facts import narrowed_type
from mypy_plugin._flow.variants import forget
from mypy_plugin._hooks import sizes
from mypy_plugin._hooks.operands import Operands, parameter_names, receiver
from mypy_plugin._reporting.verdicts import (
    CALL_ARG,
    FAILED,
    OPEN,
    Verdict,
    attempt,
    conclude,
    deliver,
    leave_unchecked,
)
from mypy_plugin._solver.branches import Branches, Trial, is_vague
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._types.decode import as_spec, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_tensor, members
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


def relax(encode: Encoder, op: str, ctx: FunctionSigContext | MethodSigContext) -> CallableType:
    """Leave the arguments that the rule takes to the rule, so that one mistake is one error."""
    signature, rule = ctx.default_signature, RULES[op]
    keywords = ctx.context.arg_names if isinstance(ctx.context, CallExpr) else []
    advice = keyword_advice(rule.label, keywords, signature.arg_names) if any(keywords) else None
    if op == "Tensor.select" and len(keywords) > len(signature.arg_names):
        advice = SELECT
    if advice:
        Site(ctx.api, ctx.context).report(advice, CALL_ARG)
        return accepting_anything(encode, signature)
    # Where Any is expected, mypy takes a list comprehension for a list of Any.
    anything = encode.instance("builtins.object")
    generic = {variable.id for variable in signature.variables}
    names = parameter_names(op, signature.arg_names)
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
    site, declared = Site(ctx.api, ctx.context), ctx.default_return_type
    if ctx.callee_arg_names == [None, None]:
        return declared
    return _apply(site, encode, Operands.of_call(site, op, ctx), declared)


def attribute(encode: Encoder, op: str, ctx: AttributeContext) -> Type:
    site = Site(ctx.api, ctx.context)
    owner = receiver(site, ctx.type)
    if not isinstance(as_value(owner.type), Spec):
        if any(map(is_tensor, members(owner.type))):
            leave_unchecked(site, RULES[op].label, "this may be a tensor or something else")
        return ctx.default_attr_type
    return _apply(site, encode, Operands(op, [[owner]]), ctx.default_attr_type)


def shape_attribute(encode: Encoder, ctx: AttributeContext) -> Type:
    site, node = Site(ctx.api, ctx.context), ctx.context
    if not isinstance(node, MemberExpr) or not is_tensor(ctx.type):
        return sizes.shape(encode, ctx)
    known = narrowed_type(site, encode, node.expr, ctx.type)
    return sizes.shape(encode, ctx) if known is ctx.type else encode.tuple(known.args[1:])


def call_builtin(encode: Encoder, name: str, ctx: FunctionContext) -> Type:
    """`abs(x)` or `float(x)`, which reach the tensor's method through a protocol, unseen."""
    site, declared = Site(ctx.api, ctx.context), ctx.default_return_type
    given = [member for types in ctx.arg_types[:1] for typ in types for member in members(typ)]
    if not given or not all(map(is_tensor, given)):
        return declared
    operands = Operands(BUILTINS[name], [[Argument(ctx.arg_types[0][0], ctx.args[0][0])]])
    result = _apply(site, encode, operands, declared)
    return result if name == "builtins.abs" else declared


def _apply(site: Site, encode: Encoder, operands: Operands, declared: Type) -> Type:
    rule, calls = RULES[operands.op], operands.values(site)
    if not calls:  # mypy reports the missing argument.
        return _unknown(encode, declared, (), trusted=True)
    forget(site)
    if any(map(is_vague, calls)):
        return _on_each_path(site, encode, operands, declared)
    # mypy infers most expressions two or three times.
    proved = AGENDA.job_at(site).proved
    given = rule, calls, list(map(type, calls[0]))  # As 0 == 0.0.
    if (known := proved.get(site.context)) is not None and known[0] == given:
        conclude(site, Verdict.PROVED, is_op=True)
        return as_expected(site, known[1])
    trials = [Trial(values, attempt(site, partial(rule, *values))) for values in calls]
    if (unknown := _report(site, encode, rule, trials, declared)) is not None:
        return unknown
    results = [trial.outcome.result for trial in trials]
    result = _dense_or_sparse(encode, results) or _typed(encode, join(results), declared)
    if not any(trial.outcome.findings or trial.outcome.needs_facts for trial in trials):
        proved[site.context] = given, result
    return as_expected(site, result)


def _on_each_path(site: Site, encode: Encoder, operands: Operands, declared: Type) -> Type:
    rule = RULES[operands.op]

    def run(supposing: Site, path: Path) -> list[Trial]:
        calls = operands.values(supposing)
        return [Trial(values, attempt(site, partial(rule, *values), path)) for values in calls]

    written = list(operands.written(site))
    branches = Branches(site, encode, written, run)
    trials = branches.trials()
    unknown = _report(site, encode, rule, trials, declared, is_op=not branches.takes_on_trust)
    if unknown is not None:
        return unknown
    results = [trial.outcome.result for trial in trials]
    if (either := _dense_or_sparse(encode, results)) is not None:
        return either
    result = as_expected(site, _typed(encode, branches.joined(trials, results), declared))
    shown = encode.as_open_as(result, (typ for _, typ in written))
    branches.remember(shown, trials, results)
    return shown


def _report(
    site: Site, encode: Encoder, rule: Rule, trials: list[Trial], declared: Type, is_op: bool = True
) -> Type | None:
    """Report what the rule found. If it gave no result, this gives the op's type."""
    for trial in trials:
        values = trial.values
        # An operand of some other class may know how to combine with a tensor. An array must not.
        yields = any(isinstance(v, Foreign) and v.kind not in ("ndarray", "bool") for v in values)
        phrase = partial(in_context, rule.label, values)
        final = not yields or isinstance(values[0], Sparse)
        result = deliver(site, trial.outcome, phrase, final=final, is_op=is_op)
        if result is FAILED or result is OPEN:
            trusted = result is FAILED or _has_any(values)
            unknown = _unknown(encode, declared, () if result is FAILED else values, trusted)
            sparse = [t.outcome.result for t in trials if isinstance(t.outcome.result, Sparse)]
            if result is OPEN and sparse and is_tensor(get_proper_type(unknown)):
                return make_simplified_union([unknown, encode.value(join(sparse))])
            return as_expected(site, unknown) if trusted else unknown
    return None


def _dense_or_sparse(encode: Encoder, results: list[object]) -> Type | None:
    """A union, if only some of the results are sparse: no one type is true of them all."""
    sparse = [result for result in results if isinstance(result, Sparse)]
    dense = [result for result in results if not isinstance(result, Sparse)]
    if not sparse or not dense:
        return None
    return make_simplified_union([encode.value(join(dense)), encode.value(join(sparse))])


def _typed(encode: Encoder, result: object, declared: Type) -> Type:
    template = get_proper_type(declared)
    if result is None:
        return declared
    if isinstance(template, Instance) and template.type.fullname == "typing.Iterator":
        return template.copy_modified(args=[encode.value(result)])
    return encode.value(result, declared)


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
    given = [spec.dtype for spec in tensors_among(values)]
    floats = [dtype for dtype in given if is_a(dtype, Float)]
    if not is_tensor(get_proper_type(declared)) and len(set(given)) > 1:
        floats = []  # Each of several results may have the dtype of another operand.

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
