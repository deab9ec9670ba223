"""One typed block inside a PyTorch model, which `torch.optim` trains as a whole.

The weights stay PyTorch's. `sa.wrap` and `unwrap` cross over with no copy, inside its autograd.
"""

# mypy: allow-subclassing-any

from typing import TypeVar

import torch

import shapely_ad as sa
from shapely_ad import F32, Tensor


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


class Width(sa.Axis): ...


B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
D = TypeVar("D", bound=int)


def pooled(
    x: Tensor[F32, B, T, D], keys: Tensor[F32, D, D], query: Tensor[F32, D]
) -> Tensor[F32, B, D]:
    """Each sequence as one vector: a mean of its positions, weighted by attention."""
    weights = ((x @ keys).tanh() @ query).softmax(1)
    return (weights[:, :, None] * x).sum(1)


class Classifier(torch.nn.Module):
    def __init__(self, vocab: int, width: int, classes: int) -> None:
        super().__init__()
        self.embed = torch.nn.Embedding(vocab, width)
        self.keys = torch.nn.Parameter(torch.randn(width, width) / width**0.5)
        self.query = torch.nn.Parameter(torch.randn(width) / width**0.5)
        self.output = torch.nn.Linear(width, classes)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        x = sa.wrap(self.embed(ids)).realize(Batch, Time, Width, dtype=F32)
        keys = sa.wrap(self.keys).realize(Width, Width, dtype=F32)
        query = sa.wrap(self.query).realize(Width, dtype=F32)
        return self.output(pooled(x, keys, query).unwrap())


def sequences(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each is noise but for one token, which is its class."""
    ids, labels = torch.randint(4, 20, (count, 12)), torch.randint(4, (count,))
    return ids.scatter(1, torch.randint(12, (count, 1)), labels[:, None]), labels


def main() -> None:
    torch.manual_seed(0)
    model = Classifier(vocab=20, width=16, classes=4)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(100):
        ids, labels = sequences(64)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(ids), labels).backward()
        optimizer.step()
    ids, labels = sequences(1000)
    print(f"held-out accuracy: {(model(ids).argmax(1) == labels).float().mean():.1%}")


if __name__ == "__main__":
    main()
