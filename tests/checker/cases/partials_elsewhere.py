"""What aliases, partials and defaults keep when another module defines them."""

from typing import assert_type

from generics import Block, Mlp, make
from partials import Block as Projector
from partials import average, batched, cat, conv3, norm, pile, score, side_by_side, six, zeros
from prelude import Vocab

from shapely_ad import F32, Tensor, nn


def elsewhere(x: Tensor[F32, 2, 3], mlp: Mlp) -> None:
    assert_type(average(zeros((2, 3)), 0), Tensor[F32, 3])
    assert_type(batched(norm)(x), Tensor[F32, 2])
    assert_type(side_by_side([x, x]), Tensor[F32, 2, 6])
    assert_type(conv3(3, 4)(zeros((1, 8, 8, 3))), Tensor[F32, 1, 8, 8, 4])
    assert_type(pile([cat([x, x])]), Tensor[F32, 1, 4, 3])
    assert_type(six(x[0]), Tensor[F32, 3])
    assert_type(score(x[0], x), Tensor[F32, 2])
    assert_type(Projector(3).project(5), nn.Linear[3, 5])
    assert_type(make(), Tensor[F32, 4, Vocab])
    assert_type(Block().start(), Tensor[F32, 1, 8])
    assert_type(Block.create(), Block[2])
    assert_type(mlp.act(x), Tensor[F32, 2, 3])
