"""What another module defines."""

from typing import assert_type

from calls import halve
from models import Block, Config
from prelude import B

from shapely_ad import F32, Tensor


def elsewhere(x: Tensor[F32, B, 768]) -> None:
    assert_type(Block(Config())(x), Tensor[F32, B, 768])
    assert_type(halve(x[0]), Tensor[F32, 384])
    Block(Config(heads=2))(x)  # E: shape 128
