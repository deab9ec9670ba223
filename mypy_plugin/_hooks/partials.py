"""`functools.partial`, which remembers its function and arguments, to check each call in full."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mypy.nodes import ARG_STAR2, CallExpr, ListExpr, NameExpr, StarExpr
from mypy.plugin import FunctionContext, MethodContext
from mypy.types import CallableType, Instance, Type, TypedDictType, get_proper_type

from mypy_plugin._compat import calling
from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._reporting.verdicts import leave_unchecked
from mypy_plugin._solver.functions import ANONYMOUS, signature_of
from mypy_plugin._solver.outlines import loosened
from mypy_plugin._solver.signatures import template_of, without_shapes
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.identity import LibraryFunctions
from mypy_plugin._types.scope import variables_in
from mypy_plugin._types.usage import usage_at

PARTIAL = "functools.partial"
# An attribute that no program can spell, and that mypy's cache keeps. Its type is a signature
# whose parameters are the bound arguments, and whose result is the function.
BOUND = "<bound>"


class Partials:
    def __init__(
        self,
        encode: Encoder,
        library: LibraryFunctions,
        is_ours: Callable[[Site, CallableType], bool],
    ) -> None:
        self._encode = encode
        self._library = library
        self._is_ours = is_ours

    def build(self, ctx: FunctionContext) -> Type:
        site = Site(ctx.api, ctx.context)
        if [len(ctx.args), len(ctx.args[0])] != [3, 1]:
            return calling.mypys_partial(ctx)
        function, arguments = ctx.arg_types[0][0], calling.written_arguments(ctx)[1:]
        signature, is_op = signature_of(function), bool(self._library.of_type(function))
        if earlier := _remembered(function):
            function, arguments = earlier[0], _overridden(earlier[1], arguments)
            is_op = bool(self._library.of_type(function))
        elif signature is not None and (is_op or self._is_ours(site, signature)):
            ctx = ctx._replace(arg_types=[[self._outline(signature)], *ctx.arg_types[1:]])
        elif not is_op:
            return calling.mypys_partial(ctx)
        built = get_proper_type(calling.mypys_partial(ctx))
        if not isinstance(built, Instance):
            return built
        bound = CallableType(
            [self._as_written(site, a) if is_op else a.type for a in arguments],
            [argument.kind for argument in arguments],
            [argument.name for argument in arguments],
            function,
            self._encode.instance("builtins.function"),
        )
        return built.copy_with_extra_attr(BOUND, bound)

    def call(self, ctx: MethodContext) -> Type:
        remembered = _remembered(ctx.type)
        if remembered is None:
            return calling.mypys_partial_call(ctx)
        site, (function, bound) = Site(ctx.api, ctx.context), remembered
        if _may_be_another(site):
            leave_unchecked(site, "partial", "its variable is assigned more than once")
            return loosened(calling.mypys_partial_call(ctx), (), self._encode)
        arguments = _overridden(bound, calling.written_arguments(ctx))
        return calling.call_instead(site, function, arguments, ANONYMOUS)

    def _outline(self, signature: CallableType) -> CallableType:
        """A signature in which mypy checks the bound arguments, but for their shapes."""
        hidden = without_shapes(template_of(signature), self._encode)
        is_fixed = not variables_in(signature.ret_type) & {v.id for v in signature.variables}
        return hidden.copy_modified(ret_type=signature.ret_type) if is_fixed else hidden

    def _as_written(self, site: Site, argument: Argument) -> Type:
        """An op reads a list display as a tuple, which a type can remember."""
        node = argument.expression
        if isinstance(node, ListExpr) and not any(isinstance(i, StarExpr) for i in node.items):
            return self._encode.tuple([site.infer_quietly(item) for item in node.items])
        return argument.type


def is_partial(typ: Type) -> bool:
    return isinstance(typ, Instance) and _remembered(typ) is not None


def _remembered(typ: Type) -> tuple[Type, list[Argument]] | None:
    """The function and the bound arguments of a partial that `build` made."""
    instance = get_proper_type(typ)
    if not isinstance(instance, Instance) or instance.extra_attrs is None:
        return None
    bound = get_proper_type(instance.extra_attrs.attrs.get(BOUND))
    if not isinstance(bound, CallableType):
        return None
    parts = zip(bound.arg_types, bound.arg_kinds, bound.arg_names, strict=True)
    return bound.ret_type, [Argument(typ, None, kind, name) for typ, kind, name in parts]


def _may_be_another(site: Site) -> bool:
    """To mypy two partials are of one type, so after a branch it may show either."""
    callee = site.context.callee if isinstance(site.context, CallExpr) else None
    return isinstance(callee, NameExpr) and len(usage_at(site).bindings(callee)) > 1


def _overridden(bound: Sequence[Argument], later: Sequence[Argument]) -> list[Argument]:
    """All the arguments, in the order of a call. A later keyword replaces an earlier one."""
    names = {argument.name for argument in later if argument.name}
    for argument in later:
        record = get_proper_type(argument.type)
        if argument.kind == ARG_STAR2 and isinstance(record, TypedDictType):
            names.update(record.items)
    kept = [argument for argument in bound if argument.name not in names]
    return sorted([*kept, *later], key=lambda argument: argument.kind.is_named(star=True))
