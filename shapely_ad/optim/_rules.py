"""The optimisers' formulas, which are PyTorch's, but that weight decay spares infinities."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.tracers import Tracer
from shapely_ad._tensor.combining import where
from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import in_double, wrap
from shapely_ad.optim._optimizer import Optimizer, Update, on_touched_rows
from shapely_ad.optim._settings import need_number


def _may_decay(x: AnyTensor) -> AnyTensor:
    """Decay would turn the `-inf` of a mask into NaN."""
    return x.abs() < math.inf


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent, with optional momentum. `weight_decay` is added to the gradient."""

    momentum: float = 0.0
    _: KW_ONLY
    nesterov: bool = False
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        need_number("SGD", "momentum", self.momentum)
        need_number("SGD", "weight_decay", self.weight_decay)
        if self.nesterov and not self.momentum:
            raise ValueError("SGD: nesterov=True needs a momentum above 0")

    def _moment_count(self) -> int:
        return 1 if self.momentum else 0

    def _update(self, rate: AnyTensor, step: AnyTensor, dtype: Any) -> Update:
        lr = rate.astype(dtype)

        def descend(x: AnyTensor, gradient: AnyTensor) -> Sequence[AnyTensor]:
            if not isinstance(gradient, RowSparse):
                return (x - lr * gradient,)
            # The step is linear in the gradient, so entries for one row need no merging.
            change = gradient._with_values(-lr * gradient._values)
            return (wrap(change._rows.added_to(x._data), x._spec),)

        def update(x: AnyTensor, gradient: AnyTensor, *moments: AnyTensor) -> Sequence[AnyTensor]:
            if self.weight_decay:
                gradient = gradient + self.weight_decay * where(_may_decay(x), x, 0.0)
            if not moments:
                return descend(x, gradient)
            velocity = self.momentum * moments[0] + gradient
            direction = gradient + self.momentum * velocity if self.nesterov else velocity
            return x - lr * direction, velocity

        return on_touched_rows(update) if self.momentum or self.weight_decay else descend


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam, with bias correction. `weight_decay` is added to the gradient."""

    _: KW_ONLY
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0.0
    _decoupled: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        name = type(self).__name__
        if not isinstance(self.betas, tuple | list) or len(self.betas) != 2:
            raise TypeError(f"{name}: betas must be a pair of numbers, but is {self.betas!r}")
        for beta in self.betas:
            need_number(name, "each of betas", beta, below=1)
        need_number(name, "eps", self.eps)
        need_number(name, "weight_decay", self.weight_decay)

    def _moment_count(self) -> int:
        return 2

    def _update(self, rate: AnyTensor, step: AnyTensor, dtype: Any) -> Update:
        first, second = self.betas
        # In F32, 1 - 0.999 ** step would lose half its digits.
        count = in_double(step)
        step_size = (rate / (1 - first**count)).astype(dtype)
        correction = (1 - second**count).sqrt().astype(dtype)
        shrinkage = (1 - rate * self.weight_decay).astype(dtype)
        # A positive factor keeps infinities by itself, which saves an eager step three passes.
        is_positive = not isinstance(shrinkage._data, Tracer) and shrinkage.item() > 0
        # With none at all, a parameter that has had no gradient would get 0 / 0.
        eps = max(self.eps, float(np.finfo(NUMPY_DTYPES[dtype]).tiny))

        def update(
            x: AnyTensor, gradient: AnyTensor, mean: AnyTensor, square: AnyTensor
        ) -> Sequence[AnyTensor]:
            if self.weight_decay and self._decoupled:
                x = x * shrinkage if is_positive else where(_may_decay(x), x * shrinkage, x)
            elif self.weight_decay:
                gradient = gradient + self.weight_decay * where(_may_decay(x), x, 0.0)
            mean = first * mean + (1 - first) * gradient
            square = second * square + (1 - second) * gradient * gradient
            return x - step_size * mean / (square.sqrt() / correction + eps), mean, square

        return on_touched_rows(update)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, by `lr * weight_decay` a step."""

    _: KW_ONLY
    weight_decay: float = 0.01
    _decoupled: ClassVar[bool] = True
