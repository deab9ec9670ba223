"""The running statistics of a whole model, and weights in PyTorch's names."""

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn

KEY = sa.random.key(0)
X = sa.random.normal(KEY, (8, 3)) * 2 + 1


def model():
    return nn.Sequential(
        nn.RunningBatchNorm(3, 0.25), nn.Linear(3, 3, key=KEY), nn.RunningBatchNorm(3)
    )


def trained(net, x=X):
    return nn.with_batch_statistics(net, lambda net: net(x))


@pytest.mark.parametrize("way", [lambda f: f, sa.jit, sa.remat])
def test_a_step_moves_the_weights_by_gradient_and_the_statistics_by_the_batch(way):
    def loss(net):
        y, net = trained(net)
        return (y * X).sum(), net

    optimizer = sa.optim.AdamW(0.1)
    grads, net = way(sa.grad(way(loss), has_aux=True))(model())
    net, _ = optimizer.step(net, grads, optimizer.init(model()))
    first, x = net.layers[0], X.numpy()
    np.testing.assert_allclose(first.running_mean, 0.25 * x.mean(0), 1e-5)
    np.testing.assert_allclose(first.running_var, 0.75 + 0.25 * x.var(0, ddof=1), 1e-5)
    assert net.layers[2].running_var.tolist() != [1] * 3 != net.layers[2].weight.tolist()
    np.testing.assert_allclose(
        first(X),
        (X - first.running_mean) / (first.running_var + 1e-5).sqrt() * first.weight + first.bias,
        1e-4,
    )


def test_a_layer_that_is_called_twice_moves_twice_and_one_that_is_not_stays():
    _, (used, idle) = nn.with_batch_statistics(
        [nn.RunningBatchNorm(3, 0.5)] * 2, lambda pair: pair[0](X) + pair[0](X)
    )
    np.testing.assert_allclose(used.running_mean, 0.75 * X.mean(0), 1e-5)
    assert idle.running_mean.tolist() == [0] * 3


def test_statistics_are_never_lost_in_silence():
    net, jitted = model(), sa.jit(lambda net: net(X))
    with pytest.warns(sa.UsageWarning, match="use the model that it is given"):
        nn.with_batch_statistics(net, lambda _: net(X))
    for _ in range(2):
        with pytest.raises(sa.TracerError, match="ran inside jit"):
            nn.with_batch_statistics(net, jitted)


def test_a_square_weight_is_transposed_and_a_table_is_not():
    square = sa.tensor([[1.0, 2.0], [3.0, 4.0]])
    like = {"a": nn.Sequential(nn.Embedding(2, 2, key=KEY), nn.Linear(2, 2, bias=False, key=KEY))}
    theirs = {"net.0.weight": square, "net.1.weight": square}
    table, linear = nn.from_state_dict(theirs, like=like, rename={"net": "a"})["a"].layers
    assert (table.weight.tolist(), linear.weight.tolist()) == (square.tolist(), square.T.tolist())


@pytest.mark.parametrize(
    ("theirs", "error", "words"),
    [
        ({"weight": sa.ones((2, 5))}, sa.ShapeError, r"weight is .*5, 2.*not .*3, 2"),
        ({"weight": sa.ones((6,))}, sa.ShapeError, r"weight is .*6.*not .*3, 2"),
        ({"w": X}, sa.ShapeError, "weight is missing"),
        ({"weight": X, "old.weight": X}, ValueError, "would both be renamed weight"),
        ({"weight": X.numpy()}, TypeError, "not a tensor"),
    ],
)
def test_a_fault_is_named(theirs, error, words):
    with pytest.raises(error, match=words):
        nn.from_state_dict(theirs, like=nn.Linear(3, 2, bias=False, key=KEY), rename={"old.": ""})
