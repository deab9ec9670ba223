"""Axis names as text, and back to classes without importing anything."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakValueDictionary

from shapely_ad._core.primitive import Sizes
from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import Shape

_stand_ins: WeakValueDictionary[str, type[Axis]] = WeakValueDictionary()


def labels_of(shape: Shape) -> list[str | None]:
    return [_label(type(dim)) if isinstance(dim, Axis) else None for dim in shape]


def labelled(sizes: Sizes, labels: object, preferred: Shape = ()) -> Shape:
    """`sizes` with the names that `labels_of` gave. Names in `preferred` win over namesakes."""
    if not isinstance(labels, list) or len(labels) != len(sizes):
        raise ValueError("the axis names do not fit the shape")
    known = [type(dim) for dim in preferred if isinstance(dim, Axis)]
    pairs = zip(sizes, labels, strict=True)
    return tuple(size if label is None else _find(label, known)(size) for size, label in pairs)


def _label(axis: type[Axis]) -> str:
    """As in `model:Net.Batch`. A stand-in keeps the label that it was made for."""
    return f"{axis.__module__}:{axis.__qualname__}"


def _find(label: object, known: Iterable[type[Axis]]) -> type[Axis]:
    if not isinstance(label, str) or ":" not in label or not label.isprintable():
        raise ValueError(f"{label!r} is not an axis name")
    module, _, qualified = label.partition(":")
    name = qualified.rpartition(".")[2]
    made = set(_stand_ins.values())
    # Newest first, since a notebook may have defined the class again.
    namesakes = [a for a in Axis.__subclasses__()[::-1] if a.__name__ == name and a not in made]
    candidates = [
        *(axis for axis in known if axis.__name__ == name),
        *(axis for axis in namesakes if _label(axis) == label),
        # A class moves, above all from __main__ to the module that is then imported.
        *(namesakes if len(namesakes) == 1 else ()),
    ]
    if candidates:
        return candidates[0]
    fields = {"__module__": module, "__qualname__": qualified}
    return _stand_ins.get(label) or _stand_ins.setdefault(label, type(name, (Axis,), fields))
