"""Taking the arrays out of the tensors that a call of `jit` was given for good."""

from __future__ import annotations

from typing import Any

from shapely_ad._core.primitive import Value
from shapely_ad._transforms.trees import stored_leaves


def donated_positions(donate: object) -> tuple[int, ...]:
    positions = donate if isinstance(donate, tuple) else (donate,)
    for position in positions:
        if not isinstance(position, int) or isinstance(position, bool):
            raise TypeError(
                f"jit: donate takes an argument's position or a tuple of them, not {donate!r}"
            )
        if position < 0:
            raise ValueError(f"jit: donate counts arguments from 0, so {position} names none")
    return tuple(sorted(set(positions)))


def need_positions(positions: tuple[int, ...], args: tuple[Any, ...]) -> None:
    if positions and positions[-1] >= len(args):
        raise TypeError(
            f"jit: argument {positions[-1]} is donated, but the call has {len(args)} positional "
            f"argument{'' if len(args) == 1 else 's'}. Pass donated arguments by position"
        )


class Donation:
    """Empties the tensors of a tree, and refills them if its block raises before `commit`.

    Until then it holds their arrays, so these count as shared and nothing overwrites them.
    """

    def __init__(self, tree: object, arrays: list[Value]) -> None:
        self._held = {id(x): (x, x._data) for x in stored_leaves(tree)}
        self._arrays = arrays

    def __enter__(self) -> Donation:
        for tensor, _ in self._held.values():
            del tensor._data
        return self

    def commit(self) -> None:
        self._held.clear()
        self._arrays.clear()

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is not None:
            for tensor, array in self._held.values():
                tensor._data = array
