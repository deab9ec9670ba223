"""Users' own classes, and the layers."""

from dataclasses import dataclass
from typing import Final, Generic, Literal, NamedTuple, Protocol, assert_type

from prelude import KEY, A, B, D, H, K, N, S, T, V, Vocab, W

import shapely_ad as sa
from shapely_ad import F32, F64, Add, Bool, Index, Mul, Tensor, nn

HEADS: Final = 12


@dataclass(frozen=True)
class Config(Generic[H, K]):
    heads: H = sa.default(HEADS)
    head_width: K = sa.default(64)
    dropout: float = 0.0

    @property
    def width(self) -> Mul[H, K]:
        return self.heads * self.head_width


@dataclass(frozen=True)
class Sized(Generic[V]):
    vocab: V = sa.default(Vocab(100))


class Pair(NamedTuple, Generic[N]):
    inputs: Tensor[F32, N]
    targets: Tensor[F32, Add[N, 1]]


class Block(nn.Module, Generic[H, K]):
    def __init__(self, config: Config[H, K]) -> None:
        self.config = config
        self.norm = nn.LayerNorm(config.width)
        self.up = nn.Linear(config.width, 4 * config.width, key=KEY)
        self.down = nn.Linear(4 * config.width, config.width, key=KEY)

    def __call__(self, x: Tensor[F32, *S, Mul[H, K]]) -> Tensor[F32, *S, Mul[H, K]]:
        return x + self.down(self.up(self.norm(x)).gelu())

    def mixed_up(self, x: Tensor[F32, Mul[H, K]]) -> None:
        self.down(x)  # E: shape the layer's input size is 4*H*K

    @classmethod
    def of(cls, heads: A, head_width: B) -> "Block[A, B]":
        return Block(Config(heads, head_width))


class Scaled(Block[H, K]):
    def __init__(self, config: Config[H, K]) -> None:
        super().__init__(config)
        self.gain = sa.ones((config.width,))

    def __call__(self, x: Tensor[F32, *S, Mul[H, K]]) -> Tensor[F32, *S, Mul[H, K]]:
        return super().__call__(x) * self.gain


class Renamed(Block[W, A]):
    def twice(self, x: Tensor[F32, B, Mul[W, A]]) -> Tensor[F32, B, Mul[W, A]]:
        y = super().__call__(x)
        return super().__call__(y)


class Small(Block[Literal[3], Literal[4]]):
    def twice(self, x: Tensor[F32, B, 12]) -> Tensor[F32, B, 12]:
        super().__call__(x.T)  # E: shape has B at axis 1
        y = super().__call__(x)
        return super().__call__(y)


class Stack(nn.Module, Generic[H, K]):
    def __init__(self, config: Config[H, K], depth: int) -> None:
        self.blocks = [Block(config) for _ in range(depth)]
        self.chain = nn.Sequential(*self.blocks)

    def __call__(self, x: Tensor[F32, B, Mul[H, K]]) -> Tensor[F32, B, Mul[H, K]]:
        for block in self.blocks:
            x = block(x)
        return self.chain(self.blocks[0](x))


def configs(n: int) -> None:
    assert_type(Config(), Config[12, 64])
    assert_type(Config(head_width=8), Config[12, 8])
    assert_type(Config(3, 4).width, Literal[12])
    assert_type(Config(n, 4), Config[int, 4])
    assert_type(Sized(), Sized[Vocab])
    assert_type(Pair(sa.zeros((2,)), sa.zeros((3,))).targets, Tensor[F32, 3])
    any_sizes: list[Config[int, int]] = [Config(3, 4), Config(1, 2)]
    any_sizes.append(Config())
    Pair(sa.zeros((2,)), sa.zeros((2,)))  # E: shape N+1


def modules(x: Tensor[F32, B, 12], u: Tensor[F32, B, int]) -> None:
    block = Block(Config(3, 4))
    assert_type(block.up, nn.Linear[12, 48])
    assert_type(block.up.weight, Tensor[F32, 12, 48])
    assert_type(block(x), Tensor[F32, B, 12])
    assert_type(Block.of(2, 6)(x), Tensor[F32, B, 12])
    assert_type(Scaled(Config(2, 6))(x), Tensor[F32, B, 12])
    assert_type(Stack(Config(3, 4), 2)(x), Tensor[F32, B, 12])
    assert_type(block.up(u), Tensor[F32, B, 48])
    block(x.T)  # E: shape where the signature has 12
    block(u)  # E: shape realize
    Stack(Config(), 2)(x)  # E: shape 768


class Projection(nn.Linear[A, B]):
    def __call__(self, x: Tensor[F32, *S, A]) -> Tensor[F32, *S, B]:
        super().__call__(sa.zeros((2, 3)))  # E: shape the layer's input size is A
        return super().__call__(x).relu()


class Plain(nn.Linear[A, B]): ...


class Square(nn.Linear[D, D]):
    def __init__(self, width: D) -> None:
        super().__init__(width, width, key=KEY)


def layers(
    x: Tensor[F32, B, T, 8], ids: Tensor[Index[V], B, T], v: V, mask: Tensor[Bool, T, T] | None
) -> None:
    assert_type(Projection(8, 2, key=KEY)(x), Tensor[F32, B, T, 2])
    assert_type(Plain(8, 2, key=KEY)(x), Tensor[F32, B, T, 2])
    assert_type(Square(8)(x), Tensor[F32, B, T, 8])
    assert_type(nn.Embedding(v, 8, key=KEY)(ids), Tensor[F32, B, T, 8])
    assert_type(nn.Dropout(0.1)(x, key=KEY), Tensor[F32, B, T, 8])
    attention = nn.MultiHeadAttention(8, 2, key=KEY, causal=True)
    assert_type(attention(x, mask=mask), Tensor[F32, B, T, 8])
    assert_type(attention(x[:, :1], x), Tensor[F32, B, 1, 8])
    norm = nn.BatchNorm(8)
    assert_type(
        norm(x, norm.init_state(), training=True), tuple[Tensor[F32, B, T, 8], nn.BatchNormState[8]]
    )
    conv = nn.Conv2d(8, 4, (3, 1), stride=2, padding="same", key=KEY)
    assert_type(conv(sa.zeros((1, 9, 8, 8))), Tensor[F32, 1, 5, 4, 4])
    nn.Embedding(10, 8, key=KEY)(ids)  # E: shape-index sa.indices
    nn.MultiHeadAttention(8, 3, key=KEY)  # E: shape 3 heads
    attention(x[:, :1], x, mask=mask)  # E: shape cannot become
    norm(x, nn.BatchNorm(4).init_state(), training=True)  # E: shape the state's width
    nn.LayerNorm(8)(x.astype(F64))  # E: shape-dtype astype


def swish(x: Tensor[F32, *S]) -> Tensor[F32, *S]:
    return x * x.sigmoid()


def sequences(x: Tensor[F32, B, 4]) -> None:
    first, last = nn.Linear(4, 8, key=KEY), nn.Linear(8, 2, key=KEY)
    inner = nn.Sequential(first, Tensor.relu, swish, nn.Dropout(0.5))
    assert_type(nn.Sequential(inner, last)(x), Tensor[F32, B, 2])
    assert_type(nn.Sequential(first, lambda y: y.tanh(), last)(x), Tensor[F32, B, 2])
    assert_type(nn.Sequential()(x), Tensor[F32, B, 4])
    head = nn.Sequential(lambda y: y[:, 1:], lambda y: y.flatten())
    assert_type(head(x), Tensor[F32, Mul[3, B]])
    nn.Sequential(inner, first)(x)  # E: shape Linear of (B, 8)
    for layer in [first, last]:
        x = layer(x)
    assert_type(x * 1, Tensor[F32, B, int])


class Encoder(Protocol[D]):
    def __call__(self, x: Tensor[F32, B, D]) -> Tensor[F32, B, D]: ...


class Identity(nn.Module, Generic[D]):
    def __init__(self, width: D) -> None:
        self.bias = sa.zeros((width,))

    def __call__(self, x: Tensor[F32, B, D]) -> Tensor[F32, B, D]:
        return x + self.bias


def encode(encoder: Encoder[D], x: Tensor[F32, B, D]) -> Tensor[F32, B, D]:
    return encoder(x)


def protocols(x: Tensor[F32, 2, 3]) -> None:
    assert_type(encode(Identity(3), x), Tensor[F32, 2, 3])
    encode(Identity(4), x)  # E: shape has 3 at axis 1
