"""Borrowing the threads of NumPy's OpenBLAS for the kernels between matrix products.

After a product those threads spin for tens of milliseconds. Our own pool would have to fight them
for the cores, whereas they start on a task at once. The way in is not documented, and the OpenBLAS
of NumPy 2.5 hides it. Kernels then run on our own pool, with the same results.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Callable
from typing import NamedTuple

_OWN_THREADS = 1  # What `openblas_get_parallel` gives for a build that does not use OpenMP.
_SPELLINGS = ("scipy_openblas_{}64_", "scipy_openblas_{}", "openblas_{}64_", "openblas_{}")


class Team(NamedTuple):
    # The address of `gotoblas_pthread(count, task, frames, stride)`, which calls `task` on `count`
    # threads, the caller among them, each with its own frame, and waits for them all.
    run: int
    # It would wait for ever if asked for more threads than this gives.
    size: Callable[[], int]


@functools.cache
def team() -> Team | None:
    """None if NumPy has another BLAS, or one that keeps its threads to itself."""
    try:
        # A symbol is also looked for in the libraries that this one was linked with.
        library = ctypes.PyDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
        address = ctypes.cast(library.gotoblas_pthread, ctypes.c_void_p).value
    except (AttributeError, ImportError, OSError):
        return None
    for spelling in _SPELLINGS:
        kind = getattr(library, spelling.format("get_parallel"), None)
        size = getattr(library, spelling.format("get_num_threads"), None)
        if address and kind and size and kind() == _OWN_THREADS:
            return Team(address, size)
    return None
