"""The engine's side of `_ir.engine`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from shapely_ad._engines.cpu import eager
from shapely_ad._engines.cpu.compiled import Compiled, scan_once
from shapely_ad._engines.cpu.table import LOWERINGS
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.program import Program
from shapely_ad._program_ops.scan import scan


class CpuEngine:
    evaluate_large = staticmethod(eager.evaluate)

    def kernels(self) -> Mapping[AnyPrimitive, Callable[..., Any]]:
        kernels = {primitive: way.kernel for primitive, way in LOWERINGS.items() if way.kernel}
        return {**kernels, scan: scan_once}

    def compile(self, program: Program) -> Compiled:
        return Compiled(program)
