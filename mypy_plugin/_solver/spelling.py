"""Writing a type in the words of a declared one, as far as the two mean the same.

mypy compares type arguments by their spelling. Given the result, it remains the judge of all else.
"""

from __future__ import annotations

from collections.abc import Sequence

from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.types import is_subtype, map_instance_to_supertype, nested_types
from mypy_plugin._types.decode import as_dim, as_shape, as_spec
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import fixed_items, has_spec, is_bounded_by, layer_base, members
from mypy_plugin._types.names import INT
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN, Dim, Pack, Unknown
from shapely_ad._shapes.dtypes import AnyDType, DType
from shapely_ad._shapes.matching import has_unknown_rank
from shapely_ad._shapes.proofs import equal, is_named


class Speller:
    def __init__(self, encode: Encoder, trusts_ints: bool = False) -> None:
        self._encode, self._trusts_ints = encode, trusts_ints
        self.trusts = False
        """Whether something unknown was taken to be as declared."""
        self.behaviours: list[tuple[ProperType, ProperType]] = []
        """Each value that is declared a `Callable` or a protocol, with that declaration."""
        self._open: list[tuple[ProperType, ProperType]] = []

    def respell(self, found: Type, wanted: Type) -> Type:
        given, declared = get_proper_type(found), get_proper_type(wanted)
        if given == declared or isinstance(declared, AnyType) or (given, declared) in self._open:
            return found
        self._open.append((given, declared))  # A type may have itself among its parts.
        try:
            return self._respell(given, declared)
        finally:
            self._open.pop()

    def _respell(self, given: ProperType, declared: ProperType) -> Type:
        if isinstance(given, AnyType):
            self.trusts = self.trusts or claims_a_shape(declared)
            return given
        if isinstance(given, UnionType):
            return UnionType([self.respell(member, declared) for member in members(given)])
        if isinstance(declared, UnionType):
            return self._one_of(given, members(declared))
        if is_size(given) and is_size(declared):
            return declared if self._is_same(as_dim(given), as_dim(declared)) else given
        if isinstance(given, TupleType):
            return self._tuple(given, declared)
        if isinstance(given, TypedDictType) and isinstance(declared, TypedDictType):
            items = [self.respell(t, declared.items.get(key, t)) for key, t in given.items.items()]
            return given.copy_modified(item_types=items)
        if (
            isinstance(given, Instance)
            and isinstance(declared, Instance)
            and declared.type in given.type.mro
        ):
            return self._instance(given, declared)
        if is_behaviour(declared):
            self.behaviours.append((given, declared))
        return given

    def _one_of(self, given: ProperType, options: list[ProperType]) -> Type:
        trials = []
        for option in options:
            trial = Speller(self._encode, self._trusts_ints)
            trial._open = self._open
            respelled = trial.respell(given, option)
            if is_subtype(respelled, option):
                trials.append((trial, respelled))
        if not trials:
            behaviours = list(filter(is_behaviour, options))
            self.behaviours += [(given, behaviours[0])] if len(behaviours) == 1 else []
            return given
        best, respelled = min(trials, key=lambda pair: pair[0].trusts)
        self.trusts = self.trusts or best.trusts
        self.behaviours += best.behaviours if len(trials) == 1 else []
        return respelled

    def _tuple(self, given: TupleType, declared: ProperType) -> Type:
        if isinstance(declared, TupleType):
            fallback = given.partial_fallback
            if fallback.type is declared.partial_fallback.type and fallback.type.is_named_tuple:
                fallback = declared.partial_fallback  # It cannot change, so its items say all.
            items = self._items(given.items, declared.items)
            return given.copy_modified(items=items, fallback=fallback)
        if isinstance(declared, Instance) and len(declared.args) == 1 and fixed_items(given):
            return given.copy_modified(items=[self.respell(t, *declared.args) for t in given.items])
        return given

    def _instance(self, given: Instance, declared: Instance) -> Type:
        if not declared.args:
            return given
        base = self._encode.canonical(map_instance_to_supertype(given, declared.type))
        assert isinstance(base, Instance)
        if not has_spec(base):
            return base.copy_modified(args=self._items(base.args, declared.args))
        dtype = self.respell(base.args[0], declared.args[0])
        if as_spec(base).dtype is AnyDType and as_spec(declared).dtype not in (AnyDType, DType):
            self.trusts = True
        return base.copy_modified(args=[dtype, *self._items(base.args[1:], declared.args[1:])])

    def _items(self, given: Sequence[Type], declared: Sequence[Type]) -> list[Type]:
        if not any(isinstance(item, UnpackType) for item in (*given, *declared)):
            paired = len(given) == len(declared)
            return list(map(self.respell, given, declared)) if paired else list(given)
        found, wanted = as_shape(given), as_shape(declared)
        if ANY_AXES in found:
            self.trusts = self.trusts or not (len(wanted) == 1 and has_unknown_rank(wanted))
            return list(declared if len(found) == 1 else given)
        if len(found) == len(wanted) == len(given) == len(declared):
            triples = zip(given, declared, map(self._is_same, found, wanted), strict=True)
            return [theirs if is_same else own for own, theirs, is_same in triples]
        return list(given)

    def _is_same(self, found: Dim, wanted: Dim) -> bool:
        if isinstance(found, Pack) or isinstance(wanted, Pack):
            return bool(equal(found, wanted))
        if ANY in (found, wanted) or (self._trusts_ints and found == UNKNOWN):
            self.trusts = self.trusts or not isinstance(wanted, Unknown)
            return True
        # An equal size does not give a running tensor its name.
        return bool(equal(found, wanted)) and (found == wanted or not is_named(wanted))


def is_size(typ: Type) -> bool:
    proper = get_proper_type(typ)
    if isinstance(proper, LiteralType):
        proper = proper.fallback
    if isinstance(proper, Instance):
        return proper.type.has_base(INT) and proper.type.fullname != "builtins.bool"
    return is_bounded_by(proper, INT)


def is_behaviour(typ: ProperType) -> bool:
    """A function or a user's protocol, which values of many classes may satisfy."""
    if isinstance(typ, Instance):
        return typ.type.is_protocol and typ.type.module_name not in ("typing", "_typeshed")
    return isinstance(typ, CallableType)


def claims_a_shape(typ: Type) -> bool:
    for part in nested_types(typ):
        if has_spec(part) and (len(part.args) != 2 or not has_unknown_rank(as_spec(part).shape)):
            return True
        if isinstance(part, Instance) and part.args and layer_base(part.type) is not None:
            return not isinstance(as_dim(part.args[0]), Unknown)
    return False
