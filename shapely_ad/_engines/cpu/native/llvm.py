"""The two halves of llvmlite. Each is imported on first use, since that is slow."""

from __future__ import annotations

from typing import Any

from shapely_ad._interrupts import imported


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(imported(self._module), name)


ir = _Deferred("llvmlite.ir")
binding = _Deferred("llvmlite.binding")
