"""Activations, statistics and linear algebra beside PyTorch's. Skipped without PyTorch."""

import itertools
import math
import random
import zlib
from functools import partial

import numpy as np
import pytest

import shapely_ad as sa

torch = pytest.importorskip("torch")

from .cases import Draw  # noqa: E402
from .test_edges import gradients  # noqa: E402
from .test_pytorch import TRIALS, assert_close, compare  # noqa: E402

INF, NAN, functional = math.inf, math.nan, torch.nn.functional
SAME_NAMES = """
    asin acos sinh cosh asinh acosh atanh expm1 log2 log10 rsqrt reciprocal square erf
    sign floor ceil trunc round
"""
ACTIVATIONS = {
    **{name: getattr(functional, name) for name in ("silu", "mish", "elu", "leaky_relu", "relu6")},
    "softplus": partial(functional.softplus, threshold=500),
    "log_sigmoid": functional.logsigmoid,
    "hardswish": functional.hardswish,
    # PyTorch's own has its slope in float32, and no second derivative.
    "hardsigmoid": lambda x: functional.relu6(x + 3) / 6,
}
FUNCTIONS = {name: getattr(torch, name) for name in SAME_NAMES.split()} | ACTIVATIONS
DOMAINS = {
    **dict.fromkeys(("asin", "acos", "atanh"), (-0.9, 0.9)),
    **dict.fromkeys(("acosh", "log2", "log10", "rsqrt", "reciprocal"), (1.1, 7)),
}


@pytest.fixture
def draw(request):
    name = request.node.name
    return Draw(random.Random(name), np.random.default_rng(zlib.crc32(name.encode())))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name, draw):
    for shape in [(0, 2), *(draw.shape() for _ in range(TRIALS))]:
        x = np.asarray(draw.numbers.uniform(*DOMAINS.get(name, (-7, 7)), shape))
        compare(lambda x: getattr(x, name)(), lambda x: FUNCTIONS[name](x), {"x": x}, draw)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_at_kinks_and_extremes(name):
    """Where PyTorch gives NaN for a number, we may give the limit."""
    at = [0.0, 0.5, 1.0, -1.0, 2.5, 3.0, -3.0, 6.0, 1e4, -1e4, INF, -INF]
    ours, theirs = getattr(sa.Tensor, name), FUNCTIONS[name]
    values = ours(sa.tensor(at, sa.F64)).numpy(), theirs(torch.tensor(at).double()).numpy()
    slopes = gradients(ours, theirs, at)[1:]
    # Outside a function's domain, and for a logarithm of infinity, our slope may be NaN.
    for (found, expected), where in ((values, True), (slopes, np.isfinite(values[1]))):
        chosen = ~np.isnan(expected) & where
        np.testing.assert_allclose(found[chosen], expected[chosen], atol=1e-300)
    assert math.isnan(ours(sa.tensor(NAN)).item())


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite"])
def test_classification(name):
    for values in ([0.0, NAN, INF, -INF], [1, 2], [True]):
        assert_close(
            getattr(sa.tensor(values), name)(), getattr(torch.tensor(values), name)(), name
        )


@pytest.mark.parametrize("name", ["atan2", "logaddexp"])
def test_functions_of_two(name, draw):
    ours, theirs = getattr(sa, name), getattr(torch, name)
    for _ in range(TRIALS):
        shape = draw.shape()
        arrays = {key: draw.floats(*draw.stretchable(shape)) for key in "ab"}
        compare(lambda a, b: ours(a, b), lambda a, b: theirs(a, b), arrays, draw)
    for at in itertools.product([0.0, 1.0, -1e4, 1e4, -INF], [0.0, 1.0, 1e4]):
        value, found, expected = gradients(lambda x: ours(*x), lambda x: theirs(*x), list(at))
        assert value == pytest.approx(theirs(*torch.tensor(at).double()).item())
        np.testing.assert_allclose(found, np.nan_to_num(expected))


ALONG = {
    "var": (lambda x, a: x.var(a, correction=1), lambda x, a: x.var(a)),
    "std": (lambda x, a: x.std(a, True), lambda x, a: x.std(a, correction=0, keepdim=True)),
    "norm": (lambda x, a: x.norm(a), lambda x, a: torch.linalg.vector_norm(x, dim=a)),
    "prod": (lambda x, a: x.prod(a),) * 2,
    "cumprod": (lambda x, a: x.cumprod(a),) * 2,
    "sort": (lambda x, a: x.sort(a), lambda x, a: x.sort(dim=a, stable=True)[0]),
    "descending": (
        lambda x, a: x.sort(a, True),
        lambda x, a: x.sort(dim=a, descending=True, stable=True)[0],
    ),
}


@pytest.mark.parametrize("name", ALONG)
def test_ops_along_an_axis(name, draw):
    ours, theirs = ALONG[name]
    for trial in range(2 * TRIALS):
        shape = tuple(size + 1 for size in draw.shape(1, 3))
        x, axis = draw.floats(*shape), draw.rng.randrange(len(shape))
        if trial % 2 and name not in ("std", "norm"):  # With zeros and ties.
            x = x.round()
        compare(partial(ours, a=axis), partial(theirs, a=axis), {"x": x}, draw)


@pytest.mark.parametrize("name", sorted(ALONG.keys() - {"var"}))
@pytest.mark.parametrize("at", [[], [0.0], [0.0, 0.0, 0.0], [2.0, 2.0], [1.0, NAN, INF, -INF]])
@pytest.mark.filterwarnings("ignore:std.*degrees of freedom")
def test_ops_along_an_axis_at_the_edges(name, at):
    ours, theirs = (partial(f, a=0) for f in ALONG[name])
    assert_close(ours(sa.tensor(at, sa.F64)), theirs(torch.tensor(at).double()), name)
    if np.isfinite(at).all():
        np.testing.assert_allclose(*gradients(ours, theirs, at)[1:])


def test_argmin(draw):
    for _ in range(TRIALS):
        x, axis = draw.along()
        x = np.where(x > 1.4, NAN, x.round())
        assert_close(sa.tensor(x).argmin(axis), torch.tensor(x).argmin(axis), str(x))


def test_ranges_and_one_hot(draw):
    for _ in range(TRIALS):
        start, n, step = draw.size(-3), draw.size(), draw.rng.choice([1, 3, -2, 0.25, -0.5])
        span = start, start + 3 * n * (1 if step > 0 else -1), step
        assert_close(sa.arange(*span), torch.arange(*span), str(span))
        spaced = torch.linspace(start, step, n, dtype=torch.float64)
        assert_close(sa.linspace(start, step, n, sa.F64), spaced, "linspace")
        index = draw.positions(*draw.shape(), into=n)
        hot = functional.one_hot(torch.tensor(index), n).float()
        assert_close(sa.one_hot(sa.tensor(index), n), hot, "one_hot")


def joined(library, *parts):
    return library.concat([part.flatten() for part in parts])


def eigh(library, a):
    values, vectors = library.linalg.eigh(a + a.mT)
    return joined(library, values, vectors * vectors[..., :1, :])


def qr(library, a):
    return joined(library, *library.linalg.qr(a))


def svd(library, a):
    u, s, vh = sa.linalg.svd(a) if library is sa else torch.linalg.svd(a, full_matrices=False)
    return joined(library, s, u * u[..., :1, :], vh * u[..., :1, :].mT)


# Vectors are scaled by their first entries, since their signs are arbitrary.
OF_ONE_MATRIX = {
    "inv": lambda library, a: library.linalg.inv(a),
    "det": lambda library, a: library.linalg.det(a / 3),
    "slogdet": lambda library, a: library.stack(library.linalg.slogdet(-a)),
    "cholesky": lambda library, a: library.linalg.cholesky(a @ a.mT),
    "eigh": eigh,
    "qr": qr,
    "svd": svd,
}


def regular(draw, *shape):
    return draw.floats(*shape) / 2 + 3 * np.eye(*shape[-2:])


@pytest.mark.parametrize("name", OF_ONE_MATRIX)
def test_functions_of_a_matrix(name, draw):
    f = OF_ONE_MATRIX[name]
    for stack in [(0,), *(draw.shape(0, 2) for _ in range(TRIALS))]:
        rows = draw.size()
        a = regular(draw, *stack, rows, draw.size() if name in ("qr", "svd") else rows)
        compare(partial(f, sa), partial(f, torch), {"a": a}, draw)


@pytest.mark.parametrize("lower", [None, True, False])
def test_solvers(lower, draw):
    def ours(a, b):
        return sa.linalg.solve(a, b) if lower is None else sa.linalg.solve_triangular(a, b, lower)

    def theirs(a, b):
        a = a if lower is None else a.tril() if lower else a.triu()
        # With a stack of its own, `b` cannot be taken for a stack of vectors.
        stack = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        return torch.linalg.solve(a, b if b.ndim == 1 else b.expand(*stack, -1, -1))

    for size in [20, *(draw.size() for _ in range(TRIALS))]:
        stack = draw.shape(0, 2)
        shape = draw.rng.choice([(size,), (*draw.stretchable(stack), size, draw.size())])
        a = regular(draw, *draw.stretchable(stack), size, size)
        compare(ours, theirs, {"a": a, "b": draw.floats(*shape)}, draw)


@pytest.mark.parametrize(
    "f",
    [
        lambda library, a: library.linalg.cholesky(a),
        lambda library, a: library.linalg.eigh(a)[0].exp(),
        lambda library, a: library.linalg.svd(a)[1].exp(),
    ],
)
def test_gradients_at_repeated_eigenvalues(f):
    a = [[2.0, 1.0, 1.0], [1.0, 2.0, 1.0], [1.0, 1.0, 2.0]]
    for at in (a, np.eye(3).tolist()):
        np.testing.assert_allclose(
            *gradients(partial(f, sa), partial(f, torch), at)[1:], atol=1e-12
        )
