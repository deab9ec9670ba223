"""Finding a tree's tensors, and putting others in their places.

A row-sparse tensor is a leaf like any other, except to `stored_leaves` and `builder`, which see
the two tensors that it stores. That is how it stays sparse on its way in and out of `jit`.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

from shapely_ad._ir.values import Value, slot_like
from shapely_ad._shapes.dtypes import FLOATS
from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._transforms.trees.containers import (
    COMMON_STATICS,
    MAX_DEPTH,
    TooDeep,
    children,
    split,
)

_Tree = TypeVar("_Tree")
Path = tuple[Hashable, ...]
Builder = Callable[[Iterator[Value]], Any]


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def is_tensor(value: Any) -> bool:
    return issubclass(type(value), Tensor)  # `isinstance` would wake a lazy proxy.


def is_parameter(value: Any) -> bool:
    return is_tensor(value) and value._spec.dtype in FLOATS and not is_frozen(value)


def leaves(tree: object) -> list[AnyTensor]:
    """The tensors that `walk` gives, found faster."""
    found: list[AnyTensor] = []
    try:
        _collect((tree,), found, 0)
    except TooDeep:
        raise depth_error(tree) from None
    return found


def _collect(nodes: Iterable[Any], found: list[AnyTensor], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooDeep
    for node in nodes:
        cls = type(node)
        if cls is Tensor or cls is RowSparse:
            found.append(node)
        elif cls is tuple or cls is list:
            _collect(node, found, depth + 1)
        elif cls not in COMMON_STATICS and (items := children(node)):
            _collect(items.values(), found, depth + 1)


def stored_leaves(tree: object) -> list[AnyTensor]:
    """As `leaves`, with the positions and values of a row-sparse tensor in its place."""
    parts = ((x._positions, x._values) if type(x) is RowSparse else (x,) for x in leaves(tree))
    return list(itertools.chain.from_iterable(parts))


def walk(tree: object) -> Iterator[tuple[Path, AnyTensor]]:
    """Each tensor with the keys that lead to it, in a fixed order."""
    return ((path, leaf) for path, leaf in walk_all(tree) if isinstance(leaf, Tensor))


def walk_all(tree: object) -> Iterator[tuple[Path, Any]]:
    """As `walk`, with the static leaves too."""
    pending: list[tuple[Path, object]] = [((), tree)]
    while pending:
        path, node = pending.pop()
        if type(node) is Tensor or (parts := split(node)) is None:
            yield path, node
        elif len(path) >= MAX_DEPTH and parts[0]:
            raise depth_error(tree)
        else:
            pending += [((*path, key), child) for key, child in reversed(parts[0].items())]


def depth_error(tree: object) -> ValueError:
    """The error for a tree in which a walk has gone too deep, with the place."""
    pending: list[tuple[Path, tuple[object, ...]]] = [((), (tree,))]
    while pending:
        path, (*parents, node) = pending.pop()
        for depth, parent in enumerate(parents):
            if parent is node:
                outer = dotted(path[:depth]) or "the root"
                return ValueError(
                    f"a tree contains itself: {dotted(path)} is {outer} again. Remove that link, "
                    "and pass the outer object to the code that needs it"
                )
        if (items := children(node)) is None:
            continue
        if len(path) >= MAX_DEPTH:
            break
        pending += [((*path, key), (*parents, node, x)) for key, x in reversed(items.items())]
    return ValueError(
        f"a tree is nested deeper than the limit of {MAX_DEPTH} levels, at {dotted(path[:5])}... "
        "Hold a long chain in a list"
    )


def with_leaves(tree: _Tree, tensors: Iterable[object]) -> _Tree:
    """`tree` with its tensors replaced, in the order of `leaves`."""
    result: _Tree = _refilled(tree, iter(tensors))
    return result


# Not a closure: one that calls itself is a cycle, which would keep the tensors until a collection.
def _refilled(node: Any, tensors: Iterator[object]) -> Any:
    cls = type(node)
    if cls is Tensor or cls is RowSparse:
        return next(tensors)
    if cls is tuple or cls is list:
        return cls([_refilled(x, tensors) for x in node])
    if cls in COMMON_STATICS or (parts := split(node)) is None:
        return node
    items, shell = parts
    return shell.filled({key: _refilled(x, tensors) for key, x in items.items()})


def arrays_of(tree: object) -> list[Value]:
    return [x._data for x in leaves(tree)]


def with_data(tree: _Tree, arrays: Iterable[Value]) -> _Tree:
    """`tree` with other arrays in its tensors, which keep their dtypes, shapes and names."""
    return with_leaves(tree, map(wrap, arrays, (x._spec for x in leaves(tree))))


def outline(tree: _Tree) -> _Tree:
    """`tree` with slots in its tensors, for `with_data` to fill. It keeps no array alive."""
    return with_data(tree, map(slot_like, arrays_of(tree)))


def copied(tree: _Tree) -> _Tree:
    """`tree` with tensors of its own over the same memory, which outlive a donation of `tree`."""
    return with_leaves(tree, map(copy.copy, leaves(tree)))


def densified(tree: _Tree) -> _Tree:
    """`tree` with no row-sparse tensor in it."""
    return with_leaves(tree, (wrap(x._data, x._spec) for x in leaves(tree)))


def builder(tree: object) -> Builder:
    """A function from arrays, one for each of `stored_leaves`, to a tree like this one.

    It keeps none of this one's arrays alive.
    """
    if isinstance(tree, RowSparse):
        fields = builder(tree._fields())
        return lambda arrays: RowSparse(**fields(arrays))
    if isinstance(tree, Tensor):
        spec = tree._spec
        return lambda arrays: wrap(next(arrays), spec)
    if (parts := split(tree)) is None:
        return lambda arrays: tree
    items, shell = parts
    builders = [(key, builder(child)) for key, child in items.items()]
    return lambda arrays: shell.filled({key: build(arrays) for key, build in builders})
