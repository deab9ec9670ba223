"""What a program has tested of its sizes, by `assert` or `if`, on the way to an op.

Only the plugin has facts. They help the proofs, and never change how a result is spelled.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shapely_ad._shapes.dims import (
    Dim,
    Pack,
    Poly,
    Quotient,
    Symbol,
    Unknown,
    atoms,
    by_power,
    substitute,
    symbol,
)


class Facts:
    def __init__(self) -> None:
        self._values: dict[Symbol, Dim] = {}
        self._packs: list[set[Pack]] = []
        self._zeros: list[Dim] = []
        self._slacks: list[Dim] = []
        self._equalities: list[tuple[Dim, Dim]] = []
        self.least_int: int | None = None
        """What none of the plain `int`s that are given to the op is less than."""
        self.window_ends: dict[object, list[Dim]] = {}
        """For each window that starts at 0 or later, sizes within which it ends."""
        self.alternatives: list[Facts] = []
        """Other readings, since `D` cannot be written as both `H * x` and `2 * y` at once."""

    def __bool__(self) -> bool:
        known = self._values or self._packs or self._zeros or self._slacks or self.window_ends
        return bool(known) or self.least_int is not None

    def equate(self, a: Dim, b: Dim) -> None:
        if isinstance(a, Pack) and isinstance(b, Pack) and a.symbol and b.symbol:
            self._packs.append({a, b}.union(*(known for known in self._packs if known & {a, b})))
        for atom in atoms(a - b):  # As in n // 2 * 2 == n.
            if isinstance(atom, Quotient) and {a, b} == {
                atom.numerator,
                atom.denominator * symbol(atom),
            }:
                self.leave_remainder(atom.numerator, atom.denominator, 0)
                return
        self._equalities.append((a, b))
        difference = self.apply(a) - self.apply(b)
        if isinstance(difference, Poly) and not self._eliminate(difference):
            self._zeros.append(difference)

    def leave_remainder(self, dim: Dim, divisor: Dim, remainder: int) -> None:
        if isinstance(dim, Unknown) or isinstance(divisor, Unknown):
            return
        times = Symbol("times", f"fact {len(self._values)} {len(self._zeros)}")
        difference = self.apply(dim) - self.apply(divisor) * symbol(times) - remainder
        if not isinstance(difference, Poly) or not self._eliminate(difference, keep=times):
            if len(self._values) > len(self._equalities):
                self.alternatives.append(alone := Facts())
                for pair in self._equalities:
                    alone.equate(*pair)
                alone.leave_remainder(dim, divisor, remainder)
            self._zeros.append(dim - dim // divisor * divisor - remainder)

    def order(self, low: Dim, high: Dim) -> None:
        if isinstance(slack := high - low, Poly):
            self._slacks.append(slack)

    def apply(self, dim: Dim) -> Dim:
        """`dim` in the fewest symbols. These may be made up, and so must not be shown."""
        return substitute(dim, self._values)

    def from_least(self, dim: Dim) -> Dim:
        """`dim`, with `N` counted from 16 if `N >= 16`, so that its quotients can be bounded."""
        starts: dict[Symbol, int] = {}
        for slack in self.slacks:
            match slack:
                case Poly(terms=(((Symbol() as size,), 1), ((), offset))):
                    starts[size] = max(starts.get(size, 0), -offset)
        return substitute(self.apply(dim), {s: symbol(s) + start for s, start in starts.items()})

    def same_axes(self, a: Dim, b: Dim) -> bool:
        return any(a in known and b in known for known in self._packs)

    @property
    def zeros(self) -> list[Dim]:
        """The differences that are 0, but fix no one symbol."""
        return list(map(self.apply, self._zeros))

    @property
    def slacks(self) -> list[Dim]:
        """The differences that are not negative."""
        return list(map(self.apply, self._slacks))

    def _eliminate(self, zero: Poly, keep: Symbol | None = None) -> bool:
        """Solve `zero = 0` for a symbol, if possible one whose value has no minus in it."""
        quotients = [atom for atom in atoms(zero) if isinstance(atom, Quotient)]
        inside = {a for q in quotients for d in (q.numerator, q.denominator) for a in atoms(d)}
        solutions: list[tuple[Symbol, Dim]] = []
        for atom in dict.fromkeys(atoms(zero)):
            if isinstance(atom, Symbol) and atom != keep and atom not in inside:
                powers = by_power(zero, atom)
                if max(powers) == 1 and powers[1] in (1, -1):
                    solutions.append((atom, -powers.get(0, 0) * powers[1]))
        if not solutions:
            return False
        unknown, value = min(solutions, key=lambda solution: _minuses(solution[1]))
        self._values = {s: substitute(v, {unknown: value}) for s, v in self._values.items()}
        self._values[unknown] = value
        if _minuses(value):  # It is a size all the same.
            self._slacks.append(value)
        return True


def _minuses(dim: Dim) -> int:
    return sum(factor < 0 for _, factor in dim.terms) if isinstance(dim, Poly) else 0


_assumed: ContextVar[Facts | None] = ContextVar("shapely_ad_facts", default=None)
assumed = _assumed.get


@contextmanager
def assuming(facts: Facts | None) -> Iterator[None]:
    token = _assumed.set(facts or None)
    try:
        yield
    finally:
        _assumed.reset(token)
