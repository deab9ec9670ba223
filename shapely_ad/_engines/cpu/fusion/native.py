"""Machine code for a description, from this process, from the disk, or from the compiler."""

from __future__ import annotations

import functools
from collections.abc import Callable

from shapely_ad._engines.cpu.fusion.description import Description
from shapely_ad._engines.cpu.kernels.compiling import compiler_lock
from shapely_ad._interrupts import uninterrupted
from shapely_ad._ir.values import Array

Kernel = Callable[[tuple[Array, ...], Array, int, int, int, int], None]


@functools.cache
def is_available() -> bool:
    """Generated kernels have no Python form to fall back on under NUMBA_DISABLE_JIT."""
    with uninterrupted(), compiler_lock:
        from shapely_ad._engines.cpu.kernels.numba_backend import numba

    return not numba.config.DISABLE_JIT


@functools.cache
def compiled(description: Description) -> Kernel:
    with uninterrupted(), compiler_lock:
        from shapely_ad._engines.cpu.fusion.codegen import building

        return building.build(description)
