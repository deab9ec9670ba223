"""Whatever is proved from facts holds for all the sizes of which those facts are true."""

import itertools
import random

import pytest

from shapely_ad._shapes.dims import Symbol, substitute, symbol
from shapely_ad._shapes.facts import Facts, assuming
from shapely_ad._shapes.proofs import at_most, equal

SYMBOLS = [Symbol(name) for name in "ABC"]
A, B, C = map(symbol, SYMBOLS)
DIMS = [0, 1, 2, 4, A, B, C, A + 1, 2 * B, A + B, A * B, A // 2, (A + 1) // 2, 2 * (B // 2)]
POINTS = [dict(zip(SYMBOLS, sizes, strict=True)) for sizes in itertools.product(range(7), repeat=3)]


def learn(facts, rng):
    """Add a random fact, and give a test of whether it is true at some sizes."""
    a, b = rng.sample(DIMS, 2)
    match rng.randrange(3):
        case 0:
            facts.equate(a, b)
            return lambda at: substitute(a, at) == substitute(b, at)
        case 1:
            facts.order(a, b)
            return lambda at: substitute(a, at) <= substitute(b, at)
    divisor, left = rng.choice([(2, 0), (2, 1), (3, 0), (C, 0)])
    facts.leave_remainder(a, divisor, left)
    return lambda at: (d := substitute(divisor, at)) > 0 and substitute(a, at) % d == left


@pytest.mark.parametrize("seed", range(4))
def test_proofs_from_facts_are_sound(seed):
    rng, gained = random.Random(seed), 0
    for _ in range(30):
        facts = Facts()
        tests = [learn(facts, rng) for _ in range(rng.randint(1, 3))]
        points = [at for at in POINTS if all(test(at) for test in tests)]
        for a, b in (rng.sample(DIMS, 2) for _ in range(25)):
            with assuming(facts):
                same, ordered = equal(a, b), at_most(a, b)
            gained += (same, ordered) != (equal(a, b), at_most(a, b))
            sizes = [(substitute(a, at), substitute(b, at)) for at in points if same or ordered]
            assert not same or all(x == y for x, y in sizes), (a, b)
            assert not ordered or all(x <= y for x, y in sizes), (a, b)
    assert gained > 20


def test_two_divisors_of_one_size():
    facts = Facts()
    facts.leave_remainder(A, B, 0)
    facts.leave_remainder(A, 2, 0)
    assert equal(A // 2, (A + 1) // 2) is None
    with assuming(facts):
        assert equal(A // 2, (A + 1) // 2)
        assert equal(A // B * B, A)
