"""Taking the arrays out of the tensors that a call of `jit` was given for good.

A call that does not return leaves values in them: see `_ir.engine`. One that returns empties them
as the last thing it does, and leaves a trail to their successors for `recover`.
"""

from __future__ import annotations

from itertools import repeat
from typing import Any, TypeAlias, TypeVar
from weakref import ref

from shapely_ad._ir.log import is_logging
from shapely_ad._ir.values import Value
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._transforms.succession import distance_in, stored_walk, successors
from shapely_ad._transforms.tracing import Trace
from shapely_ad._transforms.trees import builder, dotted, stored_leaves

_Tree = TypeVar("_Tree")
# Donated tensors, each with the position of its successor among the outputs.
_Pairs: TypeAlias = "list[tuple[AnyTensor, int]]"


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
    """How a trace is run on arguments of which some are donated."""

    def __init__(
        self, trace: Trace, args: tuple[Any, ...], arrays: list[Value], positions: tuple[int, ...]
    ) -> None:
        self._trace, self._positions = trace, positions
        sources = [at for at, argument in enumerate(args) for _ in stored_leaves(argument)]
        inputs = [number for number, at in enumerate(sources) if at in positions]
        distance = distance_in(trace.program, inputs)
        self._successors = successors([args[at] for at in positions], trace.result(), distance)
        by_input = {inputs[old]: new for old, new in self._successors.items()}
        executable = trace.compiled_for(arrays)
        assert executable is not None, "nothing is donated inside another transform"
        self._start = executable.donating(by_input)

    def run(self, args: tuple[Any, ...], arrays: list[Value]) -> Any:
        tensors = stored_leaves([args[at] for at in self._positions])
        pairs = _paired(tensors, self._successors)
        if is_logging():
            return _hand_over(tensors, pairs, self._trace.run(arrays))
        run = self._start(pairs)
        try:
            return _hand_over(tensors, pairs, self._trace.build(iter(run.outputs(arrays))))
        except BaseException as error:
            if run.note:
                error.add_note(run.note)
            raise


def _paired(tensors: list[AnyTensor], places: dict[int, int]) -> _Pairs:
    olds = list(map(tensors.__getitem__, places))
    pairs = zip(olds, places.values(), strict=True)
    # A tensor that is in two places, such as a tied weight, can follow only one successor.
    return list(dict(zip(map(id, olds), pairs, strict=True)).values())


def run_untraced(result: Any, donated: list[object]) -> Any:
    """Nothing has been overwritten for `result`, but the caller is held to the same terms."""
    result = builder(result)(x._data for x in stored_leaves(result))
    tensors, places = stored_leaves(donated), successors(donated, result, lambda *_: 0)
    return _hand_over(tensors, _paired(tensors, places), result)


class _Lineage:
    """The tensors that have taken each other's place, call after call.

    Those that were donated keep it alive. The latest refers to it weakly, so there is no cycle.
    """

    __slots__ = ("__weakref__", "latest")
    latest: AnyTensor


def _hand_over(tensors: list[AnyTensor], pairs: _Pairs, result: _Tree) -> _Tree:
    results = stored_leaves(result)
    lineages, heirs = [], []
    for tensor, place in pairs:
        link = getattr(tensor, "_lineage", None)
        tensor._lineage = lineage = (link() if type(link) is ref else link) or _Lineage()
        results[place]._lineage = ref(lineage)
        lineages.append(lineage)
        heirs.append(results[place])
    linking = map(setattr, lineages, repeat("latest"), heirs)
    distinct = dict(zip(map(id, tensors), tensors, strict=True))
    emptying = map(delattr, distinct.values(), repeat("_data"))
    # Python looks for signals at calls and in loops. From here to `model = ...` there are none.
    _ = [*linking, *emptying]
    return result


def recover(tree: _Tree) -> _Tree:
    """`tree` with each tensor that was donated replaced by the latest that has taken its place.

    It is for a loop of `model, state = step(model, state, x)` whose result an interrupt or an error
    has lost, perhaps on its way out of a function. Tensors that were not donated are kept.
    """
    recovered: _Tree = builder(tree)(
        _latest(dotted(path), x)._data for path, x in stored_walk(tree)
    )
    return recovered


def _latest(path: str, tensor: AnyTensor) -> AnyTensor:
    if not tensor._is_donated():
        return tensor
    latest: AnyTensor = getattr(getattr(tensor, "_lineage", None), "latest", tensor)
    if latest._is_donated():
        raise RuntimeError(
            f"recover: the {tensor._title()}{path and f' at {path}'} was donated to a call in "
            "whose result nothing took its place. Return the new value of each donated argument, "
            "with the same structure and shapes, and in the order of the arguments"
        )
    return latest
