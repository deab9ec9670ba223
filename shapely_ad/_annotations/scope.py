"""Evaluating annotations that were kept as text, in the scope in which they were written."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType, UnionType
from typing import Any, get_origin

_TYPING = "typing", "typing_extensions"


@dataclass(frozen=True)
class Scope:
    module: dict[str, Any]
    names: Mapping[str, object] = field(default_factory=dict)

    def evaluate(self, text: str) -> object:
        # In parentheses, `*Shape` and text over several lines are expressions too.
        return eval(f"({text},)", self.module, dict(self.names))[0]

    def of_definition(self, definition: Any) -> Scope:
        """The scope of a class or an alias, which may be local to the same function as this."""
        module = sys.modules.get(definition.__module__)
        if module is None or vars(module) is self.module:
            return Scope(self.module, {**self.names, **_type_parameters(definition)})
        return Scope(vars(module), _type_parameters(definition))


def scope_of(function: Callable[..., object]) -> Scope:
    """Call this while the function is being decorated: the scopes around it are gone later."""
    written: Any = inspect.unwrap(function)
    while isinstance(written, functools.partial):
        written = inspect.unwrap(written.func)
    if not hasattr(written, "__globals__"):
        written = inspect.unwrap(type(written).__call__)
    module, qualname = getattr(written, "__globals__", {}), getattr(written, "__qualname__", "")
    names = _type_parameters(written)
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals is module and qualname.startswith(f"{frame.f_code.co_qualname}."):
            local = dict(frame.f_locals)
            # Types alone, so that no tensor is kept alive.
            types = {name: value for name, value in local.items() if _may_annotate(value)}
            names = types | {p.__name__: p for p in local.get("__type_params__", ())} | names
        frame = frame.f_back
    return Scope(module, names)


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """The signature, in which a name that is not defined is no error yet."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def own_annotations(cls: type) -> Mapping[str, object]:
    """As `signature_of`, for the fields that a class itself declares."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        return get_annotations(cls, format=Format.FORWARDREF)
    return inspect.get_annotations(cls)


def _type_parameters(definition: object) -> dict[str, object]:
    return {p.__name__: p for p in getattr(definition, "__type_params__", ())}


def _may_annotate(value: object) -> bool:
    is_plain = issubclass(type(value), type | ModuleType | UnionType | int)
    return is_plain or type(value).__module__ in _TYPING or get_origin(value) is not None
