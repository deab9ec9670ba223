"""Sizes as canonical polynomials, with floor divisions as atoms.

Equal polynomials are equal objects, and a polynomial without symbols is a plain `int`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import attrgetter
from typing import TypeAlias

# A larger expression becomes UNKNOWN, which keeps every operation quick.
MAX_ATOMS = 256


# Symbol and Poly are never changed either, but freezing would triple the cost of making one.
@dataclass(unsafe_hash=True, slots=True)
class Symbol:
    """A type variable or, if `named`, an axis name."""

    name: str
    scope: str = ""
    named: bool = False
    origin: object = field(default=None, compare=False, repr=False)

    @property
    def order(self) -> str:
        return f"{self.name} {self.scope}"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Quotient:
    """A floor division. It is `exact` once an op has shown that it leaves no remainder."""

    numerator: Known
    denominator: Known
    exact: bool = False

    @cached_property
    def order(self) -> str:
        # Exactness comes last, so that it does not change how a product is spelled.
        return f"~({_order(self.numerator)})/({_order(self.denominator)}){self.exact:d}"

    def __str__(self) -> str:
        return f"{_grouped(self.numerator)}//{_grouped(self.denominator)}"


Atom: TypeAlias = Symbol | Quotient
Monomial: TypeAlias = tuple[Atom, ...]
Term: TypeAlias = tuple[Monomial, int]


class _Operators:
    __slots__ = ()

    def __add__(self, other: Dim) -> Dim:
        return _binary(_add, self, other)

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __mul__(self, other: Dim) -> Dim:
        return _binary(_multiply, self, other)

    def __neg__(self) -> Dim:
        return self * -1

    def __floordiv__(self, other: Dim) -> Dim:
        return _binary(_floor_divide, self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _binary(_floor_divide, other, self)

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(unsafe_hash=True, slots=True)
class Poly(_Operators):
    """A sum of terms, highest degree first. Build one from `symbol` with the operators."""

    terms: tuple[Term, ...]

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is nothing more."""
        monomial, factor = self.terms[0]
        return monomial[0] if factor == len(monomial) == len(self.terms) == 1 else None

    def __str__(self) -> str:
        ordered = sorted(self.terms, key=lambda term: term[1] < 0)
        return "".join(map(_signed, ordered)).removeprefix("+")


@dataclass(frozen=True)
class Unknown(_Operators):
    """A size known only at run time: `int`, or `Any` if `trusted`."""

    trusted: bool = False

    def __str__(self) -> str:
        return "Any" if self.trusted else "int"


@dataclass(frozen=True)
class Pack(Unknown):
    """Any number of axes: a `TypeVarTuple` if it has a symbol, else axes that nobody knows."""

    symbol: Symbol | None = None

    def __str__(self) -> str:
        return f"*{self.symbol}" if self.symbol else "..."


Known: TypeAlias = int | Poly
Dim: TypeAlias = int | Poly | Unknown
Shape: TypeAlias = tuple[Dim, ...]

_KNOWN = Poly, int
_by_order = attrgetter("order")

UNKNOWN = Unknown()
ANY = Unknown(trusted=True)
UNKNOWN_AXES = Pack()
ANY_AXES = Pack(trusted=True)


def symbol(atom: Atom) -> Poly:
    return Poly((((atom,), 1),))


def terms(dim: Known) -> tuple[Term, ...]:
    if isinstance(dim, Poly):
        return dim.terms
    return (((), int(dim)),) if dim else ()


def atoms(dim: Dim) -> Iterator[Atom]:
    """Every atom in `dim`, those inside quotients too."""
    if isinstance(dim, Poly):
        for monomial, _ in dim.terms:
            for atom in monomial:
                yield atom
                if isinstance(atom, Quotient):
                    yield from atoms(atom.numerator)
                    yield from atoms(atom.denominator)


def total(dims: Iterable[Dim]) -> Dim:
    start: Dim = 0
    return reduce(lambda a, b: a + b, dims, start)


def product(dims: Iterable[Dim]) -> Dim:
    start: Dim = 1
    return reduce(lambda a, b: a * b, dims, start)


def element_count(shape: Shape) -> Dim:
    """The product of `shape`, in which a pack's symbol stands for the product of its axes."""
    return product(symbol(d.symbol) if isinstance(d, Pack) and d.symbol else d for d in shape)


def divide(numerator: Dim, denominator: Dim, *, exact: bool) -> Dim:
    """Floor division. With `exact`, the caller vouches that there is no remainder."""
    if isinstance(numerator, int) and isinstance(denominator, int):
        return numerator // denominator if denominator else UNKNOWN
    return _binary(lambda a, b: _floor_divide(a, b, exact), numerator, denominator)


def rewrite(dim: Dim, replace: Callable[[Atom], Dim]) -> Dim:
    """`dim` with each of its outermost atoms replaced."""
    if not isinstance(dim, Poly):
        return dim
    return total(factor * product(map(replace, monomial)) for monomial, factor in dim.terms)


def substitute(dim: Dim, values: dict[Symbol, Dim]) -> Dim:
    if isinstance(dim, Poly) and isinstance(lone := dim.atom, Symbol):  # Most dims are just one.
        return values.get(lone, dim)

    def replace(atom: Atom) -> Dim:
        if isinstance(atom, Symbol):
            return values.get(atom, symbol(atom))
        top, bottom = rewrite(atom.numerator, replace), rewrite(atom.denominator, replace)
        return divide(top, bottom, exact=atom.exact)

    return rewrite(dim, replace)


def by_power(dim: Known, atom: Atom) -> dict[int, Dim]:
    """`dim` as a polynomial in one atom: the coefficient of each power."""
    groups: dict[int, list[Term]] = {}
    for monomial, factor in terms(dim):
        rest = tuple(other for other in monomial if other != atom)
        groups.setdefault(len(monomial) - len(rest), []).append((rest, factor))
    return {power: _collect(group) for power, group in groups.items()}


def divide_evenly(numerator: Dim, denominator: Dim) -> Dim | None:
    """The quotient, if long division of the polynomials leaves nothing."""
    if isinstance(numerator, Unknown) or isinstance(denominator, Unknown) or denominator == 0:
        return None
    leading = terms(denominator)[0]
    quotient: list[Term] = []
    rest = terms(numerator)
    while rest:
        step = _divide_term(rest[0], leading)
        if step is None or len(quotient) > MAX_ATOMS:
            return None
        quotient.append(step)
        taken = ((step[0] + monomial, -step[1] * factor) for monomial, factor in terms(denominator))
        rest = _merge([*rest, *taken])
    return _collect(quotient)


def _binary(operation: Callable[[Known, Known], Dim], a: object, b: object) -> Dim:
    if isinstance(a, _KNOWN) and isinstance(b, _KNOWN):
        return operation(a, b)
    return ANY if any(isinstance(d, Unknown) and d.trusted for d in (a, b)) else UNKNOWN


def _add(a: Known, b: Known) -> Dim:
    if isinstance(a, Poly) and b == 0:  # Every sum starts so, and `a` is canonical already.
        return a
    return _collect([*terms(a), *terms(b)])


def _multiply(a: Known, b: Known) -> Dim:
    if isinstance(a, Poly) and b == 1:
        return a
    left, right = terms(a), terms(b)
    if len(left) == len(right) == 1:  # Most products are of a few symbols and a number.
        monomial = left[0][0] + right[0][0]
        if 0 < len(monomial) <= MAX_ATOMS and Quotient not in map(type, monomial):
            return Poly(((tuple(sorted(monomial, key=_by_order)), left[0][1] * right[0][1]),))
    return _collect([(m + n, p * q) for m, p in left for n, q in right])


def _merge(parts: Iterable[Term]) -> tuple[Term, ...]:
    sums: dict[Monomial, int] = {}
    for monomial, factor in parts:
        ordered = tuple(sorted(monomial, key=_by_order))
        sums[ordered] = sums.get(ordered, 0) + factor
    kept = [term for term in sums.items() if term[1]]
    if len(kept) < 2:
        return tuple(kept)
    return tuple(sorted(kept, key=lambda t: (-len(t[0]), [atom.order for atom in t[0]])))


def _collect(parts: Iterable[Term]) -> Dim:
    """The canonical form of a sum of terms."""
    merged = _merge(parts)
    if not any(monomial for monomial, _ in merged):
        return sum(factor for _, factor in merged)
    poly = Poly(merged)
    found = list(atoms(poly))
    if len(found) > MAX_ATOMS:
        return UNKNOWN
    if any(isinstance(atom, Quotient) for atom in found):
        for simplify in (_cancel_exact_quotient, _join_residues):
            if (simpler := simplify(merged)) is not None:
                return simpler
    return poly


def _cancel_exact_quotient(parts: tuple[Term, ...]) -> Dim | None:
    """Rewrite one `H * (D // H)` to `D`, where the quotient is exact."""
    for term in parts:
        monomial, factor = term
        for position, atom in enumerate(monomial):
            if not (isinstance(atom, Quotient) and atom.exact):
                continue
            rest = (monomial[:position] + monomial[position + 1 :], factor)
            shared = _common_factor([rest, *terms(atom.denominator)])
            if sum(isinstance(other, Quotient) for other in monomial) > 1:
                # In 16 * (H//2) * (W//2), from a pool, the 16 counts channels: leave it.
                shared = (shared[0], 1)
            if shared != ((), 1):
                smaller = divide(atom.numerator, _without(atom.denominator, shared), exact=True)
                others = _collect(other for other in parts if other is not term)
                return others + _without(Poly((rest,)), shared) * smaller
    return None


def _join_residues(parts: tuple[Term, ...]) -> Dim | None:
    """Rewrite one `N//2 + (N+1)//2` to `N`, so that chunks add up to the whole."""
    groups: dict[tuple[Monomial, int, tuple[Term, ...], int], dict[int, Term]] = {}
    for term in parts:
        monomial, factor = term
        match monomial:
            case (*rest, Quotient(Poly(top), int(pieces))):
                variable = tuple(part for part in top if part[0])
                group = groups.setdefault((tuple(rest), factor, variable, pieces), {})
                group[dict(top).get((), 0)] = term
                if len(group) == pieces:
                    others = _collect(other for other in parts if other not in group.values())
                    return others + _collect([(tuple(rest), factor)]) * _collect(variable)
    return None


def _floor_divide(numerator: Known, denominator: Known, exact: bool = False) -> Dim:
    if denominator == 0:
        return UNKNOWN
    if (quotient := divide_evenly(numerator, denominator)) is not None:
        return quotient
    [(monomial, factor), *more] = terms(denominator)
    if more:
        return symbol(Quotient(numerator, denominator, exact))
    if factor < 0:
        return divide(-numerator, -denominator, exact=exact)
    for atom in monomial:
        if isinstance(atom, Quotient) and atom.exact:
            bottom = by_power(denominator, atom)
            if 1 in bottom:
                return divide(numerator * atom.denominator, bottom[1] * atom.numerator, exact=exact)
    whole, rest = [], []
    for term in terms(numerator):
        reduced = _divide_term(term, (monomial, 1))
        times = 0 if reduced is None else reduced[1] // factor
        whole.append((reduced[0] if reduced else (), times))
        rest.append((term[0], term[1] - times * factor))
    remainder = _collect(rest)
    if isinstance(remainder, Unknown):
        return remainder
    return _collect(whole) + _proper_quotient(remainder, denominator, exact)


def _proper_quotient(numerator: Known, denominator: Known, exact: bool) -> Dim:
    """Divide by a single term, of which `numerator` holds no whole multiple."""
    if isinstance(numerator, int) and isinstance(denominator, int):
        return numerator // denominator
    shared = _common_factor([*terms(numerator), *terms(denominator)])
    if shared != ((), 1):
        return divide(_without(numerator, shared), _without(denominator, shared), exact=exact)
    if isinstance(denominator, int):
        variable = [term for term in terms(numerator) if term[0]]
        step = math.gcd(denominator, *(factor for _, factor in variable))
        if step > 1:  # (2*N + 1) // 4 is N // 2
            scaled = _collect((monomial, factor // step) for monomial, factor in terms(numerator))
            return scaled // (denominator // step)
    for term in terms(numerator) if _has_no_minus(denominator) else ():
        match term:
            case ([Quotient(top, bottom, inner_exact)], 1):  # (N // 2) // 3 is N // 6
                rest = _collect(other for other in terms(numerator) if other is not term)
                flat = top + bottom * rest
                return divide(flat, bottom * denominator, exact=exact and inner_exact)
    return symbol(Quotient(numerator, denominator, exact))


def _has_no_minus(dim: Known) -> bool:
    inner = (d for a in atoms(dim) if isinstance(a, Quotient) for d in (a.numerator, a.denominator))
    return all(factor > 0 for part in (dim, *inner) for _, factor in terms(part))


def _divide_term(term: Term, divisor: Term) -> Term | None:
    if term[1] % divisor[1]:
        return None
    left = list(term[0])
    for atom in divisor[0]:
        if atom not in left:
            return None
        left.remove(atom)
    return tuple(left), term[1] // divisor[1]


def _common_factor(parts: list[Term]) -> Term:
    shared = reduce(Counter.__and__, (Counter(monomial) for monomial, _ in parts))
    return tuple(shared.elements()), math.gcd(*(factor for _, factor in parts))


def _without(dim: Known, shared: Term) -> Dim:
    return _collect(filter(None, (_divide_term(term, shared) for term in terms(dim))))


def _order(dim: Known) -> str:
    return "+".join("*".join([*(a.order for a in m), str(factor)]) for m, factor in terms(dim))


def _grouped(dim: Known) -> str:
    bare = isinstance(dim, int) or isinstance(dim.atom, Symbol)
    return str(dim) if bare else f"({dim})"


def _signed(term: Term) -> str:
    monomial, factor = term
    alone = len(monomial) == 1 and abs(factor) == 1
    parts = [str(a) if alone or isinstance(a, Symbol) else f"({a})" for a in monomial]
    if abs(factor) != 1 or not parts:
        parts.insert(0, str(abs(factor)))
    return ("-" if factor < 0 else "+") + "*".join(parts)
