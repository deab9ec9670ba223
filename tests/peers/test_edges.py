"""Gradients at zeros, infinities and NaN, beside PyTorch's. Skipped without PyTorch."""

import itertools
import math

import numpy as np
import pytest

import shapely_ad as sa

torch = pytest.importorskip("torch")

INF, NAN = math.inf, math.nan
EDGES = [NAN, INF, -INF, 0.0, 1.0, -1.0, 1e300, -1e300]
# Where ours is another gradient on purpose. docs/transforms.md has the reasons.
DIFFERENCES = {"log": {"inf": NAN, "-inf": NAN}, "sqrt": {"inf": NAN}, "abs": {"nan": NAN}}


def gradients(ours, theirs, at):
    leaf = torch.tensor(at, dtype=torch.float64, requires_grad=True)
    (expected,) = torch.autograd.grad(theirs(leaf).sum(), leaf)
    value, found = sa.value_and_grad(lambda x: ours(x).sum())(sa.tensor(at, sa.F64))
    return value.item(), found.numpy(), expected.numpy()


@pytest.mark.parametrize(
    "name", ["sin", "cos", "tan", "atan", "exp", "log", "sqrt", "tanh", "sigmoid", "abs", "relu"]
)
def test_functions_of_one_value(name):
    _, found, expected = gradients(getattr(sa.Tensor, name), getattr(torch, name), EDGES)
    others = DIFFERENCES.get(name, {})
    wanted = [others.get(str(x), slope) for x, slope in zip(EDGES, expected, strict=True)]
    np.testing.assert_allclose(found, wanted)


FORMULAS = {
    "product": lambda x: x[0] * x[1],
    "quotient": lambda x: x[0] / x[1],
    "dot": lambda x: x @ x,
    "norm": lambda x: (x * x).sum().sqrt(),
    "norm by a power": lambda x: (x * x).sum() ** 0.5,
    "softplus": lambda x: (1 + x.exp()).log(),
    "softmax": lambda x: x.softmax(0)[0],
    "log_softmax": lambda x: x.log_softmax(0)[0],
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_bad_value_shows_in_our_gradient_if_it_does_in_theirs(name):
    for at in itertools.product(EDGES, repeat=2):
        value, found, expected = gradients(FORMULAS[name], FORMULAS[name], list(at))
        if not math.isfinite(value) and not np.isfinite(expected).all():
            assert not np.isfinite(found).all(), at
