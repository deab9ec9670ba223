"""Machine code for a task: from this process, from the disk, or from LLVM."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path
from typing import Any, Protocol

from shapely_ad._engines.cpu.kernels.compiling import compiler_lock
from shapely_ad._engines.cpu.native import cache
from shapely_ad._engines.cpu.native.llvm import binding, ir
from shapely_ad._engines.cpu.native.memory import Pointer, task_type
from shapely_ad._engines.cpu.native.target import cpu
from shapely_ad._engines.cpu.native.terms import INT64
from shapely_ad._interrupts import uninterrupted


class Task(Protocol):
    """A native function of a frame of 64-bit words. Its `repr` has all that shapes its code."""

    def __hash__(self) -> int: ...

    def emit(self, frame: Pointer) -> None: ...


_addresses: dict[Task, int] = {}


def address_of(task: Task) -> int:
    if task not in _addresses:
        with uninterrupted(), compiler_lock:
            if task not in _addresses:
                _addresses[task] = _load(task)
    return _addresses[task]


def _load(task: Task) -> int:
    name = "task_" + hashlib.sha256(f"{_toolchain()} {task!r}".encode()).hexdigest()[:32]
    if (code := cache.read(name)) is None:
        cache.write(name, code := _compile(task, name))
    engine = _engine()
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address(name))


def _compile(task: Task, name: str) -> bytes:
    machine, source = _new_machine(), ir.Module(name)
    source.triple, source.data_layout = machine.triple, str(machine.target_data)
    function = ir.Function(source, task_type(), name)
    function.attributes.add("nounwind")
    builder = ir.IRBuilder(function.append_basic_block())
    task.emit(Pointer(builder, function.args[0], INT64))
    builder.ret_void()

    module = binding.parse_assembly(str(source))
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    # The code is in vectors as it is written.
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _new_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(cpu().name, cpu().features, opt=2, jit=True)


@functools.cache
def _engine() -> Any:
    """It owns all the code, which lives as long as the process does."""
    machine = _new_machine()
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


@functools.cache
def _toolchain() -> str:
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    versions = binding.llvm_version_info, binding.get_process_triple()
    return f"{digest.hexdigest()} {versions} {cpu()}"
