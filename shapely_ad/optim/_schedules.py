"""Learning rates that depend on the number of steps taken."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from shapely_ad._shapes.dtypes import F64, I64
from shapely_ad._tensor.combining import where
from shapely_ad._tensor.making import tensor
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor, in_double
from shapely_ad.optim._settings import need_count, need_number

Schedule: TypeAlias = Callable[[Tensor[I64]], Tensor[Any] | float]
"""From the number of steps taken so far to a learning rate. Under `jit` that number is traced."""

_Curve: TypeAlias = Callable[[Tensor[I64] | int], Tensor[F64]]


class _Described:  # Not a dataclass, which would be a tree.
    """A curve that is pickled, compared and shown as the call that made it."""

    def __init__(self, curve: _Curve, maker: Callable[..., _Curve], **settings: float) -> None:
        self._curve, self._maker, self._settings = curve, maker, settings
        self.__name__ = "schedule"  # Graph files know it by this.

    def __call__(self, step: Tensor[I64] | int) -> Tensor[F64]:
        return self._curve(step)

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(self._maker, **self._settings), ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Described) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings.items())
        return f"{self._maker.__name__}({settings})"


def cosine_decay(lr: float, steps: int, *, warmup: int = 0, final: float = 0.0) -> _Curve:
    """Rise evenly to `lr` over `warmup` steps, then fall by half a cosine to `final` at `steps`."""
    return _decay(cosine_decay, lambda t: (1 + (math.pi * t).cos()) / 2, lr, steps, warmup, final)


def linear_decay(lr: float, steps: int, *, warmup: int = 0, final: float = 0.0) -> _Curve:
    """Rise evenly to `lr` over `warmup` steps, then fall evenly to `final` at `steps`."""
    return _decay(linear_decay, lambda t: 1 - t, lr, steps, warmup, final)


def exponential_decay(lr: float, factor: float, *, every: int = 1) -> _Curve:
    """Start at `lr`, and multiply it by `factor` after each `every` steps."""
    need_number("exponential_decay", "lr", lr)
    need_number("exponential_decay", "factor", factor)
    need_count("exponential_decay", "every", every, 1)

    def schedule(step: Tensor[I64] | int) -> Tensor[F64]:
        return lr * factor ** in_double(tensor(step) // every)

    return _Described(schedule, exponential_decay, lr=lr, factor=factor, every=every)


def _decay(
    maker: Callable[..., _Curve],
    remaining: Callable[[AnyTensor], AnyTensor],
    lr: float,
    steps: int,
    warmup: int,
    final: float,
) -> _Curve:
    name = maker.__name__
    need_number(name, "lr", lr)
    need_number(name, "final", final)
    need_count(name, "warmup", warmup, 0)
    need_count(name, "steps, which includes the warmup,", steps, warmup + 1)

    def schedule(step: Tensor[I64] | int) -> Tensor[F64]:
        taken = in_double(step) if isinstance(step, Tensor) else tensor(step, F64)
        progress = ((taken - warmup) / (steps - warmup)).clip(0.0, 1.0)
        falling: AnyTensor = final + (lr - final) * remaining(progress)
        # Counting from 1 spares a first step with a rate of zero.
        return where(taken < warmup, lr * (taken + 1) / warmup, falling) if warmup else falling

    return _Described(schedule, maker, lr=lr, steps=steps, warmup=warmup, final=final)
