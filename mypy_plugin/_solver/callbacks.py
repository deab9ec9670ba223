"""Checking a function that is given as an argument, by calling it as the callee will."""

from __future__ import annotations

from collections.abc import Callable

from mypy.nodes import ARG_POS, LambdaExpr
from mypy.types import CallableType, Type, TypeVarId, TypeVarTupleType, TypeVarType, UnpackType

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.trials import on_trial
from mypy_plugin._compat.types import any_type, erase_typevars, expand_type, nested_types
from mypy_plugin._solver.functions import apply, signature_of
from mypy_plugin._solver.outlines import is_shapeless
from mypy_plugin._solver.signatures import Template
from mypy_plugin._solver.unify import Unifier
from mypy_plugin._types.decode import as_spec
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec
from mypy_plugin._types.names import INT
from mypy_plugin._types.scope import variables_in
from shapely_ad._shapes.dims import UNKNOWN_AXES
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.solving import attempt


def match_callback(site: Site, encode: Encoder, unifier: Unifier, callee: Template) -> None:
    """Match the next callback."""
    others = {variable.id for variable in callee.signature.variables}
    callback = unifier.callbacks.pop(0)
    declared, function, label = callback.declared, callback.argument, callback.label
    own = signature_of(function.type)
    if own is not None and (own.variables or isinstance(function.expression, LambdaExpr)):
        own = None
    if own is None or any(map(is_shapeless, own.arg_types)):
        _settle_as_expected(site, encode, unifier, callee, declared)
    if own is not None:
        for formal, actual in zip(declared.arg_types, own.arg_types, strict=False):
            if not unifier.is_settled(formal):
                unifier.match(formal, Argument(actual), label)
        unifier.solve()

    def call(signature: CallableType) -> Type:
        types = (erase_typevars(unifier.substitute(t), others) for t in signature.arg_types)
        return apply(site, encode, function, [Argument(t) for t in types])

    positional = all(kind == ARG_POS for kind in declared.arg_kinds)
    if positional and all(map(unifier.is_settled, declared.arg_types)):
        if _needs_an_axis(site, declared, call):
            unchecked(f"{label} must be given a tensor with at least one axis")
            declared = _with_a_last_axis(encode, declared)
        result = call(declared)
    else:
        result = any_type() if own is None else own.ret_type
    unifier.match(declared.ret_type, Argument(result), f"the result of {label}")


def _settle_as_expected(
    site: Site, encode: Encoder, unifier: Unifier, callee: Template, declared: CallableType
) -> None:
    """Take the dims that no argument has set from the type that is declared for the result."""
    needed = variables_in(*declared.arg_types)
    unset = [v for v in callee.unknowns if v.id in needed and not unifier.is_settled(v)]
    if not unset or (expected := site.expected_type) is None:
        return
    wanted = Unifier(site, encode, callee.unknowns)
    attempt(lambda: wanted.match(callee.signature.ret_type, Argument(expected), ""))
    attempt(wanted.solve)
    for variable in unset:
        if isinstance(variable, TypeVarType) and wanted.is_settled(variable):
            unifier.match(variable, Argument(wanted.substitute(variable)), "the declared type")
    unifier.solve()


def _packs(signature: CallableType) -> list[TypeVarTupleType]:
    return [variable for variable in signature.variables if isinstance(variable, TypeVarTupleType)]


def _needs_an_axis(
    site: Site, declared: CallableType, call: Callable[[CallableType], Type]
) -> bool:
    """Whether a function that is declared for any shape makes no sense of a bare `*S`."""
    if not _packs(declared):
        return False
    result = on_trial(site, lambda: call(declared))
    return result is None or any(
        has_spec(part) and UNKNOWN_AXES in as_spec(part).shape for part in nested_types(result)
    )


def _with_a_last_axis(encode: Encoder, declared: CallableType) -> CallableType:
    def longer(pack: TypeVarTupleType) -> Type:
        identity = TypeVarId(pack.id.raw_id, namespace="<last axis>")
        last = TypeVarType("Last", "Last", identity, [], encode.instance(INT), any_type())
        return encode.tuple([UnpackType(pack), last])

    return expand_type(declared, {pack.id: longer(pack) for pack in _packs(declared)})
