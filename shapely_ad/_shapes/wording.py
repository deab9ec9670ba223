"""How shapes and values read in messages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import Dim, Poly, Shape, Unknown
from shapely_ad._shapes.values import AxisName, Foreign, Layer, Many, Sparse, Spec


def show(dim: Dim) -> str:
    return type(dim).__name__ if isinstance(dim, Axis) else str(dim)


def show_shape(shape: Shape) -> str:
    return f"({', '.join(map(show, shape))}{',' if len(shape) == 1 else ''})"


def show_apart(a: Dim, b: Dim) -> tuple[str, str]:
    """Two dims that differ, with their sizes if their names alone would read the same."""
    return (repr(a), repr(b)) if show(a) == show(b) and isinstance(a, Axis) else (show(a), show(b))


def listed(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def counted(count: int, one: str, several: str) -> str:
    return f"{count} {one if count == 1 else several}"


def kind_of(value: object) -> str:
    """The type of an argument, in the same words whether it was checked or run."""
    if isinstance(value, Foreign):
        return value.kind
    if isinstance(value, Spec):
        return "a tensor"
    if isinstance(value, AxisName):
        return f"the class {value.dim}"
    if isinstance(value, type):
        return f"the class {value.__name__}"
    if isinstance(value, int | Poly | Unknown) and not isinstance(value, bool):
        return "int"
    return "a sequence" if isinstance(value, tuple) else type(value).__name__


def in_context(op: str, arguments: tuple[object, ...], problem: str) -> str:
    """A whole message: the op, its tensors' shapes, the problem and, if known, the named sizes."""
    shapes = [spec.shape for spec in tensors_among(arguments)]
    shown = list(map(show_shape, shapes))
    if len(shown) > 4:
        shown = list(dict.fromkeys(shown))
    message = f"{op} of {listed(shown)}: {problem}" if shapes else f"{op}: {problem}"
    named = {f"{show(d)}={d:d}": None for shape in shapes for d in shape if isinstance(d, Axis)}
    return f"{message}. Here {', '.join(named)}" if named else message


def tensors_among(values: tuple[object, ...]) -> Iterator[Spec]:
    for value in values:
        if isinstance(value, Spec):
            yield value
        elif isinstance(value, Sparse):
            yield value.spec
        elif isinstance(value, Many):
            yield from tensors_among((value.item,))
        elif isinstance(value, Layer):
            yield from tensors_among(value.arguments[:1])
        elif isinstance(value, tuple):
            yield from tensors_among(value)
