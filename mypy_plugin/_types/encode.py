"""Writing what shape rules give as mypy's types, each polynomial in one way only."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from mypy.nodes import SymbolTableNode, TypeAlias, TypeInfo
from mypy.types import (
    AnyType,
    Instance,
    LiteralType,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypeVarTupleType,
    TypeVarType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.types import any_type, has_instance, nested_types, replace_instances
from mypy_plugin._types.decode import as_dim
from mypy_plugin._types.kinds import has_spec, is_form, is_loose, mark_loose, members
from mypy_plugin._types.names import (
    ARITHMETIC,
    COORDINATE,
    CSR,
    DTYPES,
    FORM_CLASSES,
    FORMS,
    INDEX,
    INT,
    TENSOR,
    UNBIASED,
)
from shapely_ad._shapes.arguments import is_dim, is_sequence
from shapely_ad._shapes.dims import (
    ANY_AXES,
    UNKNOWN_AXES,
    Atom,
    Dim,
    Pack,
    Poly,
    Shape,
    Symbol,
    Term,
)
from shapely_ad._shapes.dtypes import AnyDType, DTypeVar, Element, IndexInto
from shapely_ad._shapes.inferred import Coordinate
from shapely_ad._shapes.values import (
    ANY_TENSOR,
    UNKNOWN_BOOL,
    UNKNOWN_STR,
    Foreign,
    Layer,
    Many,
    Sparse,
    Spec,
    Unbiased,
)

Lookup = Callable[[str], SymbolTableNode | None]


class Encoder:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._classes: dict[str, TypeInfo] = {}
        self._formulas: dict[int, tuple[Poly, Type]] = {}

    def forget(self) -> None:
        """Look classes up anew, as the daemon may replace them between runs."""
        self._classes.clear()
        self._formulas.clear()

    def instance(self, fullname: str, *arguments: Type) -> Instance:
        info = self._classes.get(fullname)
        if info is None:
            node = getattr(self._lookup(fullname), "node", None)
            assert isinstance(node, TypeInfo), f"{fullname} is not loaded"
            info = self._classes[fullname] = node
        return Instance(info, arguments)

    def named(self, fullname: str) -> Type:
        """A class or an alias with no parameters. NumPy's versions differ in which is which."""
        symbol = self._lookup(fullname)
        if symbol is not None and isinstance(symbol.node, TypeAlias):
            return symbol.node.target
        return self.instance(fullname)

    def behind_alias(self, typ: Type) -> Type:
        symbol = self._lookup(f"{ARITHMETIC}.Same")
        assert symbol is not None and isinstance(symbol.node, TypeAlias), "Same is not loaded"
        return TypeAliasType(symbol.node, [typ])

    def literal(self, value: int | str) -> LiteralType:
        return LiteralType(value, self.instance(f"builtins.{type(value).__name__}"))

    def tuple(self, items: Sequence[Type]) -> ProperType:
        match items:
            case [UnpackType(type=Instance() as homogeneous)]:
                return homogeneous
        return TupleType(list(items), self.instance("builtins.tuple", any_type()))

    def dim(self, dim: Dim) -> Type:
        if isinstance(dim, int):
            return self.literal(dim)
        if not isinstance(dim, Poly):
            plain = self.instance(INT)
            return mark_loose(plain) if dim.trusted else plain
        if isinstance(atom := dim.atom, Symbol):
            origin = atom.origin
            return origin if isinstance(origin, TypeVarType) else self._atom(atom)
        # Equal symbols may stand for different copies of a variable, so only the same will do.
        known = self._formulas.get(id(dim))
        if known is None:
            known = self._formulas[id(dim)] = dim, self._formula(dim)
        return known[1]

    def _formula(self, dim: Poly) -> Type:
        added = [self._term(term) for term in dim.terms if term[1] > 0] or [self.literal(0)]
        taken = [self._term(term) for term in dim.terms if term[1] < 0]
        return self._chain("Sub", [self._chain("Add", added), *taken])

    def shape(self, shape: Shape) -> list[Type]:
        packs = [dim for dim in shape if isinstance(dim, Pack)]
        # mypy takes a partly known shape for no particular one, and allows a type one pack only.
        if ANY_AXES in packs:
            shape = (ANY_AXES,)
        elif len(packs) > 1:
            shape = (UNKNOWN_AXES,)
        return [self._pack(dim) if isinstance(dim, Pack) else self.dim(dim) for dim in shape]

    def element(self, element: Element) -> Type:
        if isinstance(element, IndexInto):
            index = self.instance(INDEX, self.dim(element.size))
            if isinstance(element, Coordinate):
                return index.copy_with_extra_attr(COORDINATE, self.instance(INT))
            return index
        if isinstance(element, DTypeVar):
            return _origin(element.symbol)
        return any_type() if element is AnyDType else self.instance(f"{DTYPES}.{element.__name__}")

    def tensor(self, spec: Spec) -> Instance:
        return self.instance(TENSOR, self.element(spec.dtype), *self.shape(spec.shape))

    def opened(self, typ: Instance) -> Instance:
        """A tensor or a CSR matrix of which nothing is known."""
        if typ.type.fullname == TENSOR:
            return self.tensor(ANY_TENSOR)
        return typ.copy_modified(args=[any_type()] * len(typ.args))

    def value(self, value: object, declared: Type | None = None) -> Type:
        """A rule's result. What the op declares says of which class a `Layer` is."""
        template = get_proper_type(declared)
        if isinstance(value, Spec):
            return self.tensor(value)
        if isinstance(value, Sparse):
            return self.instance(CSR, *self.tensor(value.spec).args)
        if isinstance(value, Layer) and isinstance(template, Instance):
            layer = Instance(template.type, [self.value(item) for item in value.arguments])
            if isinstance(value, Unbiased):
                return layer.copy_with_extra_attr(UNBIASED, self.instance(INT))
            return layer
        if isinstance(value, type | DTypeVar):
            return self.element(value)
        if isinstance(value, Many):
            return UnpackType(self.instance("builtins.tuple", self.value(value.item)))
        if is_sequence(value):
            parts = template.items if isinstance(template, TupleType) else [None] * len(value)
            return self.tuple([self.value(*pair) for pair in zip(value, parts, strict=True)])
        if is_dim(value):
            return self.dim(value)
        if isinstance(value, str):
            return self.literal(value)
        if isinstance(value, float):
            return self.instance("builtins.float")
        if isinstance(value, Foreign) and value in (UNKNOWN_BOOL, UNKNOWN_STR):
            return self.instance(f"builtins.{value.kind}")
        return self.instance("builtins.object")

    def as_open_as(self, result: Type, operands: Iterable[Type]) -> Type:
        """Where an operand's own type has `Any` for an axis, so has the result, and not `int`."""
        dims = (dim for typ in operands for t in members(typ) if has_spec(t) for dim in t.args[1:])
        if not any(isinstance(part, AnyType) for dim in dims for part in nested_types(dim)):
            return result
        return replace_instances(result, lambda typ: any_type() if is_loose(typ) else None)

    def canonical(self, typ: Type) -> Type:
        """`typ` with its arithmetic worked out, which mypy's substitutions leave undone."""
        if not has_instance(typ, FORM_CLASSES):
            return typ
        return replace_instances(typ, lambda t: self.dim(as_dim(t)) if is_form(t) else None)

    def _pack(self, pack: Pack) -> UnpackType:
        if pack.symbol is not None:
            return UnpackType(_origin(pack.symbol))
        item = any_type() if pack.trusted else self.instance(INT)
        return UnpackType(self.instance("builtins.tuple", item))

    def _chain(self, operator: str, operands: list[Type]) -> Type:
        return reduce(lambda a, b: self.instance(f"{FORMS}.{operator}", a, b), operands)

    def _term(self, term: Term) -> Type:
        monomial, factor = term
        scale: list[Type] = [self.literal(abs(factor))] if abs(factor) != 1 or not monomial else []
        return self._chain("Mul", scale + [self._atom(atom) for atom in monomial])

    def _atom(self, atom: Atom) -> Type:
        if not isinstance(atom, Symbol):
            parts = [self.dim(atom.numerator), self.dim(atom.denominator)]
            return self._chain("ExactDiv" if atom.exact else "Div", parts)
        origin = _origin(atom)
        if isinstance(origin, TypeVarTupleType):
            return self.instance(f"{FORMS}.Count", UnpackType(origin))
        return origin


def _origin(symbol: Symbol) -> Type:
    assert isinstance(symbol.origin, Type)
    return symbol.origin
