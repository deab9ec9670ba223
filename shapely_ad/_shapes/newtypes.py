"""Dims that are declared as `NewType("Rows", int)`. Only the checker sees them."""

from __future__ import annotations

from shapely_ad._shapes.dims import Dim, Poly, Symbol, atoms


class NewTypeSymbol(Symbol):
    """Unlike an axis name it is a plain int when it runs, so a literal may well be that size."""

    __slots__ = ()


def has_newtype(dim: Dim) -> bool:
    return any(isinstance(atom, NewTypeSymbol) for atom in atoms(dim))


def may_be_equal(a: Dim, b: Dim) -> bool:
    """Whether one dim has numbers where the other has NewTypes, as `B*64` and `B*Width` do."""
    if has_newtype(a) == has_newtype(b):
        return False
    first, second = ({atom for atom in atoms(dim) if type(atom) is Symbol} for dim in (a, b))
    numeric = b if has_newtype(a) else a
    has_number = not isinstance(numeric, Poly) or any(
        factor != 1 or not monomial for monomial, factor in numeric.terms
    )
    return first == second and has_number
