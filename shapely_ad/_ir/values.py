"""What primitives take and give."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Sizes: TypeAlias = tuple[int, ...]
NumpyDType: TypeAlias = "np.dtype[Any]"
Params: TypeAlias = dict[str, Any]


class Value(Protocol):
    """An array, a NumPy scalar, or what stands for one: a tracer, or a slot of a program."""

    @property
    def shape(self) -> Sizes: ...
    @property
    def dtype(self) -> NumpyDType: ...
    @property
    def ndim(self) -> int: ...


# A tangent or a cotangent. None stands for zero.
Derivative: TypeAlias = Value | None

# A program, or Python code that does what one would.
Function: TypeAlias = Callable[[list[Value]], Sequence[Value]]


@dataclass(slots=True, eq=False)
class Slot:
    """A value that a program takes or computes."""

    shape: Sizes
    dtype: NumpyDType

    @property
    def ndim(self) -> int:
        return len(self.shape)


def present(derivatives: Iterable[Derivative]) -> list[bool]:
    return [x is not None for x in derivatives]


def compact(derivatives: Iterable[Derivative]) -> list[Value]:
    return [x for x in derivatives if x is not None]


def spread(marks: Iterable[bool], values: Iterable[Derivative]) -> list[Derivative]:
    """Undo `compact`: the values at the marked places, and None at the others."""
    remaining = iter(values)
    return [next(remaining) if marked else None for marked in marks]


def replaced(
    values: Sequence[Value], marks: Iterable[bool], others: Iterable[Value]
) -> list[Value]:
    """`values`, with `others` at the marked places."""
    pairs = zip(values, spread(marks, others), strict=True)
    return [old if new is None else new for old, new in pairs]


def slot_like(value: Value) -> Slot:
    return Slot(value.shape, value.dtype)


def elements(value: Value) -> int:
    return math.prod(value.shape)


def nbytes(value: Value) -> int:
    return elements(value) * value.dtype.itemsize


def is_known(value: Value) -> TypeGuard[Array | np.generic]:
    """Whether its elements can be read."""
    return isinstance(value, np.ndarray | np.generic)


def only_value(value: Value) -> float | None:
    """The number that a known value repeats, if it stores just one."""
    if not is_known(value):
        return None
    distinct = without_repeats(np.asarray(value))
    return distinct.item() if distinct.size == 1 else None


def without_repeats(x: Array) -> Array:
    """Undo broadcasting: cut each axis of stride 0 to length 1."""
    if 0 not in x.strides:
        return x
    return x[tuple([slice(None) if stride else slice(1) for stride in x.strides])]
