"""Which of the library's functions a type is that of.

mypy drops a function's name when it is put in a variable, and its cache drops the definition, so
`cat = sa.concat` is known by its signature alone.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

from mypy.nodes import Decorator, FuncDef, MypyFile, OverloadedFuncDef, SymbolTable
from mypy.types import (
    CallableType,
    Instance,
    Overloaded,
    Type,
    TypeAliasType,
    TypeVarLikeType,
    get_proper_type,
)

from mypy_plugin._compat.types import erase_typevars, nested_types
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import LIBRARY, TENSOR, in_library

_MODULES = LIBRARY, *(f"{LIBRARY}.{name}" for name in ("linalg", "nn", "random", "sparse"))


class LibraryFunctions:
    def __init__(self, encode: Encoder, module_named: Callable[[str], MypyFile | None]) -> None:
        self._encode = encode
        self._module_named = module_named

    def of_type(self, typ: Type) -> list[str]:
        """The full name of each function or class of the library that has this type."""
        function = get_proper_type(typ)
        signature = function.items[0] if isinstance(function, Overloaded) else function
        if not isinstance(signature, CallableType):
            return []
        if signature.is_type_obj():
            return list(filter(in_library, [signature.type_object().fullname]))
        if signature.is_bound:
            return []
        if signature.name and signature.definition:
            return list(filter(in_library, [signature.definition.fullname]))
        if not self._is_loaded():
            return []
        if not signature.name and not _mentions_library(signature):
            return []  # A user's own decorator may look just like `jacfwd`.
        found = sorted(self._by_signature.get(_key(signature), ()))
        name = (signature.name or "").partition(" of ")[0]
        return [fullname for fullname in found if name in ("", fullname.rpartition(".")[2])]

    def _is_loaded(self) -> bool:
        """mypy may check a module that does not import the library before it reads the library."""
        package = self._module_named(LIBRARY)
        return package is not None and "Tensor" in package.names

    @cached_property
    def _by_signature(self) -> dict[Hashable, list[str]]:
        modules = [self._module_named(name) for name in _MODULES]
        classes = self._encode.instance(TENSOR).type.mro
        index: dict[Hashable, list[str]] = {}
        for names in [m.names for m in modules if m is not None] + [c.names for c in classes]:
            for fullname, signature in _public_functions(names):
                index.setdefault(_key(signature), []).append(fullname)
        return index


def _public_functions(names: SymbolTable) -> Iterator[tuple[str, CallableType]]:
    for name, symbol in names.items():
        node = None if name.startswith("_") else symbol.node
        if isinstance(node, FuncDef | Decorator | OverloadedFuncDef) and in_library(node.fullname):
            declared = get_proper_type(node.type)
            for signature in declared.items if isinstance(declared, Overloaded) else [declared]:
                if isinstance(signature, CallableType):
                    yield node.fullname, signature


def _types_of(signature: CallableType) -> list[Type]:
    used = (part for part in nested_types(signature) if isinstance(part, TypeVarLikeType))
    return [*signature.arg_types, signature.ret_type, *(variable.upper_bound for variable in used)]


def _key(signature: CallableType) -> Hashable:
    """All that a signature keeps on its way into a variable, which renames its type variables."""
    spelling = tuple(str(erase_typevars(typ)) for typ in _types_of(signature))
    aliases = (t.alias for t in signature.arg_types if isinstance(t, TypeAliasType) and not t.args)
    return tuple(signature.arg_names), tuple(signature.arg_kinds), spelling, tuple(aliases)


def _mentions_library(signature: CallableType) -> bool:
    parts = (part for typ in _types_of(signature) for part in nested_types(typ))
    return any(isinstance(part, Instance) and in_library(part.type.fullname) for part in parts)
