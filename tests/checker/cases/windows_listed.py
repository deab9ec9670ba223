# mypy: enable-error-code="shape-unchecked"
"""Windows whose bounds a test or a range proves."""

from typing import TypeVar

from shapely_ad import F32, Add, Tensor, nn

H = TypeVar("H", bound=int)
N = TypeVar("N", bound=int)
W = TypeVar("W", bound=int)


def tested(x: Tensor[F32, H, W], i: int, j: int, n: N) -> None:
    h, w = x.shape
    assert i >= 0 and i + n <= h
    x[i : i + n]
    x[:, i : i + n]  # E: shape-unchecked must start at 0
    assert j + n <= w
    x[:, j : j + n]  # E: shape-unchecked must start at 0
    i += 1
    x[i : i + n]  # E: shape-unchecked must start at 0


def ranged(x: Tensor[F32, Add[H, 2]], y: Tensor[F32, W], h: H, n: N) -> None:
    for i in range(3):
        x[i : i + h]
    for j in range(4):
        x[j : j + h]  # E: shape-unchecked must start at 0
    for k in range(0, len(y) - n + 1, n):
        y[k : k + n]
    for m in range(-1, 2):
        x[m : m + h]  # E: shape-unchecked must start at 0
    for back in range(3, 0, -1):
        x[back : back + h]  # E: shape-unchecked must start at 0


def no_geometry(x: Tensor[F32, 1, 8, 8, 3], up: nn.ConvTranspose2d[3, 4]) -> None:
    up(x)  # E: shape-unchecked Write ConvTranspose2d[In, Out, Size, Stride, Padding, OutputPadding]
