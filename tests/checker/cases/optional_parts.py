# mypy: enable-error-code="shape-unchecked"
"""Blocks that `__init__` gives a shortcut or an extra layer, according to their sizes."""

from typing import Generic, assert_type

from prelude import KEY, B, E, M, N

import shapely_ad as sa
from shapely_ad import F32, Mul, Tensor, nn


class Scale(nn.Module, Generic[N]):
    def __init__(self, width: N) -> None:
        self.weight = sa.ones((width,))

    def __call__(self, x: Tensor[F32, B, N]) -> Tensor[F32, B, N]:
        return x * self.weight


class Inverted(nn.Module, Generic[N, M, E]):
    def __init__(self, n_in: N, n_out: M, ratio: E, scaled: bool) -> None:
        self.is_residual = scaled and n_in == n_out
        self.changes = n_in != n_out
        self.scaled = scaled
        self.expand = nn.Linear(n_in, n_in * ratio, key=KEY) if ratio != 1 else None
        self.project = nn.Sequential(Scale(n_in * ratio), nn.Linear(n_in * ratio, n_out, key=KEY))

    def add(self, x: Tensor[F32, B, N], y: Tensor[F32, B, M]) -> Tensor[F32, B, M]:
        if self.is_residual:
            x.T + y  # E: shape B and M meet
            return y + x  # E: shape-unchecked as long as a field says
        if self.scaled:
            y + x  # E: shape M and N meet
        y + x  # E: shape M and N meet
        return y

    def skip(self, x: Tensor[F32, B, N]) -> Tensor[F32, B, M]:
        if not self.changes:
            return x  # E: shape-unchecked must be
        return x  # E: return-value

    def widen(self, x: Tensor[F32, B, N]) -> None:
        y = x if self.expand is None else self.expand(x)
        z = self.project(y)  # E: shape-unchecked one branch fits only for some sizes
        assert_type(z, Tensor[F32, B, M])

    def mistake(self, x: Tensor[F32, B, N], wide: Tensor[F32, B, Mul[N, E]], flag: bool) -> None:
        self.project(x if flag else wide)  # E: shape has N at axis 1
