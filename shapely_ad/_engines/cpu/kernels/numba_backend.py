"""The way in to Numba. Importing this module imports Numba, which is slow."""

import contextlib
import functools
import hashlib
import importlib
import importlib.resources
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from .seals import Seal

R = TypeVar("R")

# Through importlib, so that users' type checkers do not have to read Numba.
numba = importlib.import_module("numba")
extending = importlib.import_module("numba.extending")
cgutils = importlib.import_module("numba.core.cgutils")
ir = importlib.import_module("llvmlite.ir")
llvmlite = importlib.import_module("llvmlite")
llvm = importlib.import_module("llvmlite.binding")

# Kernels never allocate, so they can do without Numba's reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}

# Those of Numba's settings, apart from the CPU, that change the code which it makes of a kernel.
_CODE_SETTINGS = ("BOUNDSCHECK", "ENABLE_AVX", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")


def compile_kernel(
    function: Callable[..., R], args: tuple[Any, ...], writable: list[bool]
) -> Callable[..., R]:
    """Compile `function` for the types of `args`, or load it from the disk cache."""
    arrays, others = args[: len(writable)], args[len(writable) :]
    signature = (
        *(
            numba.types.Array(numba.from_dtype(array.dtype), 1, "C", readonly=not is_writable)
            for array, is_writable in zip(arrays, writable, strict=True)
        ),
        *map(numba.typeof, others),
    )
    captured = [cell.cell_contents.__name__ for cell in function.__closure__ or ()]
    identity = f"{source_digest(__package__)} {captured}"
    return cast("Callable[..., R]", compile_cached(function, signature, identity))


def compile_cached(function: Any, signature: tuple[Any, ...], identity: str) -> Any:
    """Return a dispatcher with that one signature, by way of the disk cache if there is one.

    `identity` stands for all that shapes the code, as Numba watches only the function's own file.
    """
    if numba.config.DISABLE_JIT:
        return function
    # Numba names cache files after the function, and numbers those of one name in order of arrival.
    # With a name for each piece of machine code, no race can give a process the code of another.
    key = hashlib.sha256(f"{identity} {signature} {_target()}".encode()).hexdigest()
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{key[:32]}"
    njit = functools.partial(numba.njit, copy, nogil=True, **_OPTIONS)
    try:
        dispatcher = njit(cache=True)
        seal = Seal(Path(dispatcher.stats.cache_path), copy.__qualname__)
        if not seal.is_intact():
            seal.discard_files()
        dispatcher.compile(signature)
    except (RuntimeError, OSError):  # No folder is writable, or this one is full or another's.
        dispatcher = njit(cache=False)
        dispatcher.compile(signature)
    else:
        if dispatcher.stats.cache_misses:
            with contextlib.suppress(OSError):
                seal.renew()
    dispatcher.disable_compile()
    return dispatcher


def register_inline(function: Callable[..., Any]) -> None:
    extending.register_jitable(forceinline=True, **_OPTIONS)(function)


def register_intrinsic(function: Callable[..., Any]) -> None:
    describe = _INTRINSICS[function.__name__]

    @extending.type_callable(function)  # type: ignore[untyped-decorator]
    def infer(context: Any) -> Any:
        return describe.result_type

    extending.lower_builtin(function, numba.types.VarArg(numba.types.Any))(describe.emit)


@functools.cache
def _target() -> str:
    """The compiler, and the machine that it makes code for."""
    config = numba.config
    cpu, features = config.CPU_NAME or llvm.get_host_cpu_name(), config.CPU_FEATURES
    if features is None:
        with contextlib.suppress(RuntimeError):  # On some systems LLVM knows only the name.
            features = llvm.get_host_cpu_features().flatten()
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    settings = [getattr(config, name) for name in _CODE_SETTINGS]
    return f"{llvm.get_process_triple()} {cpu} {features} {versions} {settings}"


@functools.cache
def source_digest(package: str) -> str:
    digest = hashlib.sha256()
    for file in sorted(importlib.resources.files(package).iterdir(), key=str):
        if file.name.endswith((".py", ".pyc")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


class _Tail:
    @staticmethod
    def result_type(array: Any, start: Any) -> Any:
        return numba.types.CPointer(array.dtype)

    @staticmethod
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = args[0]
        if isinstance(signature.args[0], numba.types.Array):
            items = context.make_array(signature.args[0])(context, builder, items).data
        start = context.cast(builder, args[1], signature.args[1], numba.types.int64)
        return builder.gep(items, [start])


class _CopyItems:
    @staticmethod
    def result_type(target: Any, source: Any, count: Any) -> Any:
        return numba.types.none if target == source else None

    @staticmethod
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, source, count = args
        itemsize = signature.args[0].dtype.bitwidth // 8
        cgutils.raw_memmove(builder, target, source, count, itemsize)
        return context.get_dummy_value()


class _ZeroItems:
    @staticmethod
    def result_type(target: Any, count: Any) -> Any:
        return numba.types.none

    @staticmethod
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, count = args
        itemsize = count.type(signature.args[0].dtype.bitwidth // 8)
        cgutils.memset(builder, target, builder.mul(count, itemsize), 0)
        return context.get_dummy_value()


class _Prefetch:
    def __init__(self, cache_level: int) -> None:
        self._locality = 4 - cache_level

    @staticmethod
    def result_type(items: Any) -> Any:
        return numba.types.none

    def emit(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        address = builder.bitcast(args[0], cgutils.voidptr_t)
        for_reading, as_data = int32(0), int32(1)
        builder.call(function, [address, for_reading, int32(self._locality), as_data])
        return context.get_dummy_value()


class _ItemSize:
    @staticmethod
    def result_type(items: Any) -> Any:
        return numba.types.int64

    @staticmethod
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(numba.types.int64, signature.args[0].dtype.bitwidth // 8)


_INTRINSICS: dict[str, Any] = {
    "tail": _Tail,
    "copy_items": _CopyItems,
    "zero_items": _ZeroItems,
    "prefetch": _Prefetch(cache_level=2),
    "prefetch_near": _Prefetch(cache_level=1),
    "item_size": _ItemSize,
}
