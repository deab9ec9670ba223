"""Solving for the dims of one call: `2 * N = 8` gives `N = 4`.

The plugin solves with symbols, and `sa.checked` with running sizes. To the latter an axis name is
an unknown too, whose origin is its class.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import (
    ANY,
    UNKNOWN,
    Dim,
    Poly,
    Quotient,
    Symbol,
    Unknown,
    atoms,
    by_power,
    divide,
    substitute,
)
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import holds, unchecked
from shapely_ad._shapes.newtypes import has_newtype
from shapely_ad._shapes.proofs import at_most, divides, equal
from shapely_ad._shapes.wording import show, show_apart


@dataclass(frozen=True)
class Equation:
    """What a signature declares for one dim, what the call gives, and where."""

    declared: Dim
    actual: Dim
    argument: str
    place: str = ""
    failure: type[Exception] = ShapeError


# How many unknowns an equation has, and whether it is more than one atom.
_Difficulty = tuple[int, bool]
_EASIEST: _Difficulty = 1, False
_Step = tuple[_Difficulty, Equation, Symbol, Dim, Dim]


class Equations:
    def __init__(self, unknowns: set[Symbol]) -> None:
        self.unknowns = unknowns
        self.values: dict[Symbol, Dim] = {}
        self._equations: list[Equation] = []
        self._sources: dict[Symbol, Equation] = {}

    def fork(self) -> Equations:
        forked = Equations(set(self.unknowns))
        forked.values, forked._sources = dict(self.values), dict(self._sources)
        forked._equations = list(self._equations)
        return forked

    def add(self, equation: Equation) -> None:
        if not isinstance(equation.declared, Unknown):
            self._equations.append(equation)

    def free_in(self, dim: Dim) -> list[Symbol]:
        """The unknowns in `dim` that have no value yet."""
        return self._unknowns_in(substitute(dim, self.values))

    def _unknowns_in(self, dim: Dim) -> list[Symbol]:
        return list(dict.fromkeys(a for a in atoms(dim) if a in self.unknowns))

    def solve(self) -> None:
        """Give a value to each unknown that the equations fix, simplest equation first."""
        while step := self._easiest_step():
            _, equation, unknown, factor, rest = step
            value = self._solution(equation, unknown, factor, rest)
            if isinstance(unknown.origin, type) and isinstance(value, int):
                value = unknown.origin(value)
            self.values = {s: substitute(v, {unknown: value}) for s, v in self.values.items()}
            self.values[unknown], self._sources[unknown] = value, equation

    def resolve(self, dim: Dim) -> Dim:
        """`dim` in the caller's terms. What the call leaves open is `int`, or `Any` from `Any`."""
        known = substitute(dim, self.values)
        if not (free := self._unknowns_in(known)):
            return known
        trusted = (self.free_in(e.declared) for e in self._equations if e.actual == ANY)
        return ANY if any(set(free).intersection(found) for found in trusted) else UNKNOWN

    def verify(self) -> None:
        """Raise for the first equation that does not hold."""
        for equation in self._equations:
            expected, actual = self.resolve(equation.declared), equation.actual
            if isinstance(expected, Unknown):
                if self._is_a_constraint(equation):
                    unchecked(f"{_found(equation)}, which must fit {equation.declared}")
            elif actual == UNKNOWN and not has_newtype(expected):
                raise equation.failure(
                    f"{self._mismatch(equation, expected)}. A size that is known only at run "
                    "time must be claimed first, with realize"
                )
            elif _are_two_names(expected, actual) or not holds(
                equal(expected, actual), partial("{} must equal {}".format, actual, expected)
            ):
                raise equation.failure(f"{self._mismatch(equation, expected)}. {_fix(equation)}")
            elif isinstance(actual, Axis) and not isinstance(expected, Axis):
                self._adopt_name(equation)

    def _adopt_name(self, equation: Equation) -> None:
        """A running size takes the first name that it meets, so that a second one clashes."""
        if isinstance(equation.declared, Poly) and isinstance(s := equation.declared.atom, Symbol):
            self.values[s], self._sources[s] = equation.actual, equation

    def _easiest_step(self) -> _Step | None:
        best = None
        for step in self._steps():
            if step[0] == _EASIEST:
                return step
            if best is None or step[0] < best[0]:
                best = step
        return best

    def _steps(self) -> Iterator[_Step]:
        """Each way to write an equation as `factor * unknown = rest`."""
        for equation in self._equations:
            declared = substitute(equation.declared, self.values)
            if isinstance(equation.actual, Unknown) or not isinstance(declared, Poly):
                continue
            if isinstance(lone := declared.atom, Symbol):
                if lone in self.unknowns:
                    yield _EASIEST, equation, lone, 1, equation.actual
                continue
            free = self._unknowns_in(declared)
            quotients = [atom for atom in atoms(declared) if isinstance(atom, Quotient)]
            inside = {a for q in quotients for d in (q.numerator, q.denominator) for a in atoms(d)}
            for unknown in free:
                powers = by_power(declared, unknown)
                if max(powers) == 1 and unknown not in inside and powers[1] != 0:
                    difficulty = len(free), declared.atom is None
                    rest = equation.actual - powers.get(0, 0)
                    yield difficulty, equation, unknown, powers[1], rest

    def _solution(self, equation: Equation, unknown: Symbol, factor: Dim, rest: Dim) -> Dim:
        if factor == 1 and rest == equation.actual:
            return rest
        value = divide(rest, factor, exact=True)
        claim = f"{equation.actual} must be {equation.declared} for some {unknown}"
        if self.free_in(value):
            unchecked(claim)
        elif not (
            holds(divides(factor, rest), lambda: claim) and holds(at_most(0, value), lambda: claim)
        ):
            raise equation.failure(
                f"{_found(equation)}, which cannot be {equation.declared} for any size {unknown}"
                f"{self._because(equation)}. {_fix(equation)}"
            )
        return value

    def _is_a_constraint(self, equation: Equation) -> bool:
        """Whether anything is asked of this dim, beyond giving its size a name."""
        declared = equation.declared
        if not isinstance(declared, Poly) or declared.atom is None:
            return True
        return sum(declared.atom in atoms(other.declared) for other in self._equations) > 1

    def _mismatch(self, equation: Equation, expected: Dim) -> str:
        actual, wanted = show_apart(equation.actual, expected)
        if isinstance(expected, Axis) and type(equation.actual) is int:
            wanted = repr(expected)
        found = f"{equation.argument} has {actual}{equation.place}"
        text = f"{found} where the signature has {equation.declared}"
        if wanted == str(equation.declared):
            return text
        return f"{text}, which is {wanted} here{self._because(equation)}"

    def _because(self, equation: Equation) -> str:
        sources = (self._sources.get(a) for a in atoms(equation.declared) if isinstance(a, Symbol))
        names = dict.fromkeys(source.argument for source in sources if source is not None)
        return f" (from {' and '.join(names)})" if names else ""


def _found(equation: Equation) -> str:
    return f"{equation.argument} has {show(equation.actual)}{equation.place}"


def _are_two_names(a: Dim, b: Dim) -> bool:
    return isinstance(a, Axis) and isinstance(b, Axis) and type(a) is not type(b)


def _fix(equation: Equation) -> str:
    if equation.failure is IndexError:
        return "If positions along another axis are meant, convert them with sa.indices"
    return "Check the order of the axes, and the sizes that the other arguments give"
