"""The models whose training steps `models.py` times, each with a batch and its loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import shapely_ad as sa
from shapely_ad import nn

HEADS = 4


@dataclass(frozen=True)
class Task:
    model: Any
    batch: tuple[Any, ...]
    optimizer: Any
    loss: Callable[..., Any] = lambda model, *batch: model(*batch)

    def trainer(self, jit: bool = True) -> Callable[[], Any]:
        """A function that takes one more step each time, and gives the loss before it."""

        def step(model: Any, state: Any, *batch: Any) -> Any:
            loss, grads = sa.value_and_grad(self.loss)(model, *batch)
            return loss, *self.optimizer.step(model, grads, state)

        run = sa.jit(step, donate=(0, 1)) if jit else step
        model = sa.tree_map(lambda weight: weight + 0.0, self.model)  # A copy to give up.
        state = self.optimizer.init(model)

        def train() -> Any:
            nonlocal model, state
            loss, model, state = run(model, state, *self.batch)
            return loss

        return train


class MLP(nn.Module):
    def __init__(self, widths: tuple[int, ...], key: sa.random.Key) -> None:
        keys = sa.random.split(key, len(widths) - 1)
        self.layers = [nn.Linear(widths[n], widths[n + 1], key=k) for n, k in enumerate(keys)]

    def __call__(self, x: Any, labels: Any) -> Any:
        for layer in self.layers[:-1]:
            x = layer(x).relu()
        return nn.cross_entropy(self.layers[-1](x), labels)


class CNN(nn.Module):
    """The network of `examples/digits_cnn.py`, without its running statistics."""

    def __init__(self, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 3)
        self.convs: list[Any] = [
            nn.Conv2d(1, 16, 3, padding="same", key=keys[0]),
            nn.Conv2d(16, 32, 3, padding="same", key=keys[1]),
        ]
        self.norms: list[Any] = [nn.BatchNorm(16), nn.BatchNorm(32)]
        self.output = nn.Linear(2 * 2 * 32, 10, key=keys[2])

    def __call__(self, x: Any, labels: Any) -> Any:
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = nn.max_pool(norm(conv(x), norm.init_state(), training=True)[0].relu(), 2)
        return nn.cross_entropy(self.output(x.flatten(1)), labels)


class Block(nn.Module):
    def __init__(self, width: int, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 3)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = nn.MultiHeadAttention(width, HEADS, key=keys[0], causal=True)
        self.up = nn.Linear(width, 4 * width, key=keys[1])
        self.down = nn.Linear(4 * width, width, key=keys[2])

    def __call__(self, x: Any) -> Any:
        x = x + self.attention(self.norm1(x))
        return x + self.down(self.up(self.norm2(x)).gelu())


class GPT(nn.Module):
    def __init__(self, vocab: int, length: int, width: int, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 4)
        self.tokens = nn.Embedding(vocab, width, key=keys[0])
        self.positions = sa.random.normal(keys[1], (length, width))
        self.blocks = [Block(width, key) for key in sa.random.split(keys[2], 4)]
        self.norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, vocab, key=keys[3])

    def __call__(self, ids: Any, labels: Any) -> Any:
        x: Any = self.tokens(ids) + self.positions
        for block in self.blocks:
            x = block(x)
        return nn.cross_entropy(self.output(self.norm(x)), labels)


class BagOfIds(nn.Module):
    """Classifies the mean of some rows of a large table."""

    def __init__(self, rows: int, width: int, classes: int, key: sa.random.Key) -> None:
        keys = sa.random.split(key)
        self.table = nn.Embedding(rows, width, key=keys[0], sparse=True)
        self.output = nn.Linear(width, classes, key=keys[1])

    def __call__(self, ids: Any, labels: Any) -> Any:
        return nn.cross_entropy(self.output(self.table(ids).mean(1)), labels)


def _integers(seed: int, high: int, *shape: int) -> Any:
    return sa.random.randint(sa.random.key(seed), shape, 0, high)


def mlp(batch: int = 256, widths: tuple[int, ...] = (784, 512, 512, 10)) -> Task:
    x = sa.random.normal(sa.random.key(1), (batch, widths[0]))
    labels = _integers(2, widths[-1], batch)
    return Task(MLP(widths, sa.random.key(0)), (x, labels), sa.optim.AdamW(1e-4))


def cnn(batch: int = 64) -> Task:
    x = sa.random.normal(sa.random.key(1), (batch, 8, 8, 1))
    return Task(CNN(sa.random.key(0)), (x, _integers(2, 10, batch)), sa.optim.AdamW(1e-4))


def gpt(batch: int = 8, length: int = 128, width: int = 128, vocab: int = 1000) -> Task:
    ids, labels = (_integers(seed, vocab, batch, length) for seed in (1, 2))
    return Task(GPT(vocab, length, width, sa.random.key(0)), (ids, labels), sa.optim.AdamW(1e-4))


def bag_of_ids(rows: int = 1_000_000, width: int = 64, batch: int = 1024, bag: int = 32) -> Task:
    ids, labels = _integers(1, rows, batch, bag), _integers(2, 10, batch)
    return Task(BagOfIds(rows, width, 10, sa.random.key(0)), (ids, labels), sa.optim.SGD(10.0))
