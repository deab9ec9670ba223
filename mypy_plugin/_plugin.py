"""The plugin as mypy sees it. Its hooks load only for code with tensors."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mypy.nodes import MypyFile
from mypy.options import Options
from mypy.plugin import AnalyzeTypeContext, FunctionContext, Plugin, ReportConfigContext
from mypy.types import Type

from mypy_plugin._compat.passes import AGENDA, REVIEW, make_noticeable
from mypy_plugin._library import defer_library
from mypy_plugin._reporting.guard import Hook, HookPair, give_up, guarded
from mypy_plugin._types.names import CALLABLES, LIBRARY, SHAPELESS, in_library
from mypy_plugin._user_rules.listing import Listing, read_listing

if TYPE_CHECKING:
    from mypy_plugin._hooks.dispatch import Hooks


# What these packages define is the same in every run of the daemon.
_STEADY = tuple(f"{package}." for package in (LIBRARY, *SHAPELESS))
_TYPING_STUBS = "_typeshed", "typing_extensions"
_NO_HOOKS: HookPair = None, None


@dataclass(slots=True)
class _Answers:
    """The hooks that have been found for one kind of name."""

    find: Callable[[str], HookPair]
    steady: dict[str, HookPair] = field(default_factory=dict)
    recent: dict[str, HookPair] = field(default_factory=dict)
    """Those for users' names, which hold while mypy checks one function."""


class ShapePlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        defer_library()
        self._loaded: dict[str, MypyFile] = {}
        self._last_module: tuple[MypyFile | None, bool] = None, False
        self._is_in_function = False
        self._functions = _Answers(lambda fullname: self._hooks.for_function(fullname))
        self._functions.steady[REVIEW] = None, partial(guarded, self._review)
        self._methods = _Answers(lambda fullname: self._hooks.for_method(fullname))
        self._attributes = _Answers(lambda fullname: (None, self._hooks.for_attribute(fullname)))
        self._plain_types: set[str] = set()

    def set_modules(self, modules: dict[str, MypyFile]) -> None:
        super().set_modules(modules)
        self._loaded = modules

    def report_config_data(self, ctx: ReportConfigContext) -> str:
        if not ctx.is_check and LIBRARY in self._loaded and ctx.id in self._loaded:
            self._restore_marks(self._loaded[ctx.id])  # mypy is about to write its cache.
        calls_no_rule = f"{ctx.id}.".startswith(_STEADY) or ctx.path.endswith(".pyi")
        return self._fingerprint if calls_no_rule else self._fingerprint + self._rules_fingerprint

    def get_type_analyze_hook(self, fullname: str) -> Hook | None:
        # If only part of the library is stale in mypy's cache, its root may not be loaded yet.
        is_wanted = LIBRARY in self._loaded or in_library(fullname)
        if fullname in self._plain_types or not is_wanted:
            return None
        if self._is_always_plain(fullname):
            self._plain_types.add(fullname)
            return None
        try:  # As `_analysing` does, but mypy asks this of every name in every annotation.
            hook = self._hooks.for_annotation(fullname)
        except Exception as fault:
            return partial(give_up, fault)
        return None if hook is None else partial(_annotation, hook)

    def _is_always_plain(self, fullname: str) -> bool:
        """Most annotations that mypy reads are in the stubs of NumPy and the standard library."""
        package = fullname.partition(".")[0]
        if package in SHAPELESS:
            return fullname not in CALLABLES
        module = self._loaded.get(package)
        is_standard = package in sys.stdlib_module_names or package in _TYPING_STUBS
        return is_standard and module is not None and module.is_stub

    def get_base_class_hook(self, fullname: str) -> Hook | None:
        if fullname in self._plain_types:
            return None
        return self._analysing(lambda hooks, name: hooks.for_base_class(name), fullname)

    def get_dynamic_class_hook(self, fullname: str) -> Hook | None:
        return self._analysing(lambda hooks, name: hooks.for_assigned_call(name), fullname)

    def get_attribute_hook(self, fullname: str) -> Hook | None:
        hook = self._checking(self._attributes, fullname)[1]
        self._attributes.recent.clear()  # Within `__init__`, a field's type may yet be completed.
        return hook

    def get_function_signature_hook(self, fullname: str) -> Hook | None:
        return self._checking(self._functions, fullname)[0]

    def get_function_hook(self, fullname: str) -> Hook | None:
        return self._checking(self._functions, fullname)[1]

    def get_method_signature_hook(self, fullname: str) -> Hook | None:
        return self._checking(self._methods, fullname)[0]

    def get_method_hook(self, fullname: str) -> Hook | None:
        return self._checking(self._methods, fullname)[1]

    def _checking(self, answers: _Answers, fullname: str) -> HookPair:
        """The hooks for a name that mypy meets in checking code. It asks at every step."""
        if LIBRARY not in self._loaded or not AGENDA.notice(self._enter):
            return _NO_HOOKS
        hooks = answers.steady.get(fullname) or answers.recent.get(fullname)
        if hooks is None:
            hooks = _guarded_pair(answers.find, fullname)
            if fullname.startswith(_STEADY):
                answers.steady[fullname] = hooks
            elif self._is_in_function:
                answers.recent[fullname] = hooks
        return hooks

    def _analysing(self, find: Callable[[Hooks, str], Hook | None], fullname: str) -> Hook | None:
        if LIBRARY not in self._loaded:
            return None
        return _guarded_pair(lambda name: (None, find(self._hooks, name)), fullname)[1]

    def _enter(self, module: MypyFile, is_function: bool) -> bool:
        """mypy has moved on to another function of a user's module. True if that is reviewed."""
        from mypy_plugin._types.scope import uses_library

        self._is_in_function = is_function
        self._functions.recent.clear()
        self._methods.recent.clear()
        if module is not self._last_module[0]:
            self._last_module = module, uses_library(module)
            self._restore_marks(module)
        return self._last_module[1]

    def _restore_marks(self, module: MypyFile) -> None:
        from mypy_plugin._types.marks import restore_marks
        from mypy_plugin._types.scope import names_library

        if not in_library(module.fullname) and names_library(module):
            restore_marks(module)

    def _review(self, ctx: FunctionContext) -> Type:
        from mypy_plugin._review.review import review_module

        return review_module(self._hooks.encode, ctx)

    @cached_property
    def _hooks(self) -> Hooks:
        from mypy_plugin._hooks.dispatch import Hooks
        from mypy_plugin._user_rules.loading import RuleModules

        modules = RuleModules(self._listing)
        return Hooks(self.lookup_fully_qualified, lambda name: self._loaded.get(name), modules)

    @cached_property
    def _listing(self) -> Listing:
        return read_listing(self.options)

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

    @cached_property
    def _rules_fingerprint(self) -> str:
        """Likewise for the project's own rules, whose bodies are no part of any interface."""
        return hashlib.sha256(repr(self._listing).encode()).hexdigest()


def _guarded_pair(find: Callable[[str], HookPair], fullname: str) -> HookPair:
    try:
        signature, call = find(fullname)
    except Exception as fault:  # Only a hook is told which line to report it on.
        return None, partial(give_up, fault)
    return signature and partial(guarded, signature), call and partial(guarded, call)


def _annotation(hook: Hook, ctx: AnalyzeTypeContext) -> object:
    guarded(make_noticeable, ctx)
    return guarded(hook, ctx)
