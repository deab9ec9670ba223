"""Trees as a graph file holds them, with the number of a value for each tensor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from shapely_ad._files.axis_names import Names, labels_of
from shapely_ad._graphs import file_format
from shapely_ad._graphs.interface import Unsaved, storable
from shapely_ad._ir.values import Value
from shapely_ad._tensor.storage import Frozen, is_frozen
from shapely_ad._tensor.tensor import Tensor, named, wrap
from shapely_ad._transforms.trees.containers import children


def encoded_tree(tree: object, numbers: Mapping[int, int]) -> list[Any]:
    if isinstance(tree, Tensor):
        return [
            "frozen" if is_frozen(tree) else "tensor",
            [numbers[id(tree._data)], labels_of(tree._spec.shape)],
        ]
    items = children(tree)
    if items is None:
        leaf = storable(tree)
        return ["unsaved", leaf.name] if isinstance(leaf, Unsaved) else ["static", leaf]
    is_sequence = isinstance(tree, list | tuple) and not hasattr(tree, "_fields")
    if is_sequence and all(type(key) is int for key in items):  # No attribute is among them.
        parts = [encoded_tree(x, numbers) for x in items.values()]
        return ["list" if isinstance(tree, list) else "tuple", parts]
    for key in items:
        if isinstance(storable(key), Unsaved):
            raise ValueError(f"Graph.save: a dict's keys must be strings or numbers, not {key!r}")
    return ["dict", [[storable(key), encoded_tree(x, numbers)] for key, x in items.items()]]


def decoded_tree(
    node: object, value_at: Callable[[object], Value], names: Names, depth: int = 0
) -> Any:
    if depth > file_format.MAX_NESTING:
        raise ValueError(f"it is nested deeper than the limit of {file_format.MAX_NESTING} levels")
    match node:
        case ["tensor" | "frozen" as kind, [number, labels]]:
            value = value_at(number)
            x = named(value, names.labelled(value.shape, labels))
            return wrap(value, Frozen(*x._spec[:2])) if kind == "frozen" else x
        case ["static", None | int() | float() | str() as leaf]:
            return leaf
        case ["unsaved", str(name)]:
            return Unsaved(name)
        case ["list" | "tuple" as kind, list(items)]:
            parts = [decoded_tree(item, value_at, names, depth + 1) for item in items]
            return parts if kind == "list" else tuple(parts)
        case ["dict", list(pairs)] if all(map(_is_item, pairs)):
            return {key: decoded_tree(item, value_at, names, depth + 1) for key, item in pairs}
    raise ValueError("its arguments or result are not a tree")


def _is_item(pair: object) -> bool:
    return isinstance(pair, list) and len(pair) == 2 and not isinstance(pair[0], list | dict)
