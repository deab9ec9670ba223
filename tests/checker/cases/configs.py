"""A config with no type variables, whose sizes are NewTypes or named axes, checks a whole model."""

import json
import math
from dataclasses import dataclass, replace
from typing import NewType, Self, assert_type

from prelude import KEY, B, Batch, N, T, Vocab

import shapely_ad as sa
from shapely_ad import F32, Div, Index, Mul, Tensor, nn

Width = NewType("Width", int)
Heads = NewType("Heads", int)
Context = NewType("Context", int)


@dataclass(frozen=True)
class Config:
    vocab: Vocab
    width: Width = Width(64)
    heads: Heads = Heads(4)
    context: Context = Context(128)
    layers: int = 2

    @property
    def head_width(self) -> Div[Width, Heads]:
        return self.width // self.heads

    @classmethod
    def parse(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(Vocab(fields["vocab"]), Width(fields["width"]), fields["heads"])


class Attention(nn.Module):
    def __init__(self, cfg: Config) -> None:
        self.heads = cfg.heads
        self.head_width = cfg.width // cfg.heads
        self.qkv = nn.Linear(cfg.width, 3 * cfg.width, key=KEY)
        self.out = nn.Linear(cfg.heads * cfg.head_width, cfg.width, key=KEY)

    def __call__(self, x: Tensor[F32, B, T, Width]) -> Tensor[F32, B, T, Width]:
        b, t, width = x.shape
        q, k, v = (
            part.reshape(b, t, self.heads, self.head_width).transpose(1, 2)
            for part in self.qkv(x).chunk(3, -1)
        )
        scores = q @ k.mT / math.sqrt(self.head_width)
        assert_type(scores, Tensor[F32, B, Heads, T, T])
        q @ k  # E: shape axis -1 of the left
        mixed = scores.softmax(-1) @ v
        mixed.reshape(b, t, width)  # E: shape-reshape mixes up
        return self.out(mixed.transpose(1, 2).reshape(b, t, width))


class Block(nn.Module):
    def __init__(self, cfg: Config) -> None:
        hidden = 4 * cfg.width
        self.hidden = hidden
        self.norm = nn.LayerNorm(cfg.width)
        self.attention = Attention(cfg)
        self.up = nn.Linear(cfg.width, hidden, key=KEY)
        self.down = nn.Linear(self.hidden, cfg.width, key=KEY)

    def __call__(self, x: Tensor[F32, B, T, Width]) -> Tensor[F32, B, T, Width]:
        x = x + self.attention(self.norm(x))
        assert_type(self.up(x), Tensor[F32, B, T, Mul[4, Width]])
        self.down(x)  # E: shape the layer's input size is 4*Width
        x + self.up(x)  # E: shape do not broadcast
        return x + self.down(self.up(x).gelu())


class Model(nn.Module):
    def __init__(self, cfg: Config) -> None:
        self.tokens = nn.Embedding(cfg.vocab, cfg.width, key=KEY)
        self.positions = sa.zeros((cfg.context, cfg.width))
        self.blocks = [Block(cfg) for _ in range(cfg.layers)]
        self.head = nn.Linear(cfg.width, cfg.vocab, key=KEY)

    def __call__(self, ids: Tensor[Index[Vocab], B, T]) -> Tensor[F32, B, T, Vocab]:
        x = self.tokens(ids) + self.positions[: ids.shape[1]]
        x + self.positions  # E: shape T and Context meet
        for block in self.blocks:
            x = block(x)
        self.blocks[0](self.head(x))  # E: shape where the signature has Width
        return self.head(x)


def run(text: str, ids: Tensor[Index[Vocab], Batch, N]) -> None:
    cfg = replace(Config.parse(text), width=Width(32))
    assert_type(Model(cfg)(ids), Tensor[F32, Batch, N, Vocab])
    Config(Vocab(10), Heads(4))  # E: arg-type expected "Width"


def same(x: Tensor[F32, Width, Heads]) -> None: ...


def plain_ints(cfg: Config, x: Tensor[F32, B, Width], unknown: Tensor[F32, int, int]) -> None:
    same(sa.ones((64, 4)))
    same(unknown)
    x @ sa.ones((64, 2))
    x.reshape(x.shape[0], 8, 8)
    left = cfg.width * 2
    left -= 1
    sizes = [cfg.width // 2]
    sizes.append(left)
    same(sa.ones((cfg.heads, cfg.width)))  # E: shape where the signature has Width


class Scaled(nn.Module):
    def __init__(self, cfg: Config) -> None:
        self.head_width = cfg.width // cfg.heads
        self.scale = self.head_width**-0.5

    def __call__(self, x: Tensor[F32, Width]) -> None:
        scores = x * self.scale * self.head_width
        scores = scores + x
        assert_type(self.head_width, Div[Width, Heads])
