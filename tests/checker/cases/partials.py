"""Functions and classes under other names, and with some of their arguments bound."""

from collections.abc import Callable
from functools import partial
from typing import Generic, assert_type

from prelude import KEY, B, D, N, S

import shapely_ad as sa
from shapely_ad import F32, Mul, Tensor, nn

zeros = sa.zeros
cat, pile = sa.concat, sa.stack
average = Tensor.mean
batched, gradient = sa.vmap, sa.grad
Conv = nn.Conv2d
side_by_side = partial(sa.concat, axis=1)
conv3 = partial(nn.Conv2d, size=3, padding="same", key=KEY)


def wide(a: Tensor[F32, N], b: Tensor[F32, Mul[2, N]], scale: float = 1.0) -> Tensor[F32, N]:
    return a + b[::2] * scale


def make(n: N = sa.default(4)) -> Tensor[F32, N]:
    return sa.ones((n,))


def norm(x: Tensor[F32, N]) -> Tensor[F32]:
    return x @ x


six = partial(wide, b=sa.ones((6,)))


def aliases(x: Tensor[F32, 2, 3]) -> None:
    pool, linear, softmax, other = nn.max_pool, nn.Linear, Tensor.softmax, wide
    assert_type(zeros((2, 3)), Tensor[F32, 2, 3])
    assert_type(cat([x, x[:1]]), Tensor[F32, 3, 3])
    assert_type(pile([x, x]), Tensor[F32, 2, 2, 3])
    assert_type(average(x, 0), Tensor[F32, 3])
    assert_type(batched(norm)(x), Tensor[F32, 2])
    assert_type(gradient(norm)(x[0]), Tensor[F32, 3])
    assert_type(pool(Conv(3, 4, 3, key=KEY)(zeros((1, 6, 6, 3))), 2), Tensor[F32, 1, 2, 2, 4])
    assert_type(linear(3, 5, key=KEY)(x), Tensor[F32, 2, 5])
    assert_type(other(x[0], x.flatten()), Tensor[F32, 3])
    cat([x, x.T])  # E: shape concat
    softmax(x, 2)  # E: shape axis


class Block(nn.Module, Generic[D]):
    def __init__(self, width: D, rate: float = 0.0) -> None:
        self.act = Tensor.relu
        self.join = sa.concat
        self.norm = nn.LayerNorm
        self.project = partial(nn.Linear, width, key=KEY)
        self.blank = partial(sa.zeros, (width, 2 * width))

    def __call__(self, x: Tensor[F32, B, D]) -> Tensor[F32, B, Mul[2, D]]:
        assert_type(self.norm(3), nn.LayerNorm[3])
        assert_type(self.project(2)(x), Tensor[F32, B, 2])
        return self.act(self.join((x, x), axis=1))


class Holder:
    def __init__(self) -> None:
        self.block = Block

    def build(self) -> None:
        assert_type(self.block(3), Block[3])


def of_ops(x: Tensor[F32, 2, 3], image: Tensor[F32, 1, 8, 8, 3]) -> None:
    assert_type(side_by_side([x, x[:, :1]]), Tensor[F32, 2, 4])
    assert_type(side_by_side([x, x], axis=0), Tensor[F32, 4, 3])
    assert_type(partial(sa.concat, [x, x[:1]])(), Tensor[F32, 3, 3])
    assert_type(partial(Tensor.sum, axis=-1, keepdims=True)(x), Tensor[F32, 2, 1])
    assert_type(partial(sa.einsum, "ij,kj->ik")(x, x), Tensor[F32, 2, 2])
    assert_type(conv3(3, 4)(image), Tensor[F32, 1, 8, 8, 4])
    assert_type(partial(conv3, 3, stride=2)(4)(image), Tensor[F32, 1, 4, 4, 4])
    assert_type(partial(nn.Linear(3, 5, key=KEY))(x), Tensor[F32, 2, 5])
    assert_type(Block(3).project(5), nn.Linear[3, 5])
    assert_type(Block(3).blank(), Tensor[F32, 3, 6])
    side_by_side([x, x.T])  # E: shape concat
    conv3(4, 4)(image)  # E: shape Conv2d
    conv3(3)  # E: call-arg c_out
    partial(sa.concat, along=1)  # E: call-arg along


def twice(f: Callable[[Tensor[F32, N]], Tensor[F32, N]], x: Tensor[F32, N]) -> None: ...
def anywhere(f: Callable[[Tensor[F32, *S]], Tensor[F32, *S]]) -> None: ...


def of_functions(x: Tensor[F32, 3], flag: bool) -> None:
    assert_type(six(x), Tensor[F32, 3])
    assert_type(partial(six, scale=2.0)(x), Tensor[F32, 3])
    assert_type(six(x[1:], b=sa.ones((4,))), Tensor[F32, 2])
    assert_type(partial(make)(), Tensor[F32, 4])
    assert_type(partial(Block, rate=0.5)(3), Block[3])
    assert_type(partial(Block, 3)(), Block[3])
    assert_type(partial(Block(3).__call__)(x[None]), Tensor[F32, 1, 6])
    assert_type(sa.vmap(six)(x[None]), Tensor[F32, 1, 3])
    assert_type(nn.Sequential(six, partial(Tensor.unsqueeze, axis=0))(x), Tensor[F32, 1, 3])
    twice(six, x)
    anywhere(partial(Tensor.softmax, axis=-1))
    six(x[1:])  # E: shape 2*N
    twice(six, x[1:])  # E: shape 2*N
    partial(wide, scale="large")  # E: arg-type scale


@partial(sa.vmap, in_axes=(None, 0))
def score(w: Tensor[F32, D], x: Tensor[F32, D]) -> Tensor[F32]:
    return w @ x


class Model:
    @partial(sa.jit, donate=())
    def double(self, x: Tensor[F32, N]) -> Tensor[F32, Mul[2, N]]:
        return x.repeat(2)


@partial(sa.grad, has_aux=True)
def slope(x: Tensor[F32, N]) -> tuple[Tensor[F32], Tensor[F32, 1, N]]:
    return x.sum(), x[None]


def of_transforms(x: Tensor[F32, 2, 3]) -> None:
    assert_type(score(x[0], x), Tensor[F32, 2])
    assert_type(Model().double(x[0]), Tensor[F32, 6])
    assert_type(slope(x[0]), tuple[Tensor[F32, 3], Tensor[F32, 1, 3]])
    assert_type(partial(sa.vmap, in_axes=1)(lambda v: v[1:])(x), Tensor[F32, 3, 1])
    score(x[0], x.T)  # E: shape has 2


def without_tensors() -> None:
    assert_type(partial(int, base=2)("1"), int)
    partial(divmod, 1)(2)
    partial(str.upper)(1)  # E: arg-type upper
