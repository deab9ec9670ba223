"""The types of trees: tensors in tuples, lists, dicts, dataclasses and modules."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Final, TypeVar

from mypy.nodes import TypeInfo
from mypy.types import (
    AnyType,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypedDictType,
    TypeVarLikeType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import any_type, make_simplified_union
from mypy_plugin._solver.fitting import says_sizes
from mypy_plugin._solver.records import Record
from mypy_plugin._types.decode import as_spec, as_spec_of
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_bounded_by, is_sparse, is_tensor, members
from mypy_plugin._types.names import INT
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.values import Spec

# Their last type argument is that of their items. Sets, deques and iterators are static leaves.
_CONTAINERS = frozenset(
    (
        *("builtins.list", "builtins.tuple", "builtins.dict"),
        *("collections.OrderedDict", "collections.defaultdict"),
        *("typing.Sequence", "typing.MutableSequence", "typing.Mapping", "typing.MutableMapping"),
    )
)
_Key = TypeVar("_Key", bound=Hashable)
EACH: Final = object()  # The key of every item of a container.
MAX_NESTING = 2  # Of one class in itself, past which it is taken to be recursive.


class TreeMapping:
    """Finds the type of a tree whose tensors change. Subclasses say how they do.

    Other trees are walked in step with it, and give each tensor its partners.
    """

    def __init__(self, site: Site, encode: Encoder) -> None:
        self.site = site
        self.encode = encode
        self.is_lost = False
        self._enclosing: list[TypeInfo] = []

    def leaf(self, tensor: Instance, partners: Sequence[Type]) -> Type:
        raise NotImplementedError

    def keeps(self, typ: Type, partners: Sequence[Type]) -> bool:
        """Whether the tensors that a type does not show are known to stay as they are."""
        return False

    @property
    def in_record(self) -> bool:
        return bool(self._enclosing)

    def of(self, typ: Type, partners: Sequence[Type] = ()) -> Type:
        proper = get_proper_type(typ)
        if isinstance(typ, TypeAliasType) and typ.is_recursive:
            return self._hidden(typ, partners)
        if isinstance(proper, UnionType):
            return self._union(proper, partners)
        if is_tensor(proper):
            return self.leaf(proper, [_present(partner) for partner in partners])
        if isinstance(proper, UnpackType):
            mapped = self.of(proper.type, partners)
            unknown = isinstance(get_proper_type(mapped), AnyType)
            return UnpackType(self.encode.instance("builtins.tuple", mapped) if unknown else mapped)
        if (record := Record.of(self.site, self.encode, proper)) is not None:
            return self._record(record, partners)
        if (items := self._children(proper)) is not None:
            mapped_items = self._each(items, partners)
            return typ if mapped_items == items else _rebuilt(proper, [*mapped_items.values()])
        return self._hidden(typ, partners) if hides_tensors(proper) else typ

    def _union(self, union: UnionType, partners: Sequence[Type]) -> Type:
        options = members(union)
        if len(specs := [as_spec(option) for option in options if is_tensor(option)]) > 1:
            joined = self.encode.tensor(as_spec_of(specs))
            options = [joined, *(option for option in options if not is_tensor(option))]
        mapped = [self.of(o, [o if p == union else p for p in partners]) for o in options]
        return union if mapped == options else make_simplified_union(mapped)

    def _record(self, record: Record, partners: Sequence[Type]) -> Type:
        info, fields = record.instance.type, record.fields()
        is_open = not fields or info.is_abstract or is_sparse(record.type)
        if is_open or self._enclosing.count(info) >= MAX_NESTING:
            return self._hidden(record.type, partners)
        was_lost, self.is_lost = self.is_lost, False
        self._enclosing.append(info)
        try:
            wanted = self._each(fields, partners)
            mapped = None if self.is_lost else record.holding(wanted)
        except ShapeError:  # Where no type fits, an annotation may stand for a stack of records.
            mapped = None
        finally:
            self._enclosing.pop()
        self.is_lost = was_lost
        return self._lost(record.type) if mapped is None else mapped

    def _each(self, items: dict[_Key, Type], partners: Sequence[Type]) -> dict[_Key, Type]:
        theirs = [self._children(get_proper_type(_present(p))) or {} for p in partners]
        return {
            key: self.of(item, [_item_at(key, children) for children in theirs])
            for key, item in items.items()
        }

    def _children(self, typ: ProperType) -> dict[Any, Type] | None:
        return children_of(self.site, self.encode, typ)

    def _hidden(self, typ: Type, partners: Sequence[Type]) -> Type:
        return typ if self.keeps(typ, partners) else self._lost(typ)

    def _lost(self, typ: Type) -> Type:
        self.is_lost = True
        if not self.in_record:
            unchecked(f"no type describes {self.site.show(typ)} once its tensors have changed")
        return any_type()


class EachTensor(TreeMapping):
    """A change that depends on nothing but a tensor's own dtype and shape."""

    def __init__(self, site: Site, encode: Encoder, change: Callable[[Spec], Type]) -> None:
        super().__init__(site, encode)
        self._change = change

    def leaf(self, tensor: Instance, partners: Sequence[Type]) -> Type:
        return self._change(as_spec(tensor))


def children_of(site: Site, encode: Encoder, typ: ProperType) -> dict[Any, Type] | None:
    """The types in a container by their keys, or None for a leaf."""
    if (record := Record.of(site, encode, typ)) is not None:
        return record.fields()
    if isinstance(typ, TupleType):
        return dict(enumerate(typ.items))
    if isinstance(typ, TypedDictType):
        return typ.items
    if isinstance(typ, Instance) and typ.type.fullname in _CONTAINERS:
        return {EACH: typ.args[-1]}
    return None


def _present(typ: Type) -> Type:
    """A partner is never None where the first tree has something."""
    options = [option for option in members(typ) if not isinstance(option, NoneType)]
    return options[0] if len(options) == 1 else typ


def _item_at(key: Hashable, children: dict[Hashable, Type]) -> Type:
    if key is EACH and children:
        return make_simplified_union(list(children.values()))
    return children.get(key, children.get(EACH, any_type()))


def _rebuilt(container: ProperType, items: list[Type]) -> Type:
    if isinstance(container, TupleType):
        return container.copy_modified(items=items)
    if isinstance(container, TypedDictType):  # Its name would say what the items were.
        return container.copy_modified(
            item_types=items, fallback=container.create_anonymous_fallback()
        )
    assert isinstance(container, Instance)
    return container.copy_modified(args=[*container.args[:-1], *items])


def hides_tensors(typ: ProperType) -> bool:
    """Whether a value of this type may be a tree, though the type does not say of what."""
    if isinstance(typ, TypeVarLikeType):
        return not is_bounded_by(typ, INT)
    if not isinstance(typ, Instance):
        return False
    if typ.type.is_protocol:
        return says_sizes(typ)
    is_container = any(base.fullname in _CONTAINERS for base in typ.type.mro)
    return is_container and typ.type.module_name not in ("builtins", "collections")
