"""`checked`: a function's tensor annotations, enforced when it is called."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from shapely_ad._annotations.scope import scope_of
from shapely_ad._annotations.signature import Signature
from shapely_ad._shapes.wording import kind_of
from shapely_ad._tensor.checking import describe

_Function = TypeVar("_Function", bound=Callable[..., Any])


def checked(f: _Function) -> _Function:
    """Check a function's tensor annotations at each call: those of its arguments and its result.

    Dtypes, ranks, sizes, axis names, shared variables, arithmetic and the values of an `Index` are
    checked. A misfit raises `ShapeError`, `DTypeError` or `IndexError`, in the words that mypy
    would use. A plain size takes the name that is declared for it.
    """
    if isinstance(f, staticmethod | classmethod):
        return cast("_Function", type(f)(checked(f.__func__)))
    need_plain_function("checked", f)
    signature_of_f = functools.cache(functools.partial(Signature, f, scope_of(f)))

    @functools.wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        signature = signature_of_f()
        verdict, args, kwargs = signature.check(args, kwargs)
        return signature.check_result(verdict, f(*args, **kwargs))

    @functools.wraps(f, updated=())
    async def call_and_wait(*args: Any, **kwargs: Any) -> Any:
        signature = signature_of_f()
        verdict, args, kwargs = signature.check(args, kwargs)
        return signature.check_result(verdict, await f(*args, **kwargs))

    return cast("_Function", call_and_wait if inspect.iscoroutinefunction(f) else call)


def need_plain_function(decorator: str, f: object) -> None:
    if isinstance(f, type) or not callable(f):
        fix = ". Decorate its methods" if isinstance(f, type) else ""
        raise TypeError(f"{decorator} takes a function, not {kind_of(describe(f))}{fix}")
