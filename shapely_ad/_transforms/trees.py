"""Trees: tensors nested in tuples, lists, dicts, dataclasses and modules.

Any other leaf is static. It belongs to the tree's structure, and passes through unchanged.

A row-sparse tensor is a leaf like any other, except to `stored_leaves` and `builder`, which see
the two tensors that it stores. That is how it stays sparse on its way in and out of `jit`.
"""

from __future__ import annotations

import copy
import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from types import FunctionType, NoneType
from typing import Any, NoReturn, TypeVar

from shapely_ad._core.primitive import Value
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.promotion import same_dtype
from shapely_ad._tensor.pattern import Pattern
from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._transforms.module import Module, assemble

_Tree = TypeVar("_Tree")
Path = tuple[Hashable, ...]
Builder = Callable[[Iterator[Value]], Any]
MAX_DEPTH = 100
_COMMON_STATICS = frozenset((bool, int, float, str, NoneType, FunctionType))


def children(node: object) -> dict[Any, object] | None:
    """A container's items by their keys, or None for a leaf."""
    if type(node) in _COMMON_STATICS:
        return None
    if isinstance(node, dict):
        return node
    if isinstance(node, Module):
        return vars(node)
    if isinstance(node, list | tuple):
        return dict(zip(getattr(node, "_fields", range(len(node))), node, strict=True))
    if isinstance(node, RowSparse):
        return node._fields()
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        names = (field.name for field in dataclasses.fields(node))
        declared = {name: getattr(node, name) for name in names if hasattr(node, name)}
        return declared | getattr(node, "__dict__", {})
    return None


def rebuilt(node: Any, items: dict[Any, object]) -> Any:
    """A container like `node` with other items. No constructor runs, as one may check or derive."""
    if isinstance(node, Module):
        return assemble(type(node), items.items())
    if isinstance(node, dict):
        if type(node) is dict:
            return items
        mapping = copy.copy(node)
        mapping.update(items)
        return mapping
    if isinstance(node, tuple):
        return tuple.__new__(type(node), items.values())
    if isinstance(node, list):
        return type(node)(items.values())
    record = object.__new__(type(node))
    for name, value in items.items():
        object.__setattr__(record, name, value)
    return record


def leaves(tree: object) -> list[AnyTensor]:
    """The tensors that `walk` gives, found faster."""
    found: list[AnyTensor] = []
    _collect((tree,), found, 0)
    return found


def stored_leaves(tree: object) -> list[AnyTensor]:
    """As `leaves`, with the positions and values of a row-sparse tensor in its place."""
    parts = ((x._positions, x._values) if type(x) is RowSparse else (x,) for x in leaves(tree))
    return list(itertools.chain.from_iterable(parts))


def densified(tree: _Tree) -> _Tree:
    """`tree` with no row-sparse tensor in it."""
    return with_leaves(tree, (wrap(x._data, x._spec) for x in leaves(tree)))


def _collect(nodes: Iterable[object], found: list[AnyTensor], depth: int) -> None:
    if depth > MAX_DEPTH:
        refuse_depth()
    for node in nodes:
        if type(node) is Tensor or type(node) is RowSparse:
            found.append(node)
        elif type(node) is tuple or type(node) is list:
            _collect(node, found, depth + 1)
        elif items := children(node):
            _collect(items.values(), found, depth + 1)


def refuse_depth() -> NoReturn:
    raise ValueError(
        f"a tree is nested deeper than the limit of {MAX_DEPTH} levels, or contains itself"
    )


def walk(tree: object) -> Iterator[tuple[Path, AnyTensor]]:
    """Each tensor with the keys that lead to it, in a fixed order."""
    return ((path, leaf) for path, leaf in walk_all(tree) if isinstance(leaf, Tensor))


def walk_all(tree: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """As `walk`, with the static leaves too."""
    if len(path) > MAX_DEPTH:
        refuse_depth()
    items = None if isinstance(tree, Tensor) else children(tree)
    if items is None:
        yield path, tree
    else:
        for key, child in items.items():
            yield from walk_all(child, (*path, key))


def with_leaves(tree: _Tree, tensors: Iterable[object]) -> _Tree:
    """`tree` with its tensors replaced, in the order of `leaves`."""
    result: _Tree = _refilled(tree, iter(tensors))
    return result


# Not a closure: one that calls itself is a cycle, which would keep the tensors until a collection.
def _refilled(node: object, tensors: Iterator[object]) -> Any:
    if isinstance(node, Tensor):
        return next(tensors)
    items = children(node)
    if not items:
        return node
    return rebuilt(node, {key: _refilled(x, tensors) for key, x in items.items()})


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
    items = children(tree)
    if items is None:
        return lambda arrays: tree
    shell = rebuilt(tree, dict.fromkeys(items))
    parts = [(key, builder(child)) for key, child in items.items()]
    return lambda arrays: rebuilt(shell, {key: part(arrays) for key, part in parts})


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def paired(tree: object, other: object, op: str, names: tuple[str, str]) -> list[AnyTensor]:
    """The tensors of `other`, in the order of those at the same places in `tree`."""
    (ours, patterns), (theirs, other_patterns) = _by_path(tree), _by_path(other)
    for have, lack, (haver, lacker) in ((ours, theirs, names), (theirs, ours, names[::-1])):
        for path in have:
            if path not in lack:
                raise ShapeError(
                    f"{op}: there is a tensor {_at(path)} in {haver}, but none in {lacker}. "
                    "The two must have the same structure"
                )
    for path, pattern in patterns.items():
        if other_patterns.get(path, pattern) != pattern:
            raise ShapeError(
                f"{op}: the sparse matrices {_at(path[:-1])} in {names[0]} and {names[1]} store "
                "different cells. Make one from the other with with_values"
            )
    return [theirs[path] for path in ours]


def _by_path(tree: object) -> tuple[dict[Path, AnyTensor], dict[Path, Pattern]]:
    tensors, patterns = {}, {}
    for path, leaf in walk_all(tree):
        if isinstance(leaf, Tensor):
            tensors[path] = leaf
        elif isinstance(leaf, Pattern):
            patterns[path] = leaf
    return tensors, patterns


def matched(tree: object, other: object, op: str, names: tuple[str, str]) -> list[AnyTensor]:
    """As `paired`, for tensors that must also agree in dtype and shape."""
    partners = paired(tree, other, op, names)
    for (path, ours), theirs in zip(walk(tree), partners, strict=True):
        if ours._spec != theirs._spec:
            try:
                same_dtype(ours._spec.dtype, theirs._spec.dtype)
                fix = "They must have the same shape"
                same_shape(ours._spec.shape, theirs._spec.shape, *names, fix)
            except (ShapeError, DTypeError) as error:
                raise type(error)(f"{op}, {_at(path)}: {error}") from None
    return partners


def _at(path: Path) -> str:
    return f"at {dotted(path)}" if path else "at the root"


def tree_map(f: Callable[..., AnyTensor], tree: _Tree, /, *others: object) -> _Tree:
    """Apply `f` to each tensor of a tree, with those at the same place in the other trees.

    The result has the first tree's structure, static leaves and type, so `f` should keep shapes.
    """
    columns: Sequence[list[AnyTensor]] = [
        paired(tree, other, "tree_map", ("tree 0", f"tree {number}"))
        for number, other in enumerate(others, 1)
    ]
    return with_leaves(tree, map(f, leaves(tree), *columns))


def replace(module: _Tree, /, **fields: object) -> _Tree:
    """A copy of a module or a dataclass with some fields changed.

    The copy has the same type, so each new tensor must have the dtype and shape of the old.
    """
    items = None if isinstance(module, Tensor) else children(module)
    if items is None or isinstance(module, dict | list) or type(module) is tuple:
        raise TypeError(f"replace takes a module or a dataclass, not {type(module).__name__}")
    changed = dict(items)
    for name, value in fields.items():
        if name not in items:
            raise AttributeError(
                f"replace: {type(module).__name__} has no field {name!r}. It has {', '.join(items)}"
            )
        changed[name] = value
        if isinstance(old := items[name], Tensor) and isinstance(value, Tensor):
            matched({name: old}, {name: value}, "replace", ("the old value", "the new one"))
            changed[name] = value.realize(*old.shape)
    result: _Tree = rebuilt(module, changed)
    return result
