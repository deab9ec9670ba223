"""The types of trees as the rules of control flow take them: their tensors, by dotted path."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from mypy.nodes import DictExpr, Expression, ListExpr, StarExpr, StrExpr, TupleExpr
from mypy.types import (
    AnyType,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    UninhabitedType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import any_type
from mypy_plugin._solver.records import Record
from mypy_plugin._solver.trees import EACH, MAX_NESTING, children_of, hides_tensors
from mypy_plugin._types.decode import as_spec, as_spec_of
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_sparse, is_tensor, members
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.values import ANY_TENSOR, Spec

Path = tuple[Hashable, ...]
_Children = dict[Hashable, Argument]


class Leaves:
    """A tree is an `Argument`, since a display shows the keys that its type has lost.

    Where none does, one path with a `*` in it stands for all the items of a container.
    """

    def __init__(self, site: Site, encode: Encoder, claim: str) -> None:
        self._site = site
        self._encode = encode
        self._claim = claim
        """What is listed wherever the types do not show the whole tree."""

    def of(self, tree: Argument, *, in_records: bool = True) -> dict[str, Spec]:
        return {_dotted(path): spec for path, spec in self._walk(tree, (), (), in_records)}

    def side_by_side(self, a: Argument, b: Argument) -> tuple[dict[str, Spec], dict[str, Spec]]:
        """Those of two trees, with a path in just one only if the other is known to lack it."""
        found: tuple[dict[str, Spec], dict[str, Spec]] = {}, {}
        for side, path, spec in self._paired(a, b, (), ()):
            found[side][_dotted(path)] = spec
        return found

    def _walk(
        self, tree: Argument, path: Path, within: tuple[Type, ...], in_records: bool = True
    ) -> Iterator[tuple[Path, Spec]]:
        typ = self._present(tree.type)
        is_left_out = not in_records and Record.of(self._site, self._encode, typ) is not None
        if is_tensor(typ):
            yield path, as_spec(typ)
        elif is_left_out or self._is_hidden(typ, within):
            unchecked(self._claim)
            yield path, ANY_TENSOR
        else:
            for key, child in (self._children(typ, tree.expression) or {}).items():
                yield from self._walk(child, (*path, key), (*within, typ), in_records)

    def _paired(
        self, a: Argument, b: Argument, path: Path, within: tuple[Type, ...]
    ) -> Iterator[tuple[int, Path, Spec]]:
        first, second = self._present(a.type), self._present(b.type)
        if isinstance(first, UninhabitedType) or isinstance(second, UninhabitedType):
            return
        if self._is_hidden(first, within) or self._is_hidden(second, within):
            if not (is_sparse(first) and first == second):
                unchecked(self._claim)
            return
        if (_is_none(first) and _is_optional(b.type)) or (
            _is_none(second) and _is_optional(a.type)
        ):
            return
        ours, theirs = self._children(first, a.expression), self._children(second, b.expression)
        if ours is None or theirs is None:
            for side, tree in enumerate((a, b)):
                yield from ((side, *leaf) for leaf in self._walk(tree, path, within))
            return
        is_open = EACH in ours or EACH in theirs
        keys = [key for key in ours | theirs if key is not EACH] or [*ours | theirs]
        for key in keys:
            pair = (
                side.get(key) or side.get(EACH) or Argument(NoneType()) for side in (ours, theirs)
            )
            left, right = pair
            for leaf in self._paired(left, right, (*path, key), (*within, first)):
                if is_open:
                    unchecked(self._claim)
                yield leaf

    def _present(self, typ: Type) -> ProperType:
        """A union without its None, and with its tensors joined."""
        if not isinstance(proper := get_proper_type(typ), UnionType):
            return proper
        options = [option for option in members(proper) if not _is_none(option)]
        if not any(self._may_hold_tensors(option) for option in options):
            return NoneType()
        if len(options) < len(members(proper)):
            unchecked(self._claim)
        if len(specs := [as_spec(option) for option in options if is_tensor(option)]) == len(
            options
        ):
            return self._encode.tensor(as_spec_of(specs))
        return options[0] if len(options) == 1 else any_type()

    def _may_hold_tensors(self, typ: ProperType) -> bool:
        return is_tensor(typ) or self._is_hidden(typ, ()) or bool(self._children(typ, None))

    def _is_hidden(self, typ: ProperType, within: tuple[Type, ...]) -> bool:
        if isinstance(typ, Instance):
            nesting = sum(isinstance(t, Instance) and t.type is typ.type for t in within)
            record = Record.of(self._site, self._encode, typ)
            if record is not None and (typ.type.is_abstract or nesting >= MAX_NESTING):
                return True
            if is_sparse(typ) or typ.type.fullname == "builtins.object":
                return True
        if isinstance(typ, TupleType) and any(isinstance(t, UnpackType) for t in typ.items):
            return True
        return isinstance(typ, AnyType) or typ in within or hides_tensors(typ)

    def _children(self, typ: ProperType, node: Expression | None) -> _Children | None:
        if (written := displayed(node)) is not None:
            return {key: Argument(self._site.type_of(x), x) for key, x in written.items()}
        found = children_of(self._site, self._encode, typ)
        return None if found is None else {key: Argument(t) for key, t in found.items()}


def displayed(node: Expression | None) -> dict[Hashable, Expression] | None:
    """The items of a display by their keys, if it shows them all."""
    if isinstance(node, ListExpr | TupleExpr):
        is_whole = not any(isinstance(item, StarExpr) for item in node.items)
        return dict(enumerate(node.items)) if is_whole else None
    if isinstance(node, DictExpr):
        keyed: dict[Hashable, Expression] = {
            key.value: value for key, value in node.items if isinstance(key, StrExpr)
        }
        return keyed if len(keyed) == len(node.items) else None
    return None


def with_keys(site: Site, encode: Encoder, tree: Argument, declared: Type | None = None) -> Type:
    """The type of a tree, in which a dict display keeps its keys where a `dict` would not do.

    That is if its values are unlike, or if it is `declared` a `TypedDict`.
    """
    typ, wanted = get_proper_type(tree.type), get_proper_type(declared)
    if (written := displayed(tree.expression)) is None:
        return tree.type
    parts = {} if wanted is None else children_of(site, encode, wanted) or {}
    items = {
        key: with_keys(site, encode, Argument(site.type_of(x), x), parts.get(key, parts.get(EACH)))
        for key, x in written.items()
    }
    if isinstance(typ, TupleType):
        return typ.copy_modified(items=list(items.values()))
    is_unlike = wanted is None and len(set(items.values())) > 1
    if isinstance(tree.expression, DictExpr) and (is_unlike or isinstance(wanted, TypedDictType)):
        fields = {str(key): item for key, item in items.items()}
        return TypedDictType(fields, set(fields), set(), encode.instance("typing._TypedDict"))
    return tree.type


def _is_none(typ: Type) -> bool:
    return isinstance(typ, NoneType)


def _is_optional(typ: Type) -> bool:
    return any(map(_is_none, members(typ)))


def _dotted(path: Path) -> str:
    return ".".join("*" if key is EACH else str(key) for key in path)
