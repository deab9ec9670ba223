# mypy: enable-error-code="shape-unchecked"
"""What `replace`, `tree_map` and `vmap` make of containers, records and modules."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypedDict, TypeVar, assert_type
from typing import Literal as L

from prelude import KEY, B, D, M, N, Real, S

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Index, Mul, Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


def before_the_class(net: "Net") -> None:
    sa.replace(net, head=nn.Linear(3, 2, key=KEY))  # E: shape has 2 where "head" has 10


class Net(nn.Module):
    def __init__(self) -> None:
        self.head = nn.Linear(3, 10, key=KEY)
        self.conv = nn.Conv2d(3, 4, 3, key=KEY)
        self.blocks = [nn.Linear(3, 3, key=KEY) for _ in range(2)]
        self.named = {"a": sa.ones((3,))}
        self.pair = (sa.ones((2,)), sa.ones((3,)))
        self.tail = nn.Sequential(nn.Linear(3, 4, key=KEY), Tensor.relu, nn.Dropout(0.1))
        self.gain: Tensor[F32, 3] | None = None
        self.rate = 0.1


class Classifier(nn.Module, Generic[D, N]):
    def __init__(self, width: D, classes: N) -> None:
        self.body = nn.Linear(width, 2 * width, key=KEY)
        self.head = nn.Linear(2 * width, classes, key=KEY)

    def with_classes(self, classes: M) -> "Classifier[D, M]":
        return sa.replace(self, head=nn.Linear(self.body.bias.shape[0], classes, key=KEY))


class UNet(nn.Module, Generic[D]):
    down: nn.Linear[D, Mul[2, D]]
    inner: "UNet[Mul[2, D]] | None"


@dataclass(frozen=True)
class Config(Generic[D]):
    width: D
    depth: int


class Stats(NamedTuple, Protocol, Generic[*S]):
    mean: Tensor[F32, *S]
    label: str = ""


@dataclass(frozen=True)
class Moments(Generic[Real, *S]):
    first: Tensor[Real, *S]
    second: Tensor[Real, *S]


@dataclass(frozen=True)
class Rows(Generic[B]):
    x: Tensor[F32, B, 3]
    y: Tensor[Index[3], B]


class Example(TypedDict):
    x: Tensor[F32, 3]
    y: Tensor[I64]


class Examples(TypedDict, Generic[B]):
    x: Tensor[F32, B, 3]
    y: Tensor[I64, B]


def replacing(net: Net, layer: nn.Linear[3, 4], u: Tensor[F32, int], anything: Any) -> None:
    same = nn.Linear(3, 3, key=KEY)
    assert_type(sa.replace(net, head=nn.Linear(3, 10, key=KEY), rate=1), Net)
    sa.replace(net, blocks=[same], named={"b": sa.ones((3,))}, pair=net.pair, tail=net.tail)
    sa.replace(net, blocks=[], gain=None, conv=nn.Conv2d(3, 4, 3, key=KEY))
    sa.replace(net, gain=sa.ones((3,)))
    sa.replace(net, head=layer)  # E: shape has 4 where "head" has 10
    sa.replace(net, blocks=[same, layer])  # E: shape has 4
    sa.replace(net, named={"a": sa.ones((4,))})  # E: shape has 4
    sa.replace(net, pair=(sa.ones((3,)), sa.ones((2,))))  # E: shape has 3
    sa.replace(net, gain=sa.ones((4,)))  # E: shape has 4
    sa.replace(net, conv=nn.Conv2d(3, 4, 5, key=KEY))  # E: shape is 5
    sa.replace(net, conv=nn.Conv2d(3, 4, 3, padding="same", key=KEY))  # E: shape valid
    sa.replace(net, head=None)  # E: arg-type not "None"
    sa.replace(net, head=nn.LayerNorm(3))  # E: arg-type LayerNorm
    sa.replace(layer, weight=layer.weight.T)  # E: shape has 4 where "weight" has 3
    sa.replace(layer, bias=layer.bias.astype(F64))  # E: shape-dtype differ
    sa.replace(layer, weight=same.weight, bias=same.bias)  # E: shape has 3
    sa.replace(layer, wieght=layer.weight)  # E: arg-type no field "wieght". It has bias, weight
    sa.replace(layer, bias=u)  # E: shape-unchecked int must equal 4
    sa.replace(net, head=anything)  # E: shape-unchecked "head" must be
    sa.replace(net, **anything)  # E: shape-unchecked which fields
    sa.replace(net.conv, stride=2)  # E: shape-unchecked no longer known


class Projection(Protocol):
    def __call__(self, x: Tensor[F32, 3], /) -> Tensor[F32, 4]: ...


class Pluggable(nn.Module):
    project: Projection
    act: Callable[[Tensor[F32, 4]], Tensor[F32, 4]]


def plugging(model: Pluggable) -> None:
    sa.replace(model, project=nn.Linear(3, 4, key=KEY), act=lambda v: v * 2)
    sa.replace(model, act=Tensor.tanh)
    sa.replace(model, project=nn.Linear(3, 5, key=KEY))  # E: shape cannot serve as "project"
    sa.replace(model, act=lambda v: v[1:])  # E: shape it gives F32 (3,)


def resizing(
    model: Classifier[3, 10], config: Config[3], rows: Rows[2], stats: Stats[L[3]]
) -> None:
    assert_type(sa.replace(model, head=nn.Linear(6, 2, key=KEY)), Classifier[3, 2])
    assert_type(sa.replace(config, width=5), Config[5])
    assert_type(sa.replace(config, depth=5), Config[3])
    assert_type(sa.replace(stats, mean=stats.mean * 2), Stats[L[3]])
    sa.replace(model, head=nn.Linear(5, 2, key=KEY))  # E: shape has 5
    sa.replace(model, body=nn.Linear(4, 8, key=KEY))  # E: shape has 4
    sa.replace(rows, y=rows.y + 1)  # E: shape-dtype sa.indices
    dataclasses.replace(rows, x=sa.ones((5, 3)))  # E: arg-type
    stats._replace(mean=sa.ones((5,)))  # E: shape has 5


def containers(batch: dict[str, Tensor[F32, 5, 3]], rows: Examples[5]) -> None:
    x = batch["x"]
    assert_type(sa.tree_map(lambda t: t[0], batch), dict[str, Tensor[F32, 3]])
    assert_type(sa.tree_map(Tensor.relu, [x]), list[Tensor[F32, 5, 3]])
    assert_type(sa.tree_map(lambda t: t[0], rows), Example)
    assert_type(
        sa.tree_map(lambda a, b: (a + b)[None], (x, [x[0]], 1.0), (x, [x[1]], 1.0)),
        tuple[Tensor[F32, 1, 5, 3], list[Tensor[F32, 1, 3]], float],
    )
    sa.tree_map(lambda t: t.sum(1), rows)  # E: shape axis
    sa.tree_map(lambda a, b: a + b, [x], [x.T])  # E: shape do not broadcast
    sa.tree_map(lambda t: t.sum(1) if t.ndim == 2 else t, rows)  # E: shape-unchecked branch


def records(moments: Moments[F32, L[2], L[3]], rows: Rows[5], layer: nn.Linear[3, 4]) -> None:
    assert_type(sa.tree_map(lambda t: t.T.astype(F64), moments), Moments[F64, L[3], L[2]])
    assert_type(sa.tree_map(lambda t: t[:2], rows), Rows[2])
    assert_type(sa.tree_map(lambda t: t[..., :2], layer), nn.Linear[3, 2])
    sa.tree_map(lambda t: t[0], layer)  # E: shape-unchecked no type describes
    assert_type(sa.tree_map(lambda t: t.astype(F64), layer), nn.Linear[3, 4, F64])
    sa.tree_map(lambda t: t > 0, layer)  # E: shape-unchecked no type describes
    other = nn.Linear(3, 5, key=KEY)
    sa.tree_map(lambda a, b: a + b, (layer.bias,), (other.bias,))  # E: shape do not broadcast
    sa.tree_map(lambda a, b: a + b, nn.LayerNorm(3), nn.LayerNorm(4))  # E: shape do not broadcast


def descend(net: Net, unet: UNet[D], model: Model, lr: float, rate: Tensor[F32]) -> None:
    assert_type(sa.tree_map(lambda p, g: p - lr * g, net, net), Net)
    assert_type(sa.tree_map(lambda p, g: p - rate * g, net, net), Net)
    assert_type(sa.tree_map(lambda p, g: p - lr * g, unet, unet), UNet[D])
    assert_type(sa.tree_map(lambda p, g: p - lr * g.clip(-1, 1), model, model), Model)
    assert_type(sa.tree_map(sa.zeros_like, net), Net)
    assert_type(sa.tree_map(lambda p, g: sa.where(g > 0, p, g), net, net), Net)
    assert_type(sa.tree_map(lambda p: sa.zeros_like(p), net), Net)
    sa.tree_map(lambda p: p.sum(), model)  # E: shape-unchecked no type describes


def summary(x: Tensor[F32, N, D]) -> Stats[D]:
    return Stats(x.mean(0))


def spread(moments: Moments[F32, D]) -> Tensor[F32, D]:
    return moments.second - moments.first**2


def example(x: Tensor[F32, 3]) -> Example:
    return {"x": x, "y": sa.zeros((), I64)}


def mapping(x: Tensor[F32, 5, 4, 3], moments: Moments[F32, L[5], L[3]], rows: Examples[5]) -> None:
    assert_type(sa.vmap(summary)(x).mean, Tensor[F32, 5, 3])
    assert_type(sa.vmap(spread)(moments), Tensor[F32, 5, 3])
    assert_type(sa.vmap(lambda v: Moments(v, v))(x), Moments[F32, L[5], L[4], L[3]])
    assert_type(sa.vmap(example)(x[0])["y"], Tensor[I64, 4])
    assert_type(sa.vmap(lambda row: row["x"].sum())(rows), Tensor[F32, 5])
    assert_type(sa.jacrev(summary)(x[0]).mean, Tensor[F32, 3, 4, 3])
    assert_type(sa.jacrev(example)(x[0, 0])["y"], Tensor[I64])
    sa.vmap(lambda m, v: spread(m))(moments, x[0])  # E: shape mapped axis
    sa.vmap(lambda v: nn.LayerNorm(3))(x)  # E: shape-unchecked no type describes
    sa.vmap(summary, None)(x[0])  # E: shape no tensor is mapped


class Custom(nn.Module):
    @sa.custom_vjp  # E: shape-unchecked only calls of a plain function
    def method(self, x: Tensor[F32, N]) -> Tensor[F32, N]:
        return x


def rotate(x: Tensor[F32, B, M, N]) -> Tensor[F32, M, N, B]:
    return x.permute(1, 2, 0)


def repeated(x: Tensor[F32, 2, 2, 3], act: Callable[[Tensor[F32, 3]], Tensor[F32, 3]]) -> None:
    assert_type(nn.Sequential(*[act for _ in range(3)])(x[0, 0]), Tensor[F32, 3])
    y = nn.Sequential(*[rotate for _ in range(3)])(x)  # E: shape-unchecked each layer
    assert_type(y, Tensor[F32, int, int, int])
