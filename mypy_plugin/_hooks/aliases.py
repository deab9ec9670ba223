"""Calls of the library's functions under other names, as after `zeros = sa.zeros`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from mypy.nodes import CallExpr, Context, NameExpr, Var
from mypy.plugin import FunctionSigContext, MethodSigContext
from mypy.types import CallableType, Type

from mypy_plugin._compat.site import CallContext, Site
from mypy_plugin._compat.trials import on_trial
from mypy_plugin._reporting.guard import Hook, HookPair
from mypy_plugin._reporting.verdicts import leave_unchecked
from mypy_plugin._types.identity import LibraryFunctions


class Aliases:
    """Hands a call to the hooks of the library's function, or else to those for users' own."""

    def __init__(
        self, library: LibraryFunctions, hooks_for: Callable[[str], HookPair], otherwise: HookPair
    ) -> None:
        self._library = library
        self._hooks_for = hooks_for
        self._otherwise = otherwise
        # Kept after the call, since mypy may try several overloads in it.
        self._meant: dict[Context, list[str]] = {}

    def signature(self, ctx: FunctionSigContext | MethodSigContext) -> CallableType:
        self._meant.pop(ctx.context, None)
        if names := self._library.of_type(_as_stored(ctx)):
            self._meant[ctx.context] = names
        hook = (self._hooks_for(names[0]) if names else self._otherwise)[0]
        signature: CallableType = ctx.default_signature if hook is None else hook(ctx)
        return signature

    def call(self, ctx: CallContext) -> Type:
        names = self._meant.get(ctx.context)
        pairs = [self._otherwise] if names is None else map(self._hooks_for, names)
        checks = [partial(_run, hook, ctx) for _, hook in pairs]
        return checks[0]() if len(checks) == 1 else _one_of(ctx, names or (), checks)


def _as_stored(ctx: FunctionSigContext | MethodSigContext) -> CallableType:
    """A variable's signature without the name that narrowing may leave, which is of one branch."""
    match ctx.context:
        case CallExpr(callee=NameExpr(node=Var())):
            return ctx.default_signature.copy_modified(name=None)
    return ctx.default_signature


def _run(hook: Hook | None, ctx: CallContext) -> Type:
    return ctx.default_return_type if hook is None else hook(ctx)


def _one_of(ctx: CallContext, names: Sequence[str], checks: list[partial[Type]]) -> Type:
    """The call of a variable that may hold any of several ops, which mostly agree."""
    site = Site(ctx.api, ctx.context)
    results = [on_trial(site, check) for check in checks]
    if len(set(results)) == 1:
        return checks[0]()
    options = ", ".join(name.rpartition(".")[2] for name in names)
    leave_unchecked(site, "the function", f"its type does not say which it is of {options}")
    possible = list({result for result in results if result is not None})
    return possible[0] if len(possible) == 1 else ctx.default_return_type
