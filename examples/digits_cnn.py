"""A convolutional network that reads scikit-learn's 8 by 8 handwritten digits.

It saves a checkpoint after each epoch. Stop it and run it again, and it carries on from there.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Generic, Literal, TypeAlias, TypeVar

from placement import HOST, Place, parse_with_place
from sklearn.datasets import load_digits
from tqdm import trange

import shapely_ad as sa
from shapely_ad import F32, I64, Index, Tensor, nn


class Batch(sa.Axis): ...


class Digit(sa.Axis): ...


class Image(sa.Axis): ...


N = TypeVar("N", bound=int)
Statistics: TypeAlias = tuple[nn.BatchNormState[Literal[16]], nn.BatchNormState[Literal[32]]]

DIGITS: Final = Digit(10)
OPTIMIZER: Final = sa.optim.AdamW(sa.optim.exponential_decay(5e-3, 0.7, every=50))


@dataclass(frozen=True)
class Dataset(Generic[N]):
    images: Tensor[F32, N, 8, 8, 1]
    labels: Tensor[Index[Digit], N]


class CNN(nn.Module):
    def __init__(self, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 3)
        self.conv1 = nn.Conv2d(1, 16, 3, padding="same", key=keys[0])
        self.norm1 = nn.BatchNorm(16)
        self.conv2 = nn.Conv2d(16, 32, 3, padding="same", key=keys[1])
        self.norm2 = nn.BatchNorm(32)
        self.output = nn.Linear(2 * 2 * 32, DIGITS, key=keys[2])

    def __call__(
        self, images: Tensor[F32, N, 8, 8, 1], statistics: Statistics, *, training: bool
    ) -> tuple[Tensor[F32, N, Digit], Statistics]:
        x, first = self.norm1(self.conv1(images), statistics[0], training=training)
        x = nn.max_pool(x.relu(), 2)  # (N, 4, 4, 16)
        x, second = self.norm2(self.conv2(x), statistics[1], training=training)
        x = nn.max_pool(x.relu(), 2)  # (N, 2, 2, 32)
        return self.output(x.flatten(1)), (first, second)


@dataclass(frozen=True)
class Checkpoint:
    """All that training needs to carry on exactly where it stopped."""

    model: CNN
    statistics: Statistics
    optimizer_state: sa.optim.State[CNN]
    epochs: Tensor[I64]


def fresh_start() -> Checkpoint:
    model = CNN(sa.random.key(0))
    statistics = model.norm1.init_state(), model.norm2.init_state()
    return Checkpoint(model, statistics, OPTIMIZER.init(model), sa.tensor(0))


def loss(model: CNN, statistics: Statistics, batch: Dataset[N]) -> tuple[Tensor[F32], Statistics]:
    logits, statistics = model(batch.images, statistics, training=True)
    return nn.cross_entropy(logits, batch.labels), statistics


def train_epoch(start: Checkpoint, data: Dataset[N]) -> Checkpoint:
    model, statistics, state = start.model, start.statistics, start.optimizer_state
    shuffle = sa.random.key(start.epochs.item())
    for images, labels in sa.batches(data.images, data.labels, size=Batch(64), key=shuffle):
        grads, statistics = sa.grad(loss, has_aux=True)(model, statistics, Dataset(images, labels))
        model, state = OPTIMIZER.step(model, grads, state)
    return Checkpoint(model, statistics, state, start.epochs + 1)


def accuracy(checkpoint: Checkpoint, data: Dataset[N]) -> Tensor[F32]:
    logits, _ = checkpoint.model(data.images, checkpoint.statistics, training=False)
    return (logits.argmax(Digit) == data.labels).astype(F32).mean()


def load_data() -> tuple[Dataset[int], Dataset[int]]:
    """Four fifths of the images to train on, and a fifth held out."""
    digits = load_digits()
    images = sa.tensor(digits.images / 16, F32).realize(Image, 8, 8).unsqueeze(-1)
    labels = sa.indices(digits.target, into=DIGITS).realize(Image)
    order = sa.random.permutation(sa.random.key(0), images.shape[0])
    cut = order.shape[0] // 5
    seen, held_out = order[cut:], order[:cut]
    return Dataset(images[seen], labels[seen]), Dataset(images[held_out], labels[held_out])


def run(path: Path, epochs: int, place: Place = HOST) -> None:
    seen, held_out = load_data()
    checkpoint = place(fresh_start())
    if path.exists():
        checkpoint = sa.load(path, like=checkpoint)
        print(f"resuming from {path}, after epoch {checkpoint.epochs.item()}")
    for _ in trange(checkpoint.epochs.item(), epochs, desc="training", unit="epoch"):
        checkpoint = train_epoch(checkpoint, seen)
        sa.save(path, checkpoint)
    print(f"held-out accuracy: {accuracy(checkpoint, held_out).item():.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, default="digits.safetensors", metavar="FILE")
    parser.add_argument("--epochs", type=int, default=8, help="in all, with those already done")
    args, place = parse_with_place(parser)
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    try:
        run(args.checkpoint, args.epochs, place)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
