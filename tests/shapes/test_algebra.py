"""The dim algebra and its proofs, against integer evaluation."""

import operator
import random
from collections import Counter

import pytest

from shapely_ad._shapes.dims import Unknown, substitute
from shapely_ad._shapes.proofs import at_most, divides, equal, never_negative

from .expressions import (
    FLOORS,
    POINTS,
    RING,
    SYMBOLS,
    as_dim,
    exact,
    expression,
    floor,
    read_back,
    values,
)

CASES = 1500
with_divisions = pytest.mark.parametrize(
    "operations", [FLOORS, (*FLOORS, exact)], ids=["floors", "exact quotients"]
)


@pytest.fixture
def rng():
    return random.Random(0)


def related(rng, operations):
    """Two expressions that are often equal, or nearly."""
    a, b = (expression(rng, 2, operations) for _ in "ab")
    n = rng.choice([2, 3, 4, expression(rng, 1)])
    whole = (operator.mul, (rng.choice([floor, operations[-1]]), a, n), n)
    halves = (operator.add, (floor, a, 2), (floor, (operator.add, a, rng.choice([0, 1, 2])), 2))
    return rng.choice([(a, b), (whole, a), (halves, a), ((floor, a, n), a), (a, n)])


@with_divisions
def test_the_canonical_form_has_the_value_of_the_expression(rng, operations):
    compared = 0
    for _ in range(CASES):
        tree = expression(rng, 4, operations)
        if not isinstance(dim := as_dim(tree), Unknown):
            for number, (point, value) in enumerate(values([tree], rng.sample(POINTS, 20))):
                assert read_back(dim, point) == value, (str(dim), point)
                assert number or substitute(dim, point) == value
                compared += 1
    assert compared > 5 * CASES


def test_equal_polynomials_are_one_object(rng):
    for _ in range(CASES // 3):
        a, b, c = (as_dim(expression(rng, 2, RING)) for _ in "abc")
        assert (a + b) * c == c * b + a * c
        assert hash((a * b) * c) == hash(c * (b * a))
        assert (a + b) - b == a
        assert b == 0 or (a * b) // b == a


@with_divisions
def test_what_is_proved_holds_at_every_size(rng, operations):
    proved = Counter()
    for _ in range(CASES // 4):
        trees = related(rng, operations)
        a, b = map(as_dim, trees)
        claims = {
            "equal": equal(a, b),
            "at most": at_most(a, b),
            "above": at_most(a, b) is False,
            "divides": divides(b, a),
            "never negative": never_negative(a),
        }
        for point, x, y in values(trees, rng.sample(POINTS, 30)):
            facts = {
                "equal": x == y,
                "at most": x <= y,
                "above": x > y or 0 in point.values(),
                "divides": y == 0 or x % y == 0,
                "never negative": x >= 0,
            }
            wrong = [name for name, claimed in claims.items() if claimed and not facts[name]]
            assert not wrong, (str(a), str(b), point)
        proved.update(name for name, claimed in claims.items() if claimed)
    assert len(proved) == 5 and min(proved.values()) > 15


def test_a_proof_about_nested_exact_quotients_ends():
    a = SYMBOLS[0]
    assert divides(as_dim((exact, a, 6)), as_dim((floor, a, 12))) is not True


def test_an_identity_is_never_refuted(rng):
    identities = 0
    for _ in range(CASES // 3):
        trees = related(rng, FLOORS)
        found = list(values(trees, POINTS))
        if len(found) > len(POINTS) // 2 and all(x == y for _, x, y in found):
            identities += 1
            assert equal(*map(as_dim, trees)) is not False, trees
    assert identities > 30
