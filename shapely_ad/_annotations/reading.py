"""Reading an annotation as a pattern."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ForwardRef, Literal, NewType, TypeVar, TypeVarTuple, get_args, get_origin

from typing_extensions import is_typeddict

from shapely_ad._annotations import patterns
from shapely_ad._annotations.dims import (
    OPERATORS,
    DimReader,
    is_size_name,
    is_union,
    plain,
    substituted,
    symbol_of,
    type_arguments,
    unpacked,
)
from shapely_ad._annotations.patterns import ANYTHING, Pattern
from shapely_ad._annotations.scope import Scope, own_annotations
from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dtypes import DType
from shapely_ad._tensor.tensor import Tensor

_CSR = "shapely_ad.sparse._matrix", "CSR"  # It is of a later layer.


class Reader(DimReader):
    """Read all of a signature twice: some names are sizes only if a tensor has them."""

    def __init__(self) -> None:
        super().__init__()
        self._within: list[object] = []
        self._cycles: list[object] = []  # Those of them that have met themselves again.
        self._found = 0  # How many tensors and sizes, so far.

    def read(self, annotation: object, scope: Scope) -> Pattern:
        """The pattern, which is `ANYTHING` if the annotation says nothing of tensors or sizes."""
        if annotation in self._within:
            self._cycles.append(annotation)
            return patterns.Later(partial(self.read, annotation, scope))
        self._within.append(annotation)
        before = self._found, len(self._cycles)
        try:
            pattern = self._pattern(*plain(annotation, scope))
        except (NameError, AttributeError) as error:
            text = annotation.__forward_arg__ if isinstance(annotation, ForwardRef) else annotation
            return self._leaf(patterns.Undefined(str(text), str(error)))
        finally:
            self._within.pop()
            self._cycles = [outer for outer in self._cycles if outer != annotation]
        return ANYTHING if (self._found, len(self._cycles)) == before else pattern

    def _leaf(self, pattern: Pattern) -> Pattern:
        self._found += 1
        return pattern

    def _pattern(self, written: Any, scope: Scope) -> Pattern:
        origin, arguments = get_origin(written) or written, get_args(written)
        if origin is Tensor:
            return self._leaf(patterns.Dense(self.spec(arguments, scope)))
        if isinstance(written, TypeVar):
            return self._variable(written, scope)
        is_literal = origin is Literal and [*map(type, arguments)] == [int]
        is_formula = any(origin is operator for operator in OPERATORS)
        if is_size_name(written) and symbol_of(written) not in self.in_tensors:
            # Two ids of one `NewType` may differ, as may two batch sizes that size nothing here.
            is_axis = isinstance(written, type)
            return self._leaf(patterns.LoneAxis(written)) if is_axis else ANYTHING
        if is_literal or is_formula or type(written) is int or is_size_name(written):
            return self._leaf(patterns.Size(self.dim(written, scope)))
        if isinstance(written, NewType):
            return self.read(written.__supertype__, scope)
        if is_union(written):
            return self._union(arguments, scope)
        return self._instance(origin, written, scope) if isinstance(origin, type) else ANYTHING

    def _instance(self, cls: type, written: object, scope: Scope) -> Pattern:
        arguments = get_args(written)
        if (cls.__module__, cls.__name__) == _CSR:
            return self._leaf(patterns.Matrix(self.spec(arguments, scope), cls))
        if cls.__module__.startswith("shapely_ad."):
            return ANYTHING
        if dataclasses.is_dataclass(cls) or is_typeddict(cls) or hasattr(cls, "_fields"):
            fields = self._fields(cls, written, scope)
            return patterns.Record(fields, dict if is_typeddict(cls) else cls)
        if not arguments:
            return ANYTHING
        if cls is type:
            return self._class(arguments[0], scope)
        if cls is tuple:
            return self._tuple(arguments, scope)
        is_standard = cls.__module__ in ("builtins", "collections", "collections.abc")
        if is_standard and issubclass(cls, Iterable):
            item = arguments[-1 if issubclass(cls, Mapping) else 0]
            return patterns.Each(self.read(item, scope), cls)
        return ANYTHING

    def _class(self, item: object, scope: Scope) -> Pattern:
        if isinstance(item, TypeVar) and _stands_for(item, DType, scope):
            return self._leaf(patterns.DTypeClass(self.element(item, scope)))
        if isinstance(item, TypeVar) and _stands_for(item, Axis, scope):
            return self._leaf(patterns.AxisClass(self.dim(item, scope)))
        return ANYTHING

    def _variable(self, variable: TypeVar, scope: Scope) -> Pattern:
        if _stands_for(variable, int, scope):
            return self._leaf(patterns.Size(self.dim(variable, scope)))
        if variable.__constraints__:
            return self._union(variable.__constraints__, scope)
        if variable.__bound__ is not None:
            return self.read(variable.__bound__, scope)
        is_in_a_shape = symbol_of(variable) in self.in_tensors
        return self._leaf(patterns.Size(self.dim(variable, scope))) if is_in_a_shape else ANYTHING

    def _union(self, members: Sequence[object], scope: Scope) -> Pattern:
        options, others = [], []
        for member in members:
            # Literals in a union are options of a setting, not sizes.
            pattern = ANYTHING if get_origin(member) is Literal else self.read(member, scope)
            if pattern is not ANYTHING:
                options.append(pattern)
                continue
            written = plain(member, scope)[0]
            if written in (Any, object):
                return ANYTHING
            others.append(type(None) if written is None else get_origin(written) or written)
        return patterns.Either(options, tuple(others))

    def _tuple(self, items: Sequence[object], scope: Scope) -> Pattern:
        if items[-1] is ...:
            return patterns.Each(self.read(items[0], scope), tuple)
        if all(unpacked(item) is None for item in items):
            return patterns.Items([self.read(item, scope) for item in items])
        packs = [pack for pack in map(unpacked, items) if isinstance(pack, TypeVarTuple)]
        if packs and symbol_of(packs[0]) in self.in_tensors:
            with suppress(TypeError):  # Not all of its items are dims.
                return self._leaf(patterns.Sizes(self.shape(items, scope)))
        return ANYTHING

    def _fields(self, cls: type, written: object, scope: Scope) -> dict[str, Pattern]:
        values = type_arguments(getattr(cls, "__parameters__", ()), written)
        fields: dict[str, Pattern] = {}
        own = scope.of_definition(cls)
        for base in vars(cls).get("__orig_bases__", cls.__bases__):
            if dataclasses.is_dataclass(parent := get_origin(base) or base):
                assert isinstance(parent, type)
                fields |= self._fields(parent, substituted(base, values, own), scope)
        for name, annotation in own_annotations(cls).items():
            with suppress(NameError, AttributeError):  # `read` meets it again, and says so.
                annotation = substituted(annotation, values, own)
            fields[name] = self.read(annotation, own)
        return {name: pattern for name, pattern in fields.items() if pattern is not ANYTHING}


def _stands_for(variable: TypeVar, base: type, scope: Scope) -> bool:
    """Whether the variable's bound, or each of its constraints, is of this class."""
    options = (plain(o, scope)[0] for o in variable.__constraints__ or [variable.__bound__])
    classes = (type(get_args(o)[0]) if get_origin(o) is Literal else o for o in options)
    return all(isinstance(cls, type) and issubclass(cls, base) for cls in classes)
