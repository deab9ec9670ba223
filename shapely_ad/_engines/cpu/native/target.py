"""The CPU that code is made for. Numba's settings hold here too, so that users need only one."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import NamedTuple

from shapely_ad._engines.cpu.native.llvm import binding

# Generated code has no Python form to fall back on, so with this NumPy does its work.
IS_ENABLED = os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"


class Cpu(NamedTuple):
    name: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")


@functools.cache
def cpu() -> Cpu:
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if name is None and features is None:
        with contextlib.suppress(RuntimeError):  # On some systems LLVM knows only the name.
            features = binding.get_host_cpu_features().flatten()
    return Cpu(name or binding.get_host_cpu_name(), features or "")
