"""The plugin as mypy sees it. Its hooks, and NumPy with them, load only for code with tensors."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mypy.nodes import MypyFile
from mypy.options import Options
from mypy.plugin import Plugin, ReportConfigContext

from mypy_plugin._reporting.guard import Hook, give_up, guarded
from mypy_plugin._types.names import LIBRARY

if TYPE_CHECKING:
    from mypy_plugin._hooks.dispatch import Hooks


class ShapePlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._loaded: dict[str, MypyFile] = {}

    def set_modules(self, modules: dict[str, MypyFile]) -> None:
        super().set_modules(modules)
        self._loaded = modules

    def report_config_data(self, ctx: ReportConfigContext) -> str:
        return self._fingerprint

    def get_type_analyze_hook(self, fullname: str) -> Hook | None:
        return self._guarded(lambda hooks: hooks.for_annotation(fullname))

    def get_base_class_hook(self, fullname: str) -> Hook | None:
        return self._guarded(lambda hooks: hooks.for_base_class(fullname))

    def get_dynamic_class_hook(self, fullname: str) -> Hook | None:
        return self._guarded(lambda hooks: hooks.for_assigned_call(fullname))

    def get_attribute_hook(self, fullname: str) -> Hook | None:
        return self._guarded(lambda hooks: hooks.for_attribute(fullname))

    def get_function_signature_hook(self, fullname: str) -> Hook | None:
        return self._guarded(lambda hooks: hooks.for_function(fullname)[0])

    def get_function_hook(self, fullname: str) -> Hook | None:
        return self._guarded(lambda hooks: hooks.for_function(fullname)[1])

    def get_method_signature_hook(self, fullname: str) -> Hook | None:
        return self._guarded(lambda hooks: hooks.for_method(fullname)[0])

    def get_method_hook(self, fullname: str) -> Hook | None:
        return self._guarded(lambda hooks: hooks.for_method(fullname)[1])

    def _guarded(self, find: Callable[[Hooks], Hook | None]) -> Hook | None:
        if LIBRARY not in self._loaded:
            return None
        try:
            hook = find(self._hooks)
        except Exception as fault:  # Only a hook is told which line to report it on.
            return partial(give_up, fault)
        return None if hook is None else partial(guarded, hook)

    @cached_property
    def _hooks(self) -> Hooks:
        from mypy_plugin._hooks.dispatch import Hooks

        return Hooks(self.lookup_fully_qualified, lambda name: self._loaded.get(name))

    @cached_property
    def _fingerprint(self) -> str:
        """Keeps mypy's cache from outliving the rules: by itself it watches `__init__.py` only."""
        library = find_spec(LIBRARY)
        assert library is not None and library.origin is not None, "they are installed together"
        digest = hashlib.sha256()
        for package in (Path(__file__).parent, Path(library.origin).parent / "_shapes"):
            for source in sorted(package.rglob("*.py")):
                digest.update(source.read_bytes())
        return digest.hexdigest()
