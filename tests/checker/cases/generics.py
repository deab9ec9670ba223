"""What users' classes and functions may be generic in, and how they are built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Generic, Literal, Protocol, Self, TypeVar, assert_type

from prelude import KEY, B, Batch, C, D, H, M, N, S, Time, V, Vocab, W

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Add, Div, Mul, Tensor, nn

Exact = TypeVar("Exact", F32, F64)
Named = TypeVar("Named", Batch, Time)
WIDTH: Final = 4


class Scale(nn.Module, Generic[*S]):
    def __init__(self, *shape: *S) -> None:
        self.weight = sa.ones(shape)

    def __call__(self, x: Tensor[F32, B, *S]) -> Tensor[F32, B, *S]:
        return x * self.weight


class Twice(Scale[*S]): ...


@dataclass
class Box(Generic[*S]):
    shape: tuple[*S]

    def sample(self) -> Tensor[F32, *S]:
        return sa.zeros(self.shape)


def draw(box: Box[*S], like: Tensor[F32, *S]) -> Box[2, *S]:
    return Box((2, *box.shape))


def whole_shapes(x: Tensor[F32, B, 3, 10]) -> None:
    assert_type(Scale(3, 10), Scale[3, 10])
    assert_type(Twice(3, 10)(x), Tensor[F32, B, 3, 10])
    assert_type(draw(Box((3, 10)), x[0]).sample(), Tensor[F32, 2, 3, 10])
    Scale(3, 4)(x)  # E: shape has 10
    Twice(10)(x)  # E: shape Give it 2 axes
    draw(Box((10, 3)), x[0])  # E: shape has 3


def add(a: Tensor[Exact, N], b: Tensor[Exact, N]) -> Tensor[Exact, N]:
    return a + b


def convert(a: Tensor[Exact, N], dtype: type[Exact]) -> Tensor[Exact, N]:
    return add(a, a).astype(dtype)


def along(x: Tensor[F32, Named]) -> Tensor[F32, Named]:
    return x


def constraints(x: Tensor[F32, 2], i: Tensor[I64, 2], t: Tensor[F32, Time]) -> None:
    assert_type(add(x, x), Tensor[F32, 2])
    assert_type(convert(x.astype(F64), F64), Tensor[F64, 2])
    assert_type(along(t), Tensor[F32, Time])
    add(x, x.astype(F64))  # E: shape-dtype F64
    add(i, i)  # E: shape-dtype must be "F32" or "F64"
    along(x)  # E: shape must be "Batch" or "Time"


def make(n: N = sa.default(WIDTH), *, vocab: V = sa.default(Vocab(9))) -> Tensor[F32, N, V]:  # noqa: B008
    return sa.ones((n, vocab))


class Block(nn.Module, Generic[D]):
    def __init__(self, width: D = sa.default(8)) -> None:
        self.width = width
        self.weight = sa.ones((width, width))

    def start(self, rows: B = sa.default(1)) -> Tensor[F32, B, D]:
        return sa.zeros((rows, self.width))

    @property
    def flat(self) -> Tensor[F32, Mul[D, D]]:
        return self.weight.flatten()

    @classmethod
    def create(cls, width: D = sa.default(2)) -> Self:
        return cls(width)

    @classmethod
    def like(cls, x: Tensor[F32, Mul[2, D]]) -> Self:
        return cls(x.shape[0] // 2)

    @classmethod
    def wide(cls, half: N) -> "Block[Mul[2, N]]":
        return cls(2 * half)

    @classmethod
    def wrong(cls, half: N) -> "Block[N]":
        return cls(2 * half)  # E: return-value Block[Mul

    def grown(self) -> "Block[Add[D, 1]]":
        return type(self)(self.width + 1)

    @staticmethod
    def pair(n: N) -> "Block[Add[N, N]]":
        return Block(n + n)


class Inherited(Block[D]): ...


class Doubled(Block[Mul[Literal[2], N]]):
    def __init__(self, n: N) -> None:
        super().__init__(2 * n)


class Mistaken(Block[Mul[Literal[2], N]]):
    def __init__(self, n: N) -> None:
        super().__init__(3 * n)  # E: shape has 3*N


def defaults() -> None:
    def local(n: M = sa.default(3)) -> Tensor[F32, M]:
        return sa.ones((n,))

    assert_type(make(), Tensor[F32, 4, Vocab])
    assert_type(make(5, vocab=6), Tensor[F32, 5, 6])
    assert_type(local(), Tensor[F32, 3])
    assert_type(Block().start(), Tensor[F32, 1, 8])
    assert_type(Inherited().start(2), Tensor[F32, 2, 8])


def constructors() -> None:
    assert_type(Block.create(3).flat, Tensor[F32, 9])
    assert_type(Inherited.create(), Inherited[2])
    assert_type(Block.like(sa.ones((6,))), Block[3])
    assert_type(Block.wide(3).grown(), Block[7])
    assert_type(Block.pair(3), Block[6])
    assert_type(Doubled(3).weight, Tensor[F32, 6, 6])
    assert_type(Doubled(3).start(), Tensor[F32, 1, 6])
    assert_type(Doubled(3).width, Literal[6])
    Block.like(sa.ones((7,)))  # E: shape cannot be 2*D


class Mlp(nn.Module):
    def __init__(
        self,
        act: Callable[[Tensor[F32, *S]], Tensor[F32, *S]] = Tensor.relu,
        last: Callable[[Tensor[F32, N]], Tensor[F32, Mul[2, N]]] | None = None,
    ) -> None:
        self.act = act
        self.last = last
        self.start = act(sa.ones((2, 3)))

    def __call__(self, x: Tensor[F32, B, 4]) -> Tensor[F32, B, 4]:
        if self.last is not None:
            assert_type(self.last(x[0]), Tensor[F32, 8])
        return self.act(self.act(x.T).T)


Activation = Callable[[Tensor[F32, *S]], Tensor[F32, *S]]


def by_alias(act: Activation[*S], head: Callable[[Tensor[F32, B, 3]], Tensor[F32, B]]) -> None:
    assert_type(head(act(sa.ones((2, 3)))), Tensor[F32, 2])


class Outer(nn.Module):
    def __init__(self, act: Callable[[Tensor[F32, *S]], Tensor[F32, *S]]) -> None:
        self.inner = Mlp(act)


@dataclass
class Settings:
    act: Callable[[Tensor[F32, *S]], Tensor[F32, *S]]


class Declared(nn.Module):
    act: Callable[[Tensor[F32, *S]], Tensor[F32, *S]]

    def __init__(self, act: Callable[[Tensor[F32, *S]], Tensor[F32, *S]]) -> None:
        self.act = act


def chain(fs: Sequence[Callable[[Tensor[F32, *S]], Tensor[F32, *S]]], x: Tensor[F32, 3]) -> None:
    for f in fs:
        assert_type(f(x), Tensor[F32, 3])
    assert_type(fs[0](x), Tensor[F32, 3])


def fixed(f: Callable[[Tensor[F32, N]], Tensor[F32, N]], x: Tensor[F32, N]) -> None:
    f(sa.ones((3,)))  # E: shape has 3


def swish(x: Tensor[F32, *S]) -> Tensor[F32, *S]:
    return x * x.sigmoid()


def activations(x: Tensor[F32, 3]) -> None:
    assert_type(Mlp().start, Tensor[F32, 2, 3])
    assert_type(Mlp(swish, lambda y: y.repeat(2)).act(x), Tensor[F32, 3])
    assert_type(Settings(Tensor.gelu).act(x), Tensor[F32, 3])
    assert_type(Declared(nn.Dropout(0.1)).act(x), Tensor[F32, 3])
    Mlp(lambda y: y * y.tanh())
    Mlp(lambda y: y.softmax(-1))
    assert_type(sa.vmap(lambda y, k=2: [y * k])(x), list[Tensor[F32, 3]])
    Mlp(lambda *ys: ys[0])
    chain([swish, Tensor.tanh], x)
    by_alias(swish, lambda y: y.sum(1))
    Mlp(nn.Linear(3, 3, key=KEY))  # E: shape Linear
    Mlp(lambda y: y - y.mean(-1, keepdims=True))
    Mlp(Tensor.sum)  # E: shape the result of "act"
    Mlp(last=swish)  # E: shape the result of "last"
    Settings(lambda y: y[None])  # E: shape the result of "act"


class Head(Generic[N, M]):
    def __init__(self, apply: Callable[[Tensor[F32, N]], Tensor[F32, M]]) -> None:
        self.apply = apply


def heads() -> Head[3, 4]:
    doubling: Head[3, 6] = Head(lambda x: x.repeat(2))
    assert_type(doubling.apply(sa.ones((3,))), Tensor[F32, 6])
    return Head(nn.Linear(3, 4, key=KEY))


class Pool(Protocol):
    def halve(self, x: Tensor[F32, Mul[2, N]]) -> Tensor[F32, N]: ...


def protocol(pool: Pool) -> None:
    assert_type(pool.halve(sa.ones((6,))), Tensor[F32, 3])
    pool.halve(sa.ones((7,)))  # E: shape cannot be 2*N


class UNet(nn.Module, Generic[C]):
    inner: "UNet[Mul[2, C]] | None"

    def __init__(self, c: C, depth: int) -> None:
        self.down = nn.Conv2d(c, 2 * c, 2, 2, key=KEY)
        self.up = nn.Linear(2 * c, 4 * c, key=KEY)
        self.inner = UNet(2 * c, depth - 1) if depth else None

    def __call__(self, x: Tensor[F32, B, H, W, C]) -> Tensor[F32, B, H, W, C]:
        y = self.down(x)
        if self.inner is not None:
            self.inner(x)  # E: shape 2*C
            y = self.inner(y)
        return x + self.up(y).reshape(x.shape)

    def bottom(self, x: Tensor[F32, B, H, W, C]) -> Tensor[F32, B, Div[H, 2], Div[W, 2], Mul[2, C]]:
        return self.down(x)


def recursion(x: Tensor[F32, B, 8, 8, 3]) -> None:
    net = UNet(3, 2)
    assert_type(net(x), Tensor[F32, B, 8, 8, 3])
    assert net.inner is not None
    assert_type(net.inner.inner, UNet[12] | None)
    assert_type(net.inner(net.bottom(x)), Tensor[F32, B, 4, 4, 6])
