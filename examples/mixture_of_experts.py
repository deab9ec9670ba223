"""A language model over bytes, in which a router sends each example to two of eight experts.

python examples/mixture_of_experts.py [--text FILE] [--steps 500]
"""

import argparse
from pathlib import Path
from pydoc_data.topics import topics
from typing import Final, TypeVar

from placement import HOST, Place, parse_with_place
from tqdm import tqdm

import shapely_ad as sa
from shapely_ad import F32, I64, Index, Tensor, nn


class Batch(sa.Axis): ...


class Byte(sa.Axis): ...


class Context(sa.Axis): ...


class Expert(sa.Axis): ...


class Routed(sa.Axis): ...


class Text(sa.Axis): ...


class Top(sa.Axis): ...


class Width(sa.Axis): ...


B = TypeVar("B", bound=int)
N = TypeVar("N", bound=int)

BATCH: Final = Batch(256)
BYTES: Final = Byte(256)
CONTEXT: Final = Context(8)
EXPERTS: Final = Expert(8)
TOP: Final = Top(2)
WIDTH: Final = Width(96)
EMBED: Final = 16
HIDDEN: Final = 128
HELD_OUT: Final = Batch(4000)
MIN_BYTES: Final = 1000


class FeedForward(nn.Module):
    def __init__(self, key: sa.random.Key) -> None:
        up_key, down_key = sa.random.split(key)
        self.up = nn.Linear(WIDTH, HIDDEN, key=up_key)
        self.down = nn.Linear(HIDDEN, WIDTH, key=down_key)

    def __call__(self, x: Tensor[F32, B, Width]) -> Tensor[F32, B, Width]:
        return self.down(self.up(x).relu())


class Mixture(nn.Module):
    def __init__(self, key: sa.random.Key) -> None:
        router_key, experts_key = sa.random.split(key)
        self.router = nn.Linear(WIDTH, EXPERTS, key=router_key)
        self.experts = [FeedForward(part) for part in sa.random.split(experts_key, EXPERTS)]

    def route(
        self, x: Tensor[F32, B, Width]
    ) -> tuple[Tensor[F32, B, Top], Tensor[Index[Expert], B, Top]]:
        """Each row's experts, and their weights, which add up to 1."""
        logits, chosen = self.router(x).top_k(TOP, Expert)
        return logits.softmax(Top), chosen

    def __call__(self, x: Tensor[F32, B, Width]) -> Tensor[F32, B, Width]:
        """Each expert sees only the rows that chose it."""
        weights, chosen = self.route(x)
        out = sa.zeros_like(x)
        for number, expert in enumerate(self.experts):
            found = (chosen == number).nonzero().realize(Routed, 2)
            rows, slots = found[:, 0], found[:, 1]
            out = out.at[rows].add(weights[rows, slots, None] * expert(x[rows]))
        return out

    def dense(self, x: Tensor[F32, B, Width]) -> Tensor[F32, B, Width]:
        """The same result, with every expert run on every row."""
        weights, chosen = self.route(x)
        gates = sa.zeros((x.shape[0], EXPERTS)).scatter_add(chosen, weights)
        out = sa.zeros_like(x)
        for number, expert in enumerate(self.experts):
            out = out + gates[:, number, None] * expert(x)
        return out

    def imbalance(self, x: Tensor[F32, B, Width]) -> Tensor[F32]:
        """The Switch Transformer's penalty, which is 1 when the experts share the rows evenly."""
        chosen = self.route(x)[1]
        shares = sa.bincount(chosen, EXPERTS).astype(F32) / chosen.numel()
        return EXPERTS * (shares * self.router(x).softmax(Expert).mean(0)).sum()


class Model(nn.Module):
    def __init__(self, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 4)
        self.embedding = nn.Embedding(BYTES, EMBED, key=keys[0])
        self.input = nn.Linear(CONTEXT * EMBED, WIDTH, key=keys[1])
        self.mixture = Mixture(keys[2])
        self.output = nn.Linear(WIDTH, BYTES, key=keys[3])

    def encode(self, contexts: Tensor[Index[Byte], B, Context]) -> Tensor[F32, B, Width]:
        return self.input(sa.rearrange(self.embedding(contexts), "b t e -> b (t e)"))

    def __call__(self, x: Tensor[F32, B, Width]) -> Tensor[F32, B, Byte]:
        return self.output(x + self.mixture(x))


def windows(
    text: Tensor[Index[Byte], N], starts: Tensor[I64, B]
) -> tuple[Tensor[Index[Byte], B, Context], Tensor[Index[Byte], B]]:
    """The context that begins at each start, and the byte that follows it."""
    return text[starts[:, None] + sa.arange(CONTEXT)], text[starts + CONTEXT]


def loss(
    model: Model, contexts: Tensor[Index[Byte], B, Context], targets: Tensor[Index[Byte], B]
) -> Tensor[F32]:
    x = model.encode(contexts)
    return nn.cross_entropy(model(x), targets) + 0.01 * model.mixture.imbalance(x)


def train(model: Model, text: Tensor[Index[Byte], N], steps: int, key: sa.random.Key) -> Model:
    optimizer = sa.optim.AdamW(sa.optim.cosine_decay(0.005, steps))
    state = optimizer.init(model)
    for step_key in (progress := tqdm(sa.random.split(key, steps), desc="training")):
        starts = sa.random.randint(step_key, (BATCH,), 0, len(text) - CONTEXT)
        value, grads = sa.value_and_grad(loss)(model, *windows(text, starts))
        model, state = optimizer.step(model, grads, state)
        progress.set_postfix(loss=f"{value.item():.2f}", refresh=False)
    return model


def run(text: bytes, steps: int, place: Place = HOST) -> None:
    """Train on all but the last tenth of the text, and report on that tenth."""
    cut = len(text) * 9 // 10
    seen = sa.indices(list(text[:cut]), BYTES).realize(Text)
    rest = sa.indices(list(text[cut:]), BYTES).realize(Text)
    keys = sa.random.split(sa.random.key(0), 3)
    model = train(place(Model(keys[0])), seen, steps, keys[1])

    starts = sa.random.randint(keys[2], (HELD_OUT,), 0, rest.shape[0] - CONTEXT)
    contexts, targets = windows(rest, starts)
    x = model.encode(contexts)
    gap = (model.mixture(x) - model.mixture.dense(x)).abs().max()
    print(f"held-out loss: {nn.cross_entropy(model(x), targets).item():.3f} nats per byte")
    print(f"rows for each expert: {sa.bincount(model.mixture.route(x)[1], EXPERTS).tolist()}")
    print(f"largest difference from the dense computation: {gap.item():.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, metavar="FILE", help="default: Python's help topics")
    parser.add_argument("--steps", type=int, default=500)
    options, place = parse_with_place(parser)
    if options.steps < 1:
        parser.error(f"--steps must be at least 1, but is {options.steps}")
    try:
        text = options.text.read_bytes() if options.text else "\n".join(topics.values()).encode()
    except OSError as error:
        parser.error(f"cannot read {options.text}: {error.strerror}")
    if len(text) < MIN_BYTES:
        parser.error(f"{options.text} is too short: {len(text)} bytes, of {MIN_BYTES} needed")
    run(text, options.steps, place)


if __name__ == "__main__":
    main()
