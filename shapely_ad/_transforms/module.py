"""The base class of models."""

from __future__ import annotations

import inspect
from abc import ABCMeta
from collections.abc import Callable, Iterable
from types import MethodType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from shapely_ad._tensor.storage import is_frozen
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.attributes import cache_names

_Module = TypeVar("_Module", bound="Module")


_WATCHERS: list[Callable[[type], None]] = []


class _FreezeAfterInit(ABCMeta):
    # Only a metaclass sees the outermost __init__ end, be it inherited or made by @dataclass.
    if not TYPE_CHECKING:

        def __call__(cls, *args, **kwargs):
            module = super().__call__(*args, **kwargs)
            object.__setattr__(module, "_frozen_fields", tuple(fields_of(module)))
            return module

        # Without this, help() and editors would show the signature of the __call__ above.
        @property
        def __signature__(cls):
            if cls.__init__ is object.__init__:
                return inspect.Signature()
            return inspect.signature(MethodType(cls.__init__, cls))


class Module(metaclass=_FreezeAfterInit):
    """A model: a tree whose fields are set in `__init__`, and which is then frozen.

    Float tensors among its fields, at any depth, are its parameters. A gradient with respect to a
    module is a module of the same class. For a changed copy, use `sa.replace` or `sa.tree_map`.
    """

    # `_frozen_fields` is set once `__init__` ends. Until then, `_overridden_caches` lists the
    # cached properties that it has assigned to, which makes them fields.
    __slots__ = ("__dict__", "__weakref__", "_frozen_fields", "_overridden_caches")

    def __init_subclass__(cls, **kwargs: object) -> None:
        if vars(cls).get("__slots__"):
            raise TypeError(f"{cls.__name__} cannot have slots: a module's fields are its __dict__")
        super().__init_subclass__(**kwargs)
        for watcher in _WATCHERS:
            watcher(cls)

    if not TYPE_CHECKING:  # A checker that saw __setattr__ would accept any field's name.

        def __setattr__(self, name, value):
            self._refuse_change(name)
            object.__setattr__(self, name, value)
            if name in cache_names(type(self)):
                overridden = (*_slot(self, "_overridden_caches", ()), name)
                object.__setattr__(self, "_overridden_caches", overridden)

        def __delattr__(self, name):
            self._refuse_change(name)
            object.__delattr__(self, name)

    def _refuse_change(self, name: str) -> None:
        if _slot(self, "_frozen_fields", None) is not None:
            raise AttributeError(
                f"{type(self).__name__} is frozen after __init__. For a changed copy, "
                f"write sa.replace(module, {name}=...)"
            )

    def __copy__(self) -> Self:
        from shapely_ad._transforms.trees.walking import copied  # That module needs this one.

        return copied(self)

    def __reduce__(self) -> tuple[object, ...]:
        return assemble, (type(self), list(fields_of(self).items()))

    def _repr_html_(self) -> str:
        from shapely_ad._transforms.trees.summary import model_html  # That module needs this one.

        return model_html(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_outline(value)}" for name, value in fields_of(self).items())
        return f"{type(self).__name__}({fields})"


# Read from the slot itself, which is quick, and asks no `__getattr__` of a subclass.
_FROZEN_FIELDS = vars(Module)["_frozen_fields"].__get__


def for_each_subclass(watcher: Callable[[type], None]) -> None:
    """Call `watcher` for each class of module that there is, or ever will be."""
    _WATCHERS.append(watcher)
    classes: list[type[Module]] = [Module]
    for cls in classes:
        watcher(cls)
        classes += [child for child in cls.__subclasses__() if child not in classes]


def assemble(cls: type[_Module], fields: Iterable[tuple[str, object]]) -> _Module:
    """A frozen module with these fields, made without running `__init__`."""
    module = object.__new__(cls)
    found = vars(module)
    found.update(fields)
    object.__setattr__(module, "_frozen_fields", tuple(found))
    return module


def fields_of(module: Module) -> dict[str, Any]:
    """All that a module holds, but for what its cached properties have stored."""
    found = module.__dict__
    try:
        names = _FROZEN_FIELDS(module)
        if len(names) == len(found):
            return found
    except AttributeError:
        names = _slot(module, "_overridden_caches", ())
    caches = cache_names(type(module))
    return {name: value for name, value in found.items() if name in names or name not in caches}


def late_fields(module: Any) -> list[str]:
    """The fields that were put in after `__init__`, by going round the freeze."""
    try:
        names = _FROZEN_FIELDS(module)
    except (AttributeError, TypeError):  # It is still being made, or is no module.
        return []
    if len(names) == len(module.__dict__):
        return []
    return [name for name in fields_of(module) if name not in names]


def _slot(module: Module, name: str, default: object) -> Any:
    try:
        return object.__getattribute__(module, name)  # A subclass's `__getattr__` is not asked.
    except AttributeError:
        return default


def _outline(value: object) -> str:
    """A field's repr, with tensors by their types alone."""
    if isinstance(value, Tensor):
        return f"frozen {value._title()}" if is_frozen(value) else value._title()
    if type(value) is list or type(value) is tuple:
        return f"[{', '.join(map(_outline, value))}]"
    if type(value) is dict:
        return "{" + ", ".join(f"{key!r}: {_outline(item)}" for key, item in value.items()) + "}"
    return repr(value)
