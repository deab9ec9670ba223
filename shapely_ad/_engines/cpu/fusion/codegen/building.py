"""Compiling a kernel with Numba, and keeping its disk cache bounded."""

from __future__ import annotations

import contextlib
import types
from pathlib import Path
from typing import Any, cast

import numpy as np

from shapely_ad._engines.cpu.fusion.codegen.sharing import emit_entry
from shapely_ad._engines.cpu.fusion.description import Description
from shapely_ad._engines.cpu.fusion.native import Kernel
from shapely_ad._engines.cpu.kernels.numba_backend import (
    compile_cached,
    extending,
    numba,
    source_digest,
)

# A kernel takes three files, of some 30 KB together.
MAX_CACHED_FILES = 3 * 2048
_PACKAGES = (
    "shapely_ad._engines.cpu.kernels",
    "shapely_ad._engines.cpu.fusion",
    "shapely_ad._engines.cpu.fusion.codegen",
)
body: Any = None


def fused(arrays: Any, numbers: Any, start: int, stop: int, members: int, run: int) -> None:
    """Each kernel is a copy of this function that sees its own `body`."""
    body(arrays, numbers, start, stop, members, run)


def build(description: Description) -> Kernel:
    # Read-only is the type that admits every array. Stores go through bare pointers.
    items = (numba.from_dtype(np.dtype(dtype)) for dtype in description.dtypes)
    arrays = [numba.types.Array(item, 1, "C", readonly=True) for item in items]
    int64 = numba.types.int64
    signature = (numba.types.Tuple(arrays), int64[::1], int64, int64, int64, int64)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = [builder.extract_value(args[0], n) for n in range(len(arrays))]
        structs = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip([signature[1], *arrays], [args[1], *values], strict=True)
        ]
        emit_entry(builder, description, [x.data for x in structs], [*args[2:], structs[-1].nitems])
        return context.get_dummy_value()

    def typed(
        context: Any, arrays: Any, numbers: Any, start: Any, stop: Any, members: Any, run: Any
    ) -> Any:
        return numba.types.none(*signature), emit

    scope = {"__name__": __name__, "body": extending.intrinsic(typed)}
    function = types.FunctionType(fused.__code__, scope)
    dispatcher = compile_pruned(function, signature, str(description))
    # The entry point skips the matching of argument types, which `launching` has checked.
    return cast("Kernel", dispatcher.get_overload(signature))


def compile_pruned(function: Any, signature: tuple[Any, ...], identity: str) -> Any:
    """As `compile_cached`, for generated code, of which there is no end of kinds."""
    identity = f"{list(map(source_digest, _PACKAGES))} {identity}"
    dispatcher = compile_cached(function, signature, identity)
    if dispatcher.stats.cache_path is not None and dispatcher.stats.cache_misses:
        _prune(Path(dispatcher.stats.cache_path))
    return dispatcher


def _prune(folder: Path) -> None:
    """Delete the oldest files, which may be drafts of a killed process or part of a kernel."""
    with contextlib.suppress(OSError):
        files = list(folder.glob(f"*{fused.__name__}_*"))
        if len(files) > MAX_CACHED_FILES:
            files.sort(key=lambda file: file.stat().st_mtime)
            for file in files[: len(files) - MAX_CACHED_FILES * 3 // 4]:
                file.unlink(missing_ok=True)
