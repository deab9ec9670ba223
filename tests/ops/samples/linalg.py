"""Samples of `sa.linalg`. Each matrix is in a stack, so that a repeated row cannot spoil it."""

import numpy as np

from .sample import floats, sample


def _regular(*shape):
    """Far from singular, with eigenvalues that are positive and far apart."""
    steps = np.eye(*shape[-2:]) * (2 + 2 * np.arange(shape[-1]))
    return lambda rng: rng.uniform(-0.5, 0.5, shape) + steps


def _symmetric(a):
    return (a + a.mT) / 2


def _of_one(name, reference, *shapes):
    return [sample(f"sa.linalg.{name}(a)", lambda a: reference(a), a=_regular(*s)) for s in shapes]


def _svd(a):
    return tuple(np.linalg.svd(a, full_matrices=False))


SAMPLES = {
    "linalg.solve": [
        sample("sa.linalg.solve(a, b)", lambda a, b: np.linalg.solve(a, b), a=_regular(*s), b=b)
        for s, b in (((2, 3, 3), floats(3)), ((1, 3, 3), floats(4, 3, 2)))
    ],
    "linalg.solve_triangular": [
        sample(
            "sa.linalg.solve_triangular(a, b, lower=False)",
            lambda a, b: np.linalg.solve(np.triu(a), b),
            a=_regular(2, 3, 3),
            b=floats(3, 4),
        )
    ],
    "linalg.inv": _of_one("inv", np.linalg.inv, (2, 3, 3)),
    "linalg.det": _of_one("det", np.linalg.det, (3, 2, 2)),
    "linalg.slogdet": _of_one("slogdet", lambda a: tuple(np.linalg.slogdet(a)), (2, 3, 3)),
    "linalg.cholesky": _of_one("cholesky", lambda a: np.linalg.cholesky(_symmetric(a)), (2, 3, 3)),
    "linalg.eigh": _of_one("eigh", lambda a: tuple(np.linalg.eigh(_symmetric(a))), (2, 3, 3)),
    "linalg.qr": _of_one("qr", lambda a: tuple(np.linalg.qr(a)), (1, 3, 2), (1, 2, 3)),
    "linalg.svd": _of_one("svd", _svd, (1, 3, 2)),
}
