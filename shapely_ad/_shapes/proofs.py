"""Questions about dims. Each answers True, False, or None when only a run can tell."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterable

from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import (
    UNKNOWN,
    Atom,
    Dim,
    Poly,
    Quotient,
    Symbol,
    Unknown,
    atoms,
    by_power,
    divide,
    divide_evenly,
    product,
    rewrite,
    substitute,
    symbol,
    terms,
    total,
)
from shapely_ad._shapes.facts import assumed
from shapely_ad._shapes.newtypes import may_be_equal

_MAX_RESIDUE_CASES = 256
_WITNESS_TRIALS = 32
# Each one doubles the work of a proof.
_MAX_SUBTRACTED_FLOORS = 5
_MAX_ORDER_FACTS = 8


def quotients(*dims: Dim) -> list[Quotient]:
    found = (atom for dim in dims for atom in atoms(dim))
    return list(dict.fromkeys(atom for atom in found if isinstance(atom, Quotient)))


def assume_exact(dim: Dim, holds: Callable[[Quotient], bool] = lambda _: True) -> Dim:
    """`dim`, with the quotients that `holds` accepts marked exact."""

    def replace(atom: Atom) -> Dim:
        if isinstance(atom, Symbol):
            return symbol(atom)
        top, bottom = rewrite(atom.numerator, replace), rewrite(atom.denominator, replace)
        return divide(top, bottom, exact=atom.exact or holds(atom))

    return rewrite(dim, replace)


def learn_from(dim: Dim, witnesses: Iterable[Dim]) -> Dim:
    """`dim`, knowing the exact quotients in `witnesses`: if 4 divides W, so does 2."""
    facts = [fact for fact in quotients(*witnesses) if fact.exact]
    if not facts:
        return dim
    return assume_exact(
        dim,
        lambda quotient: any(
            fact.numerator == quotient.numerator
            and divide_evenly(fact.denominator, quotient.denominator) is not None
            for fact in facts
        ),
    )


def equal(a: Dim, b: Dim) -> bool | None:
    """Different symbols count as different sizes; a question of divisibility stays open."""
    verdict = _equal(a, b)
    if verdict or (facts := assumed()) is None:
        return verdict
    if facts.same_axes(a, b):
        return True
    if is_named(a) and is_named(b):  # Two names never match, even at one size.
        return verdict
    for reading in (facts, *facts.alternatives):
        left, right = reading.apply(a), reading.apply(b)
        informed = _equal(left, right)
        if informed or any(divide_evenly(left - right, zero) is not None for zero in reading.zeros):
            return True
        verdict = verdict if informed is False else None
    return verdict


def is_named(dim: Dim) -> bool:
    if isinstance(dim, Poly):
        return isinstance(dim.atom, Symbol) and dim.atom.named
    return isinstance(dim, Axis)


def _equal(a: Dim, b: Dim) -> bool | None:
    if isinstance(a, Unknown) or isinstance(b, Unknown):
        return None
    if a == b:
        return True
    if may_be_equal(a, b):
        return None
    found = quotients(a, b)
    if not found:
        return False
    difference = learn_from(a, (a, b)) - learn_from(b, (a, b))
    if isinstance(difference, Unknown):
        return None
    if _cleared(difference) == 0:
        return True
    cases = _by_residue(difference, found)
    if cases is None:
        return None
    if cases and all(case == 0 for case in cases):
        return True
    possible = any(_cleared(assume_exact(case)) == 0 for case in (difference, *cases))
    return None if possible or not _has_witness(difference) else False


def divides(divisor: Dim, dim: Dim) -> bool | None:
    return False if divisor == 0 else equal(dim // divisor * divisor, dim)


def at_most(a: Dim, b: Dim) -> bool | None:
    """Proved for all sizes from 0 up, but refuted when it fails for all sizes from 1 up."""
    slack = b - a
    if not isinstance(slack, Poly):
        return None if isinstance(slack, Unknown) else slack >= 0
    if never_negative(slack):
        return True
    shifted: dict[Symbol, Dim] = {s: symbol(s) + 1 for s in atoms(slack) if isinstance(s, Symbol)}
    return False if _never_negative(substitute(-slack - 1, shifted)) else None


def never_negative(dim: Dim) -> bool:
    if _never_negative(dim):
        return True
    if (facts := assumed()) is None:
        return False
    if _never_negative(facts.from_least(dim)):
        return True
    slacks = [0, *facts.slacks[-_MAX_ORDER_FACTS:]]
    pairs = itertools.combinations_with_replacement(slacks, 2)
    return any(_never_negative(facts.apply(dim) - first - second) for first, second in pairs)


def _never_negative(dim: Dim, floors: int = _MAX_SUBTRACTED_FLOORS) -> bool:
    if isinstance(dim, Unknown):
        return False
    if _all_terms_positive(dim):
        return True
    for monomial, factor in terms(dim) if floors else ():
        match monomial:
            case (Quotient(top, bottom) as atom,) if factor < 0 and _all_terms_positive(bottom):
                # A subtracted floor takes no more than the true ratio would.
                rest = dim - factor * symbol(atom)
                return _never_negative(rest * bottom + factor * top, floors - 1) or (
                    _never_negative(top) and _never_negative(rest + factor * top, floors - 1)
                )
    return False


def _all_terms_positive(dim: int | Poly) -> bool:
    return all(
        factor > 0
        and all(
            _never_negative(atom.numerator) and _never_negative(atom.denominator)
            for atom in monomial
            if isinstance(atom, Quotient)
        )
        for monomial, factor in terms(dim)
    )


def _has_witness(difference: Dim) -> bool:
    """Whether some sizes show it not to be 0. Nested floors may hide an identity from the rest."""
    symbols = list(dict.fromkeys(a for a in atoms(difference) if isinstance(a, Symbol)))
    sizes = random.Random(0)
    points = ({s: sizes.randrange(1, 1000) for s in symbols} for _ in range(_WITNESS_TRIALS))
    return any(substitute(difference, {**point}) not in (0, UNKNOWN) for point in points)


def _cleared(dim: Dim) -> Dim:
    """`dim` times the denominators of its exact quotients: zero just when `dim` is."""
    # A product may simplify to a new exact quotient, so this might otherwise never end.
    for _ in range(2 * len(quotients(dim))):
        if not isinstance(dim, Poly):
            break
        outermost = (atom for monomial, _ in dim.terms for atom in monomial)
        exact = next((a for a in outermost if isinstance(a, Quotient) and a.exact), None)
        if exact is None:
            break
        powers = by_power(dim, exact)
        dim = total(
            rest * product([exact.numerator] * power + [exact.denominator] * (max(powers) - power))
            for power, rest in powers.items()
        )
    return dim


def _by_residue(dim: Dim, found: list[Quotient]) -> list[Dim] | None:
    """`dim` for each remainder that its symbols can leave, which removes the fixed divisors."""
    fixed = [(q, q.denominator) for q in found if isinstance(q.denominator, int)]
    period = math.lcm(*(divisor for _, divisor in fixed))
    symbols = {s: None for q, _ in fixed for s in atoms(q.numerator) if isinstance(s, Symbol)}
    if period ** len(symbols) > _MAX_RESIDUE_CASES:
        return None
    cases = []
    for residues in itertools.product(range(period), repeat=len(symbols)):
        values = {s: period * symbol(s) + r for s, r in zip(symbols, residues, strict=True)}
        exact = ((substitute(q.numerator, values), divisor) for q, divisor in fixed if q.exact)
        remainders = (top - top // divisor * divisor for top, divisor in exact)
        if not any(isinstance(left, int) and left for left in remainders):
            cases.append(substitute(dim, values))
    return cases
