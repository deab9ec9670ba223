"""Trees as the rules of control flow take them."""

from __future__ import annotations

from typing import Any

from shapely_ad._ir.values import Value
from shapely_ad._shapes.rules.control import check_carry
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.storage import frozen_as
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._transforms.trees import dotted, paired, walk, walk_all, with_leaves
from shapely_ad._transforms.trees.snapshots import static_key


def specs_of(tree: object) -> dict[str, Spec]:
    return {dotted(path): x._spec for path, x in walk(tree)}


def with_specs(tree: Any, specs: dict[str, Spec]) -> Any:
    """`tree` with the axis names that `specs` have."""
    return with_leaves(
        tree, (wrap(x._data, frozen_as(x, specs[dotted(path)])) for path, x in walk(tree))
    )


def need_same_statics(tree: object, other: object, what: str, places: tuple[str, str]) -> None:
    """A program can choose between tensors, but not between other leaves."""
    ours, theirs = dict(walk_all(tree)), dict(walk_all(other))
    for path in ours | theirs:
        a, b = ours.get(path), theirs.get(path)
        if not isinstance(a, Tensor) and a is not b and not _are_equal(a, b):
            raise TypeError(
                f"{what}{f' at {dotted(path)}' if path else ''} is {a!r} {places[0]}, but {b!r} "
                f"{places[1]}. Only tensors may differ: make it one with sa.tensor"
            )


def _are_equal(a: object, b: object) -> bool:
    try:
        return bool(static_key(a) == static_key(b))
    except ValueError:  # As for two arrays.
        return False


def next_carry(op: str, init: object, carry: object) -> tuple[list[Value], dict[str, Spec]]:
    """The arrays of what a step made of `init`, and the specs of the last carry."""
    specs = check_carry(op, specs_of(init), specs_of(carry))
    need_same_statics(init, carry, f"{op}: the carry", ("as it goes in", "as it comes out"))
    return [x._data for x in paired(init, carry, op, ("init", "the carry"))], specs
