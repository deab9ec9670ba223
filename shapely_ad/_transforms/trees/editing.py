"""`tree_map` and `replace`: changed copies of a tree."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.module import Module
from shapely_ad._transforms.trees.containers import split
from shapely_ad._transforms.trees.freezing import frozen
from shapely_ad._transforms.trees.hidden import warn_of_hidden
from shapely_ad._transforms.trees.pairing import matched, paired
from shapely_ad._transforms.trees.walking import copied, leaves, with_leaves

_Tree = TypeVar("_Tree")
_Node = TypeVar("_Node")


def tree_map(f: Callable[..., AnyTensor], tree: _Tree, /, *others: object) -> _Tree:
    """Apply `f` to each tensor of a tree, with those at the same place in the other trees.

    The result has the first tree's structure, static leaves and type, so `f` should keep shapes.
    What is frozen in that tree stays so.
    """
    warn_of_hidden("tree_map", tree, "is left as it is")
    columns: Sequence[list[AnyTensor]] = [
        paired(tree, other, "tree_map", ("tree 0", f"tree {number}"))
        for number, other in enumerate(others, 1)
    ]

    def mapped(*tensors: AnyTensor) -> AnyTensor:
        result = f(*tensors)
        if is_frozen(tensors[0]) and isinstance(result, Tensor):
            return frozen(result)
        for x in tensors:
            if result is x:  # A donation would take it from both trees.
                return copy.copy(result)
        return result

    return with_leaves(tree, map(mapped, leaves(tree), *columns))


def replace(module: _Tree, /, **fields: object) -> _Tree:
    """A copy of a module or a dataclass with some fields changed.

    The copy has the same type, so each new tensor must have the dtype and shape of the old.
    """
    cls, parts = type(module), split(module)
    if parts is None or isinstance(module, dict | list) or cls is tuple:
        raise TypeError(f"replace takes a module or a dataclass, not {cls.__name__}")
    items, shell = parts
    changed = dict(items)
    for name, value in fields.items():
        if name not in items:
            raise AttributeError(
                f"replace: {cls.__name__} has no field {name!r}. "
                f"It has {', '.join(map(str, items))}"
            )
        changed[name] = value
        if isinstance(old := items[name], Tensor) and isinstance(value, Tensor):
            matched({name: old}, {name: value}, "replace", ("the old value", "the new one"))
            renamed = value.realize(*old.shape)
            changed[name] = frozen(renamed) if is_frozen(old) or is_frozen(value) else renamed
    result: _Tree = shell.filled(changed)
    if not isinstance(module, Module | tuple):
        # A dataclass's field may be a property, whose old value has just been copied behind it.
        for name in fields:
            if inspect.isdatadescriptor(inspect.getattr_static(cls, name, None)):
                object.__setattr__(result, name, changed[name])
    return copied(result)


def with_nodes(tree: _Tree, cls: type[_Node], change: Callable[[_Node], object]) -> _Tree:
    """`tree` with each outermost node of a class changed, in the order of `leaves`."""
    leaves(tree)  # This refuses a tree that has no end.
    result: _Tree = _with_nodes(tree, cls, change)
    return result


def _with_nodes(node: object, cls: type[_Node], change: Callable[[_Node], object]) -> Any:
    if issubclass(type(node), cls):
        return change(cast("_Node", node))
    if (parts := split(node)) is None:
        return node
    items, shell = parts
    return shell.filled({key: _with_nodes(x, cls, change) for key, x in items.items()})
