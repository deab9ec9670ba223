"""`freeze` and `unfreeze`: tensors that a model holds, but does not learn."""

from __future__ import annotations

import copy
import fnmatch
from collections.abc import Callable, Sequence
from typing import TypeVar

from shapely_ad._ops import elementwise as e
from shapely_ad._shapes.habits import type_name
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.storage import AnyTensor, Frozen
from shapely_ad._tensor.tensor import wrap
from shapely_ad._transforms.trees.hidden import warn_of_hidden
from shapely_ad._transforms.trees.walking import dotted, walk, with_leaves

_Tree = TypeVar("_Tree")
_MAX_SUGGESTED = 3


def freeze(tree: _Tree, *patterns: str) -> _Tree:
    """`tree` with the tensors frozen whose dotted paths match a glob, or with all of them.

    A frozen tensor gets a zero gradient at no cost. Optimisers keep no moments for it, and never
    change it. It is saved as any other is. In a glob, `*` also matches dots.
    """
    return _changed("freeze", tree, patterns, frozen)


def unfreeze(tree: _Tree, *patterns: str) -> _Tree:
    """Undo `freeze` for the tensors whose dotted paths match a glob, or for all of them."""
    return _changed("unfreeze", tree, patterns, lambda x: wrap(x._data, Spec(*x._spec[:2])))


def frozen(x: AnyTensor) -> AnyTensor:
    return wrap(e.stop_gradient(x._data), Frozen(*x._spec[:2]))


def _changed(
    op: str, tree: _Tree, patterns: Sequence[str], change: Callable[[AnyTensor], AnyTensor]
) -> _Tree:
    warn_of_hidden(op, tree, "is left as it is")
    tensors = [(dotted(path), x) for path, x in walk(tree)]
    paths = [path for path, _ in tensors]
    if not tensors:
        raise TypeError(
            f"{op} takes a tensor or a tree of them, but this {type_name(tree)} has none"
        )
    chosen = set() if patterns else set(paths)
    for pattern in patterns:
        chosen.update(_matching(op, paths, pattern))
    return with_leaves(tree, (change(x) if path in chosen else copy.copy(x) for path, x in tensors))


def _matching(op: str, paths: list[str], pattern: object) -> list[str]:
    if not isinstance(pattern, str):
        raise TypeError(f"{op} takes patterns as strings of their own, not as {type_name(pattern)}")
    if found := [path for path in paths if fnmatch.fnmatchcase(path, pattern)]:
        return found
    if any(fnmatch.fnmatchcase(path, f"{pattern}.*") for path in paths):
        advice = f"For all that is under it, write {f'{pattern}.*'!r}"
    else:
        import difflib

        nearest = difflib.get_close_matches(pattern, paths, _MAX_SUGGESTED, cutoff=0)
        advice = f"The nearest paths are {', '.join(map(repr, nearest))}"
    raise ValueError(f"{op}: the pattern {pattern!r} matches no tensor. {advice}")
