"""A recommender that scores an item against the mean of the items in a user's history.

Each generated user likes one genre, which the model is never told. Histories differ in length, and
a step updates only the rows of the tables that its batch looks up.

python examples/recommender.py [--steps 500]
"""

import argparse
from dataclasses import dataclass
from typing import Final

from placement import HOST, Place, parse_with_place
from tqdm import tqdm

import shapely_ad as sa
from shapely_ad import F32, I64, Index, Tensor, nn


class Candidate(sa.Axis): ...


class Entry(sa.Axis): ...


class Item(sa.Axis): ...


class User(sa.Axis): ...


class Width(sa.Axis): ...


CANDIDATES: Final = Candidate(20)
ITEMS: Final = Item(20_000)
USERS: Final = User(256)
WIDTH: Final = Width(32)
GENRES: Final = 100
LONGEST_HISTORY: Final = 30


@dataclass(frozen=True)
class Batch:
    """All histories end to end, and for each user some items, of which they chose the first."""

    history: Tensor[Index[Item], Entry]
    offsets: Tensor[I64, User]
    candidates: Tensor[Index[Item], User, Candidate]


def generate(key: sa.random.Key) -> Batch:
    """An item's genre is its number modulo `GENRES`."""
    keys = sa.random.split(key, 5)
    genres = sa.random.randint(keys[0], (USERS,), 0, GENRES)
    lengths = sa.random.randint(keys[1], (USERS,), 1, LONGEST_HISTORY + 1)
    owners = sa.arange(USERS).repeat_interleave(lengths, 0).realize(Entry)
    history = sa.random.randint(keys[2], owners.shape, 0, ITEMS // GENRES) * GENRES + genres[owners]
    chosen = sa.random.randint(keys[3], (USERS,), 0, ITEMS // GENRES) * GENRES + genres
    candidates = sa.random.randint(keys[4], (USERS, CANDIDATES), 0, ITEMS).at[:, 0].set(chosen)
    offsets = lengths.cumsum(0) - lengths
    return Batch(sa.indices(history, ITEMS), offsets, sa.indices(candidates, ITEMS))


class Recommender(nn.Module):
    def __init__(self, key: sa.random.Key) -> None:
        seen_key, offered_key = sa.random.split(key)
        self.seen = 0.01 * sa.random.normal(seen_key, (ITEMS, WIDTH))
        offered = nn.Embedding(ITEMS, WIDTH, key=offered_key, sparse=True)
        self.offered = sa.replace(offered, weight=0.01 * offered.weight)

    def __call__(self, batch: Batch) -> Tensor[F32, User, Candidate]:
        tastes = nn.embedding_bag(self.seen, batch.history, batch.offsets, "mean", sparse=True)
        return (self.offered(batch.candidates) @ tastes[:, :, None]).squeeze(2)


def loss(model: Recommender, batch: Batch) -> Tensor[F32]:
    return -model(batch).log_softmax(Candidate)[:, 0].mean()


def hit_rate(model: Recommender, batch: Batch) -> float:
    """How often the chosen item gets the highest score."""
    return (model(batch).argmax(Candidate) == 0).astype(F32).mean().item()


def run(steps: int, place: Place = HOST) -> None:
    model_key, train_key, test_key = sa.random.split(sa.random.key(0), 3)
    model, held_out = place(Recommender(model_key)), generate(test_key)
    print(f"hit rate before training: {hit_rate(model, held_out):.1%}", flush=True)

    optimizer = sa.optim.Adam(0.02)
    state = optimizer.init(model)
    for key in (progress := tqdm(sa.random.split(train_key, steps), desc="training")):
        value, grads = sa.value_and_grad(loss)(model, generate(key))
        model, state = optimizer.step(model, grads, state)
        progress.set_postfix(loss=f"{value.item():.2f}", refresh=False)

    positions, _ = sa.sparse.stored_rows(sa.grad(loss)(model, held_out).seen)
    print(f"a gradient stores {(positions >= 0).sum().item():,} of the table's {ITEMS:,} rows")
    print(f"hit rate among {CANDIDATES:d} candidates: {hit_rate(model, held_out):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500)
    args, where = parse_with_place(parser)
    if args.steps < 1:
        parser.error(f"--steps must be at least 1, but is {args.steps}")
    run(args.steps, where)
