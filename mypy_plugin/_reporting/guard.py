"""A fault in a hook becomes one diagnostic, and the check goes on."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mypy.errors import CompileError
from mypy.plugin import AnalyzeTypeContext, ClassDefContext, DynamicClassDefContext
from mypy.types import AnyType, TypeOfAny

from mypy_plugin._compat.site import Site
from mypy_plugin._reporting.codes import INTERNAL

Hook = Callable[[Any], Any]
# The hook that rewrites a signature, and the one that types the call.
HookPair = tuple[Hook | None, Hook | None]
_DEFAULTS = ("default_return_type", "default_signature", "default_attr_type")


def guarded(hook: Hook, ctx: Any) -> Any:
    """What `hook` gives or, if it fails, what mypy would have without it."""
    try:
        return hook(ctx)
    except CompileError:
        raise
    except Exception as fault:
        return give_up(fault, ctx)


def give_up(fault: Exception, ctx: Any) -> Any:
    if isinstance(ctx, ClassDefContext | DynamicClassDefContext):
        node = ctx.cls if isinstance(ctx, ClassDefContext) else ctx.call
        ctx.api.fail(_apology(fault), node, code=INTERNAL)
        return None
    if isinstance(ctx, AnalyzeTypeContext):
        ctx.api.fail(_apology(fault), ctx.context, code=INTERNAL)
        return AnyType(TypeOfAny.from_error)
    report_fault(Site(ctx.api, ctx.context), fault)
    return next(getattr(ctx, name) for name in _DEFAULTS if hasattr(ctx, name))


def report_fault(site: Site, fault: Exception) -> None:
    site.report(_apology(fault), INTERNAL)


def _apology(fault: Exception) -> str:
    frame = traceback.extract_tb(fault.__traceback__)[-1]
    cause = " ".join(f"{type(fault).__name__}: {fault}".split())[:200]
    return (
        f"shapely_ad's plugin failed here, so this line's shapes are not checked ({cause}, at "
        f"{Path(frame.filename).name}:{frame.lineno}). Please report this, with the line's code"
    )
