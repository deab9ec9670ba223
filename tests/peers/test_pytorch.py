"""Values and derivatives beside PyTorch's, over random shapes. Skipped without PyTorch."""

import random
import zlib

import numpy as np
import pytest

import shapely_ad as sa

torch = pytest.importorskip("torch")

from .cases import CASES, Draw  # noqa: E402

TRIALS = 12


def assert_close(ours, theirs, what):
    np.testing.assert_allclose(
        ours.numpy(), theirs.detach().numpy(), rtol=1e-7, atol=1e-8, err_msg=what, strict=True
    )


def torch_gradients(scalar, inputs):
    if not scalar.requires_grad:
        return [torch.zeros_like(x) for x in inputs]
    return torch.autograd.grad(scalar, inputs, create_graph=True, materialize_grads=True)


def compare(ours, theirs, arrays, draw):
    """The value, the gradient of a random projection, and its Hessian times a random vector."""
    floats = [name for name, array in arrays.items() if array.dtype.kind == "f"]
    our_inputs = {name: sa.tensor(array) for name, array in arrays.items()}
    their_inputs = {n: torch.tensor(a, requires_grad=n in floats) for n, a in arrays.items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    value = theirs(**their_inputs)
    assert_close(ours(**our_inputs), value, f"the value at {shapes}")

    weights = draw.floats(*value.shape)
    directions = {name: draw.floats(*shapes[name]) for name in floats}
    gradient = sa.grad(lambda xs: (ours(**our_inputs | xs).sin() * sa.tensor(weights)).sum())
    point = {name: our_inputs[name] for name in floats}
    our_first, our_second = sa.jvp(
        gradient, (point,), ({n: sa.tensor(d) for n, d in directions.items()},)
    )

    leaves = [their_inputs[name] for name in floats]
    first = torch_gradients((value.sin() * torch.tensor(weights)).sum(), leaves)
    slope = sum(
        (g * torch.tensor(d)).sum() for g, d in zip(first, directions.values(), strict=True)
    )
    for name, once, twice in zip(floats, first, torch_gradients(slope, leaves), strict=True):
        assert_close(our_first[name], once, f"the gradient in {name} at {shapes}")
        assert_close(our_second[name], twice, f"the second derivative in {name} at {shapes}")


@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(name):
    draw = Draw(random.Random(name), np.random.default_rng(zlib.crc32(name.encode())))
    for _ in range(TRIALS):
        compare(*CASES[name](draw), draw)


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float64, torch.int32, torch.int64, torch.bool]
)
@pytest.mark.parametrize("take_in", [sa.from_dlpack, sa.tensor])
@pytest.mark.parametrize(
    "view",
    [lambda t: t, lambda t: t.T, lambda t: t[:, ::2], lambda t: t[0, 1], lambda t: t[:0]],
)
def test_tensors_pass_both_ways_and_share_nothing(dtype, take_in, view):
    original = view(torch.arange(6).reshape(2, 3).to(dtype))
    expected = original.clone()
    x = take_in(original)
    original.zero_()
    back = torch.from_dlpack(x)
    assert back.dtype == dtype and torch.equal(back, expected)
    back.zero_()
    assert x.tolist() == expected.tolist()


@pytest.mark.parametrize("take_in", [sa.from_dlpack, sa.tensor])
def test_a_tensor_with_a_gradient_must_be_detached(take_in):
    with pytest.raises((BufferError, RuntimeError), match="detach"):
        take_in(torch.ones(2, requires_grad=True))
