"""What the hooks of calls need of the checker."""

from __future__ import annotations

from collections.abc import Sequence

from mypy.nodes import CallExpr, Context, NameExpr, TempNode, TypeInfo
from mypy.plugins.functools import partial_call_callback as mypys_partial_call
from mypy.plugins.functools import partial_new_callback as mypys_partial
from mypy.types import CallableType, Type

from mypy_plugin._compat.site import Argument, CallContext, Site

# Only one plugin is asked about a name, so one that claims `partial` must ask mypy's own.
__all__ = ["mypys_partial", "mypys_partial_call"]


def written_arguments(ctx: CallContext) -> list[Argument]:
    """The arguments of a call, each once: mypy lists a starred tuple for each of its items."""
    by_node = {
        node: Argument(typ, node, kind, name)
        for actuals in zip(ctx.args, ctx.arg_types, ctx.arg_kinds, ctx.arg_names, strict=True)
        for node, typ, kind, name in zip(*actuals, strict=True)
    }
    return list(by_node.values())


def call_instead(site: Site, callee: Type, arguments: Sequence[Argument], name: str) -> Type:
    """As `Site.call`, but as the call that is written here: with its sources and expected type."""
    nodes = [a.expression or TempNode(a.type, context=site.context) for a in arguments]
    kinds, names = [a.kind for a in arguments], [a.name for a in arguments]
    where: Context = TempNode(callee, context=site.context)
    # A decorator is a call with no source, and hooks know it by that.
    if not any(isinstance(argument.expression, TempNode) for argument in arguments):
        where = CallExpr(TempNode(callee, context=site.context), nodes, kinds, names)
        where.set_line(site.context)
    checker = site._checker.expr_checker
    callee = checker.transform_callee_type(name, callee, nodes, kinds, where, names)
    return checker.check_call(callee, nodes, kinds, where, names, callable_name=name)[0]


def constructor_of(site: Site, info: TypeInfo) -> CallableType | None:
    """The signature of a class, called as a `type[...]` is: it may stand for a subclass."""
    name = NameExpr(info.name)
    name.node = info
    name.set_line(site.context)
    signature = site.infer(name, None)
    if isinstance(signature, CallableType):
        return signature.copy_modified(from_type_type=True)
    return None
