import tracemalloc
from functools import partial

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._ops import attention
from tests.native.support import assert_kernels_agree, normal, threads


def operands(batch, heads, groups, time, length, width, value_width):
    shapes = (heads, time, width), (groups, length, width), (groups, length, value_width)
    return [normal(*batch, *shape, seed=seed) for seed, shape in enumerate(shapes)]


@pytest.fixture
def never_gives_up(monkeypatch):
    for primitive in (attention.attention, attention.attention_grad):

        def evaluate(q, *others, decompose=primitive.decompose, **how):
            assert q.dtype == np.float64
            return decompose(q, *others, **how)

        monkeypatch.setattr(primitive, "evaluate", evaluate)


@pytest.mark.usefixtures("never_gives_up")
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [
        ((), 1, 1, 1, 1, 1, 1),
        ((2,), 3, 3, 17, 17, 8, 5),
        ((), 9, 3, 1, 40, 64, 64),
        ((2, 2), 4, 2, 31, 70, 20, 70),
        ((), 2, 1, 60, 9, 16, 16),
        ((), 1, 1, 420, 530, 7, 9),
        ((), 1, 1, 50, 20, 300, 270),
    ],
)
def test_sizes(sizes, causal):
    assert_kernels_agree(partial(nn.attention, causal=causal), *operands(*sizes))


@pytest.mark.usefixtures("never_gives_up")
def test_layouts():
    q, k, v = operands((2,), 4, 2, 50, 33, 16, 8)
    split = [x.swapaxes(1, 2).copy().swapaxes(1, 2) for x in (q, k, v)]
    for given in (split, (q[0, 0], k[0, 0], v[0, 0]), (q, k[:1], v[:1]), (q[:1], k, v)):
        assert_kernels_agree(partial(nn.attention, scale=-0.3), *given)
    assert_kernels_agree(nn.attention, q[..., ::-1], k.mT.copy().mT, v[:, :, ::-1])


@pytest.mark.usefixtures("never_gives_up")
@pytest.mark.parametrize("shape", [(2, 4, 50, 37), (2, 1, 1, 37), (50, 37), (50, 1), (37,), ()])
@pytest.mark.parametrize("kinds", ["mask", "bias", "mask and bias"])
def test_masks_and_biases_that_may_bar_whole_rows(shape, kinds):
    mask, bias = normal(*shape, seed=3) > -0.5, np.asarray(normal(*shape, seed=4))
    bias[bias < -1] = -np.inf

    def f(q, k, v):
        extras = {"mask": sa.tensor(mask), "bias": sa.tensor(bias, q.dtype)}
        return nn.attention(
            q, k, v, causal=len(shape) == 2, **{x: extras[x] for x in extras if x in kinds}
        )

    assert_kernels_agree(f, *operands((2,), 4, 2, 50, 37, 8, 8))


def test_the_gradient_of_a_bias():
    given = *operands((), 2, 2, 20, 30, 8, 8), normal(20, 30)
    assert_kernels_agree(lambda q, k, v, bias: nn.attention(q, k, v, bias=bias), *given)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("operand", range(3))
def test_what_is_not_finite_spreads_as_it_does_step_by_step(operand, value):
    given = operands((), 2, 2, 100, 100, 8, 8)
    given[operand][1, 70, 3] = value
    assert_kernels_agree(partial(nn.attention, causal=True), *given)


@pytest.mark.parametrize("transform", [lambda f: f, sa.jit])
def test_memory_is_linear_in_the_length(transform, monkeypatch):
    monkeypatch.setattr(buffers, "empty", np.empty)
    x = sa.tensor(normal(2, 1, 4096, 8))
    gradient = transform(
        sa.grad(lambda x: sa.vmap(partial(nn.attention, causal=True))(x, x, x).sum())
    )
    with threads(1):
        gradient(x[:, :, :1024])
        tracemalloc.start()
        gradient(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4096**2  # The scores of one head would take four times that.
