"""What a graph takes, and checking a call against that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.wording import show
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.signatures import static_key
from shapely_ad._transforms.trees import dotted, walk_all

_ABSENT = object()


def storable(leaf: object) -> bool | int | float | str | None:
    """A static leaf as a file holds it. A function or another object becomes None."""
    value = leaf.item() if isinstance(leaf, np.generic) else leaf
    if isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        return int(value)
    return float(value) if isinstance(value, float) else None


@dataclass(frozen=True)
class Interface:
    """A graph's name, and its arguments by name, whose tensors hold slots in place of arrays."""

    name: str
    arguments: dict[str, Any]
    from_file: bool = False

    def tensors(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[AnyTensor]:
        """The tensors of a call, checked, in the order of the program's inputs."""
        names = list(self.arguments)
        if len(args) > len(names) or set(names[len(args) :]) != set(kwargs):
            raise TypeError(f"graph {self.name} takes the arguments ({', '.join(names)})")
        given = dict(walk_all(dict(zip(names, args, strict=False)) | kwargs))
        tensors = []
        for path, expected in walk_all(self.arguments):
            found, place = given.pop(path, _ABSENT), f"graph {self.name}: {dotted(path)}"
            if isinstance(expected, Tensor):
                tensors.append(_checked(place, expected, found))
            elif not self._is_same_static(expected, found):
                raise ValueError(
                    f"{place} is not a tensor, so the graph holds only for the value that it was "
                    f"traced with, {expected!r}. Trace the function again"
                )
        if given:
            raise ShapeError(
                f"graph {self.name}: {dotted(next(iter(given)))} was not there when it was traced"
            )
        return tensors

    def _is_same_static(self, expected: object, found: object) -> bool:
        if found is _ABSENT or isinstance(found, Tensor):
            return False
        return bool(
            static_key(expected) == static_key(storable(found) if self.from_file else found)
        )


def _checked(place: str, expected: AnyTensor, found: object) -> AnyTensor:
    if found is _ABSENT:
        raise ShapeError(f"{place} is missing. It must be a {expected._title()}")
    if not isinstance(found, Tensor):
        raise TypeError(f"{place} must be a {expected._title()}, not {type(found).__name__}")
    # Names are compared as text, since a file may have been loaded before the class was defined.
    fits = found._data.shape == expected._data.shape and not any(
        isinstance(a, Axis) and isinstance(b, Axis) and show(a) != show(b)
        for a, b in zip(found._spec.shape, expected._spec.shape, strict=True)
    )
    if not fits or found.dtype is not expected.dtype:
        raise (DTypeError if fits else ShapeError)(
            f"{place} is {found._title()}, but was traced as {expected._title()}. "
            "Trace the function again, or use sa.jit, which does so as needed"
        )
    return found
