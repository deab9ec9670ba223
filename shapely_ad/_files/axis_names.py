"""Axis names as text, and back to classes without importing anything."""

from __future__ import annotations

from weakref import WeakKeyDictionary, WeakValueDictionary

from shapely_ad._ir.values import Sizes
from shapely_ad._shapes.arguments import within_rank_limit
from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import Shape

# Each name is a search, and may become a class.
MAX_NAMES = 1000
# Classes made for labels that no class of this process had.
_stand_ins: WeakValueDictionary[str, type[Axis]] = WeakValueDictionary()
_stand_in_labels: WeakKeyDictionary[type[Axis], str] = WeakKeyDictionary()


def labels_of(shape: Shape) -> list[str | None]:
    return [_label(type(dim)) if isinstance(dim, Axis) else None for dim in shape]


class Names:
    """The axis classes for the labels of one file."""

    def __init__(self) -> None:
        self._found: dict[str, type[Axis]] = {}

    def labelled(self, sizes: Sizes, labels: object, preferred: Shape = ()) -> Shape:
        """`sizes` with the names that `labels_of` gave. Names in `preferred` win over namesakes."""
        within_rank_limit(sizes)
        if not isinstance(labels, list) or len(labels) != len(sizes):
            raise ValueError("the axis names do not fit the shape")
        known = {type(dim).__name__: type(dim) for dim in preferred if isinstance(dim, Axis)}
        pairs = zip(sizes, labels, strict=True)
        return tuple(n if label is None else self._axis(label, known)(n) for n, label in pairs)

    def _axis(self, label: object, known: dict[str, type[Axis]]) -> type[Axis]:
        if not isinstance(label, str) or ":" not in label:
            raise ValueError("an axis name is not of the form module:Name")
        if label not in self._found:
            if len(self._found) == MAX_NAMES:
                raise ValueError(f"it is over the limit of {MAX_NAMES:,} axis names")
            self._found[label] = _find(label)
        return known.get(_name(label), self._found[label])


def _label(axis: type[Axis]) -> str:
    """As in `model:Net.Batch`."""
    return _stand_in_labels.get(axis) or f"{axis.__module__}:{axis.__qualname__}"


def _name(label: str) -> str:
    return label.partition(":")[2].rpartition(".")[2]


def _find(label: str) -> type[Axis]:
    name = _name(label)
    namesakes = [a for a in Axis.__subclasses__() if a.__name__ == name]
    namesakes = [a for a in namesakes if a not in _stand_in_labels]
    # Newest first, since a notebook may have defined the class again.
    for axis in reversed(namesakes):
        if _label(axis) == label:
            return axis
    if len(namesakes) == 1:  # A class moves, above all from __main__ to an imported module.
        return namesakes[0]
    return _stand_ins.get(label) or _stand_in(label)


def _stand_in(label: str) -> type[Axis]:
    # The label's module must not become the class's: pickle and others import what that names.
    fields = {"__module__": __name__, "__reduce__": lambda size: (_sized, (label, int(size)))}
    axis = type(_name(label), (Axis,), fields)
    _stand_in_labels[axis] = label
    return _stand_ins.setdefault(label, axis)


def _sized(label: str, size: int) -> Axis:
    return _find(label)(size)
