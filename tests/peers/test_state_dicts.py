"""A PyTorch module's own `state_dict` gives a model that computes the same."""

import numpy as np
import pytest
import torch

import shapely_ad as sa
from shapely_ad import nn

KEY = sa.random.key(0)


def ported(theirs, like):
    with torch.no_grad():
        for weight in theirs.parameters():
            weight.normal_(generator=torch.Generator().manual_seed(weight.numel()))
    return nn.from_state_dict({k: sa.tensor(x) for k, x in theirs.state_dict().items()}, like=like)


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours.numpy(), theirs.detach().numpy(), 1e-3, 1e-3)


def test_convolutions_and_batch_norm_in_training_and_after():
    theirs = torch.nn.Sequential(
        torch.nn.Conv2d(3, 3, 3), torch.nn.BatchNorm2d(3), torch.nn.ConvTranspose2d(3, 3, 3, 2)
    )
    ours = nn.Sequential(
        nn.Conv2d(3, 3, 3, key=KEY), nn.RunningBatchNorm(3), nn.ConvTranspose2d(3, 3, 3, 2, key=KEY)
    )
    ours, x = ported(theirs, ours), sa.random.normal(KEY, (2, 5, 6, 3))
    channels_first = torch.from_dlpack(x).permute(0, 3, 1, 2)
    y, ours = nn.with_batch_statistics(ours, lambda ours: ours(x))
    assert_same(y, theirs(channels_first).permute(0, 2, 3, 1))
    assert_same(ours(x), theirs.eval()(channels_first).permute(0, 2, 3, 1))


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_recurrent_layers(name):
    theirs, x = getattr(torch.nn, name)(4, 4, batch_first=True), sa.random.normal(KEY, (2, 5, 4))
    assert_same(
        ported(theirs, getattr(nn, name)(4, 4, key=KEY))(x)[0], theirs(torch.from_dlpack(x))[0]
    )


def test_attention():
    theirs, x = (
        torch.nn.MultiheadAttention(4, 2, batch_first=True),
        sa.random.normal(KEY, (2, 5, 4)),
    )
    assert_same(
        ported(theirs, nn.MultiHeadAttention(4, 2, key=KEY))(x),
        theirs(*[torch.from_dlpack(x)] * 3)[0],
    )
