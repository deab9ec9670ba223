"""What a graph takes, and checking a call against that."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from shapely_ad._shapes.axis import Axis, provenance
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.habits import type_name
from shapely_ad._shapes.wording import show
from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.trees import Path, dotted, walk_all
from shapely_ad._transforms.trees.snapshots import Snapshot, first_change, snapshots, static_key
from shapely_ad._warnings import warn

_ABSENT = object()


class Unsaved:  # Not a dataclass, which would be a tree.
    """Stands for a static leaf, such as a function, of which a file holds only the name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unsaved) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<unsaved {self.name}>"


def storable(leaf: object) -> bool | int | float | str | Unsaved | None:
    """A static leaf as a file holds it."""
    value = leaf.item() if isinstance(leaf, np.generic) else leaf
    if value is None or isinstance(value, bool | Unsaved):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    name = value.name if isinstance(value, Enum) else getattr(value, "__name__", None)
    return Unsaved(name if isinstance(name, str) else type(value).__name__)


@dataclass(frozen=True)
class Interface:
    """A graph's name, and its arguments by name, whose tensors hold slots in place of arrays."""

    name: str
    arguments: dict[str, Any]
    from_file: bool = False
    # What the static objects held when the function was traced.
    states: dict[Path, Snapshot] = field(default_factory=dict)

    def tensors(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[AnyTensor]:
        """The tensors of a call, checked, in the order of the program's inputs."""
        names = list(self.arguments)
        if len(args) > len(names) or set(names[len(args) :]) != set(kwargs):
            raise TypeError(f"graph {self.name} takes the arguments ({', '.join(names)})")
        arguments = dict(zip(names, args, strict=False)) | kwargs
        given = dict(walk_all(arguments))
        tensors = []
        for path, expected in walk_all(self.arguments):
            found, place = given.pop(path, _ABSENT), f"graph {self.name}: {dotted(path)}"
            if isinstance(expected, Tensor):
                tensors.append(self._checked(place, expected, found))
            elif not self._is_same_static(expected, found):
                raise ValueError(
                    f"{place} is not a tensor, so the graph holds only for the value that it was "
                    f"traced with, {expected!r}. Trace the function again"
                )
        if given:
            raise ShapeError(
                f"graph {self.name}: {dotted(next(iter(given)))} was not there when it was traced"
            )
        if self.states:
            self._warn_of_changes(snapshots(arguments))
        return tensors

    def _warn_of_changes(self, states: dict[Path, Snapshot]) -> None:
        # Not an error, since the function may never have read what changed.
        for path, before in self.states.items():
            if (after := states.get(path, ())) != before:
                warn(
                    f"graph {self.name}: {dotted((*path, *first_change(before, after)))} has "
                    "changed, but the graph holds the value that it was traced with. Trace the "
                    "function again"
                )

    def _is_same_static(self, expected: object, found: object) -> bool:
        if found is _ABSENT or isinstance(found, Tensor):
            return False
        return bool(
            static_key(expected) == static_key(storable(found) if self.from_file else found)
        )

    def _checked(self, place: str, expected: AnyTensor, found: object) -> AnyTensor:
        if found is _ABSENT:
            raise ShapeError(f"{place} is missing. It must be a {expected._title()}")
        if not isinstance(found, Tensor):
            raise TypeError(f"{place} must be a {expected._title()}, not {type_name(found)}")
        fits = found._data.shape == expected._data.shape and all(
            map(self._name_fits, expected._spec.shape, found._spec.shape)
        )
        if not fits or found.dtype is not expected.dtype:
            raise (DTypeError if fits else ShapeError)(
                f"{place} is {found._title()}, but was traced as {expected._title()}. "
                "Trace the function again, or use sa.jit, which does so as needed"
            )
        if is_frozen(found) != is_frozen(expected):
            now, then = ("", " not") if is_frozen(found) else (" not", "")
            raise ValueError(
                f"{place} is{now} frozen, but was{then} when it was traced. Trace the function "
                "again, or use sa.freeze or sa.unfreeze"
            )
        return found

    def _name_fits(self, expected: Any, found: Any) -> bool:
        if not self.from_file:
            # The checker expects a new name in the result, which has only those that were traced.
            return provenance(found) in (None, provenance(expected))
        # By text, since the file may have been loaded before the class was defined.
        are_named = isinstance(expected, Axis) and isinstance(found, Axis)
        return not are_named or show(expected) == show(found)
