"""What a container argument holds, where its type alone says too much or too little."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from mypy.nodes import (
    CallExpr,
    DictExpr,
    DictionaryComprehension,
    Expression,
    IndexExpr,
    ListComprehension,
    ListExpr,
    RefExpr,
    SetComprehension,
    SetExpr,
    SliceExpr,
    StarExpr,
    StrExpr,
    TupleExpr,
)
from mypy.types import (
    Instance,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import (
    expand_type_by_instance,
    map_instance_to_supertype,
    nested_types,
    tuple_fallback,
)
from mypy_plugin._types.decode import as_spec
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec
from shapely_ad._shapes.dims import Unknown
from shapely_ad._shapes.matching import has_unknown_rank
from shapely_ad._shapes.values import Spec

_MUTABLE = "typing.MutableSequence", "typing.MutableMapping", "typing.MutableSet"
_MODULES = "builtins", "typing", "collections"


def is_container(typ: Instance) -> bool:
    return bool(typ.args) and typ.type.module_name in _MODULES


def is_mutable_container(typ: Instance) -> bool:
    return bool(typ.args) and any(map(typ.type.has_base, _MUTABLE))


def record_class(typ: ProperType, encode: Encoder) -> Instance | None:
    """The class of a generic `NamedTuple` or `TypedDict`, if its arguments tell all its items."""
    if isinstance(typ, TupleType):
        named = typ.partial_fallback
        return named if named.args and named.type.tuple_type is not None else None
    if isinstance(typ, TypedDictType) and typ.fallback.args and typ.fallback.type.typeddict_type:
        declared = typ.fallback.type.typeddict_type.items
        filled = (expand_type_by_instance(item, typ.fallback) for item in declared.values())
        items = dict(zip(declared, map(encode.canonical, filled), strict=True))
        return typ.fallback if items == typ.items else None
    return None


def entries(node: Expression | None) -> list[Expression] | None:
    """What the source puts in a container: the items of a display, starred or not, or of a loop."""
    if isinstance(node, ListComprehension | SetComprehension):
        return [node.generator.left_expr]
    if isinstance(node, DictionaryComprehension):
        return [node.value]
    return node.items if isinstance(node, ListExpr | TupleExpr) else written_items(node)


def written_items(node: Expression | None) -> list[Expression] | None:
    """The items of a display, or its values if it is a dict's. mypy joins their types."""
    if isinstance(node, ListExpr | SetExpr | TupleExpr):
        return None if any(isinstance(item, StarExpr) for item in node.items) else node.items
    if isinstance(node, DictExpr) and all(key is not None for key, _ in node.items):
        return [value for _, value in node.items]
    return None


def fields(site: Site, record: Type, node: Expression | None) -> dict[str, Argument]:
    """The items of a `TypedDict`. mypy gave a fresh one the loosened type that it expected."""
    entries: list[tuple[str | None, Expression]]
    match node:
        case DictExpr(items=items) if all(isinstance(key, StrExpr | None) for key, _ in items):
            entries = [(key.value if isinstance(key, StrExpr) else None, v) for key, v in items]
        case CallExpr(callee=RefExpr(fullname="builtins.dict")):
            entries = list(zip(node.arg_names, node.args, strict=True))
        case _:
            whole = site.infer_quietly(node) if isinstance(node, CallExpr) else record
            known = get_proper_type(whole)
            types = known.items if isinstance(known, TypedDictType) else {}
            return {key: Argument(typ) for key, typ in types.items()}
    found: dict[str, Argument] = {}
    for key, value in entries:
        typ = site.type_of(value)
        found |= fields(site, typ, value) if key is None else {key: Argument(typ, value)}
    return found


def is_fresh(node: Expression | None) -> bool:
    """Whether an expression may be taken to make a container, rather than to name one."""
    if isinstance(node, IndexExpr):
        return isinstance(node.index, SliceExpr)
    return node is not None and not isinstance(node, RefExpr)


def admits_other_shapes(declared: Instance, actual: Type) -> bool:
    """Whether a callee may put a tensor in this container that the caller's type rules out."""
    if not is_mutable_container(declared):
        return False
    wanted, given = (
        [as_spec(t) for t in nested_types(c) if has_spec(t)] for c in (declared, actual)
    )
    return any(map(_is_wider, wanted, given))


def _is_wider(declared: Spec, actual: Spec) -> bool:
    if has_unknown_rank(declared.shape):
        return not has_unknown_rank(actual.shape)
    pairs = zip(declared.shape, actual.shape, strict=False)
    return any(type(wanted) is Unknown and not isinstance(dim, Unknown) for wanted, dim in pairs)


def item_of(entry: Type) -> Type:
    """What one entry of a tuple type holds: `X` for `X` or for `*tuple[X, ...]`."""
    repeated = get_proper_type(entry.type) if isinstance(entry, UnpackType) else None
    return repeated.args[0] if isinstance(repeated, Instance) else entry


def aligned(declared: Sequence[Type], actual: Sequence[Type]) -> list[tuple[Type, Type]] | None:
    """Each item of a tuple with its declared type. None if they are a shape, or do not line up."""
    pack = next((i for i, item in enumerate(declared) if isinstance(item, UnpackType)), None)
    if pack is None:
        return (
            list(zip(declared, map(item_of, actual), strict=True))
            if len(declared) == len(actual)
            else None
        )
    if not any(has_spec(part) for item in (*declared, *actual) for part in nested_types(item)):
        return None
    repeats = len(actual) - len(declared) + 1
    spread = [*declared[:pack], *[item_of(declared[pack])] * repeats, *declared[pack + 1 :]]
    return list(zip(spread, map(item_of, actual), strict=False))


def seen_as(actual: ProperType, declared: ProperType) -> ProperType:
    """`actual` as an instance of the declared class, if it is one."""
    if not isinstance(declared, Instance):
        return actual
    instance = tuple_fallback(actual) if isinstance(actual, TupleType) else actual
    if isinstance(instance, Instance) and instance.type.has_base(declared.type.fullname):
        return map_instance_to_supertype(instance, declared.type)
    return actual


def merged(alternatives: Sequence[ProperType]) -> list[ProperType]:
    """The members of a union, with those of one build as one: `list[A | B]` for two lists.

    Their dims are then joined, as those of tensors are, and not taken to be given at once.
    """
    groups: dict[Hashable, list[ProperType]] = {}
    for member in alternatives:
        groups.setdefault(_build(member), []).append(member)
    return [_merge(group) for group in groups.values()]


def _build(typ: ProperType) -> Hashable:
    packs = tuple(part if isinstance(part, UnpackType) else None for part in _parts(typ))
    if isinstance(typ, TypedDictType):
        return frozenset(typ.items)
    if isinstance(typ, Instance):
        return typ.type, packs
    return packs if isinstance(typ, TupleType) else typ


def _parts(typ: ProperType) -> Sequence[Type]:
    if isinstance(typ, TypedDictType):
        return [typ.items[key] for key in sorted(typ.items)]
    if isinstance(typ, Instance):
        return typ.args
    return typ.items if isinstance(typ, TupleType) else ()


def _merge(group: list[ProperType]) -> ProperType:
    first = group[0]
    columns = zip(*map(_parts, group), strict=True)
    parts = [UnionType.make_union(list(dict.fromkeys(column))) for column in columns]
    if isinstance(first, TypedDictType):
        by_key = dict(zip(sorted(first.items), parts, strict=True))
        return first.copy_modified(item_types=[by_key[key] for key in first.items])
    if isinstance(first, Instance):
        return first.copy_modified(args=parts)
    return first.copy_modified(items=parts) if isinstance(first, TupleType) else first
