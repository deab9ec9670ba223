"""Random subscripts, most of them wrong: each gives NumPy's result or a clean error."""

import contextlib
import random
from collections import Counter

import numpy as np

import shapely_ad as sa

PIECES = [
    *"iijjkkI",
    "...",
    "...",
    ",",
    "->",
    *[".", "-", ">", "*", "1", "é", "\x00", "\n", "(", ".."],
    " ",
]


def subscripts(rng, ranks):
    def term(rank):
        letters = rng.choices("ijkI", k=rank)
        if rng.random() < 0.3:
            start = rng.randint(0, rank)
            letters[start : start + rng.randint(0, 2)] = ["..."]
        return letters

    pieces = [piece for rank in ranks for piece in (",", *term(rank))][1:]
    if rng.random() < 0.7:
        pieces += ["->", *term(rng.randint(0, 2))]
    for _ in range(rng.choice([0, 0, 1, 2])):
        place = rng.randint(0, len(pieces))
        pieces[place : place + rng.randint(0, 1)] = rng.choices(PIECES, k=rng.randint(0, 1))
    return "".join(pieces)


def from_numpy(spec, arrays):
    with contextlib.suppress(ValueError):
        return np.einsum(spec.replace(" ", ""), *arrays)
    return None


def test_against_numpy():
    rng, numbers, outcomes = random.Random(0), np.random.default_rng(0), Counter()
    for _ in range(4000):
        ranks = [rng.randint(0, 3) for _ in range(rng.randint(1, 3))]
        # No size is 1, which NumPy alone stretches under a letter.
        arrays = [numbers.integers(-3, 4, rng.choices([2] * 9 + [0, 3], k=n)) for n in ranks]
        spec = subscripts(rng, ranks)
        expected = None if "\0" in spec else from_numpy(spec, arrays)
        try:
            result = sa.einsum(spec, *map(sa.tensor, arrays))
        except sa.ShapeError as error:
            assert str(error).startswith("einsum of ")
            assert expected is None, (spec, error)
            outcomes["refused"] += 1
        else:
            np.testing.assert_array_equal(result.numpy(), expected, spec, strict=True)
            outcomes["computed"] += 1
    assert min(outcomes["refused"], outcomes["computed"]) > 500
