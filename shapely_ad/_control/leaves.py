"""Trees as the rules of control flow take them."""

from __future__ import annotations

from typing import Any

from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.trees import dotted, walk, with_leaves


def specs_of(tree: object) -> dict[str, Spec]:
    return {dotted(path): x._spec for path, x in walk(tree)}


def with_specs(tree: Any, specs: dict[str, Spec]) -> Any:
    """`tree` with the axis names that `specs` have."""
    return with_leaves(tree, (wrap(x._data, specs[dotted(path)]) for path, x in walk(tree)))
