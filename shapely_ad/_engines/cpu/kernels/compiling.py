"""Decorators that mark Python functions for compilation on first use."""

import concurrent.futures.thread  # noqa: F401  # As for `logging`.
import functools
import inspect
import logging  # noqa: F401  # Registers its fork hooks before ours; see `compiler_lock`.
import os
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from shapely_ad._interrupts import uninterrupted

from .arrays import Input, Output

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_unregistered_inlines: list[Callable[..., Any]] = []
_unregistered_intrinsics: list[Callable[..., Any]] = []

# A child forked in mid-compilation would inherit Numba's locks with no thread to release them, so
# a fork waits for the compiler. Later hooks run first, so this wait comes before `logging` takes
# its own lock, which the compiler needs.
compiler_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )


def inline(function: F) -> F:
    """Let kernels call `function`."""
    _unregistered_inlines.append(function)
    return function


def intrinsic(function: F) -> F:
    """Let kernels call `function`, compiled as its namesake in `numba_backend`."""
    _unregistered_intrinsics.append(function)
    return function


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` once for each combination of dtypes that it is called with.

    Arguments are positional. Arrays come first, annotated `Input` or `Output`. A kernel runs
    without the GIL and without bounds checks, and can neither allocate nor raise.
    """
    annotations = inspect.get_annotations(function).values()
    writable = [kind == Output for kind in annotations if kind in (Input, Output)]
    array_count = len(writable)
    compiled: dict[tuple[Any, ...], Callable[..., R]] = {}

    @functools.wraps(function)
    def call(*args: Any) -> R:
        dtypes = tuple([array.dtype for array in args[:array_count]])
        if dtypes not in compiled:
            with uninterrupted(), compiler_lock:
                if dtypes not in compiled:
                    compiled[dtypes] = _compile(function, args, writable)
        return compiled[dtypes](*args)

    return call  # type: ignore[return-value]  # Keywords are never passed.


def _compile(
    function: Callable[..., R], args: tuple[Any, ...], writable: list[bool]
) -> Callable[..., R]:
    from . import numba_backend

    for marked in _unregistered_intrinsics:
        numba_backend.register_intrinsic(marked)
    for marked in _unregistered_inlines:
        numba_backend.register_inline(marked)
    _unregistered_intrinsics.clear()
    _unregistered_inlines.clear()
    return numba_backend.compile_kernel(function, args, writable)
