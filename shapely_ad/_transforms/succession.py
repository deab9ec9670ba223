"""Which tensor of a function's result takes the place of which donated one.

In `model, state = step(model, state, x)` only the assignment says so, and an interrupt can come
before it. So a part of the arguments is paired with a part of the result that has the same paths,
dtypes and shapes. Where several are alike, order and data flow decide. A wrong pair would put other
values in the model, so whatever is left in doubt gets no successor.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from shapely_ad._ir.program import Program
from shapely_ad._ir.values import Sizes, Slot
from shapely_ad._tensor.storage import AnyTensor, sizes
from shapely_ad._transforms.trees import Path, stored_leaves, walk

_Leaf = tuple[Path, type, Sizes]
# A subtree: for the path, dtype and shape of each of its tensors, the place in `stored_leaves`.
_Part = dict[_Leaf, int]
# How many steps lead from a donated tensor to one of the result, each given by its place.
Distance = Callable[[int, int], int]
# An update is a few steps from the value that it updates. Anything longer counts as this.
_FAR = 8


def successors(donated: list[object], result: object, distance: Distance) -> dict[int, int]:
    """From places in `stored_leaves(donated)` to places in `stored_leaves(result)`."""
    found: dict[int, int] = {}
    old_parts, new_parts = _parts(donated), _parts([result])
    settled: set[int] = set()
    taken: set[int] = set()
    # From the outside in, since an optimiser's state holds trees that look like the model.
    for form in sorted(filter(new_parts.__contains__, old_parts), key=_extent, reverse=True):
        olds = [part for part in old_parts[form] if settled.isdisjoint(part.values())]
        news = [part for part in new_parts[form] if taken.isdisjoint(part.values())]
        if not olds or not news:
            continue
        settled.update(place for part in olds for place in part.values())
        for i, j in _pairs(olds, news, distance):
            found |= {place: news[j][key] for key, place in olds[i].items()}
            taken.update(news[j].values())
    return found


def distance_in(program: Program, inputs: Sequence[int]) -> Distance:
    """By data flow. `inputs` gives the position of each donated tensor among the program's."""
    operands = {slot: step.operands for step in program.steps for slot in step.results}

    @cache
    def sources(output: int) -> dict[Slot, int]:
        steps: dict[Slot, int] = {}
        front = [program.outputs[output]]
        for count in range(_FAR):
            fresh = {x: count for x in front if isinstance(x, Slot) and x not in steps}
            steps |= fresh
            front = [x for slot in fresh for x in operands.get(slot, ())]
        return steps

    return lambda old, new: sources(new).get(program.inputs[inputs[old]], _FAR)


def _pairs(olds: list[_Part], news: list[_Part], distance: Distance) -> list[tuple[int, int]]:
    if len(olds) == len(news) == 1:
        return [(0, 0)]
    table = [[sum(distance(old[key], new[key]) for key in old) for new in news] for old in olds]
    nearest_old = list(map(_sole_least, zip(*table, strict=True)))
    nearest_new = enumerate(map(_sole_least, table))
    mutual = [(i, j) for i, j in nearest_new if j is not None and nearest_old[j] == i]
    if len(olds) != len(news):
        return mutual
    # `(a, b) -> (b, a + b)` goes by order, and `(model, average) -> (average, model)` does not.
    in_order = all(i == j for i, j in mutual)
    return [(i, i) for i in range(len(olds))] if in_order else []


def _sole_least(values: Sequence[int]) -> int | None:
    least = min(values)
    return values.index(least) if values.count(least) == 1 else None


def _extent(form: frozenset[_Leaf]) -> int:
    return sum(1 + len(path) for path, _, _ in form)


def _parts(trees: list[object]) -> dict[frozenset[_Leaf], list[_Part]]:
    """Every subtree with tensors in it, in order, grouped with those that look the same."""
    by_root: dict[Path, _Part] = defaultdict(dict)
    for place, (path, x) in enumerate(stored_walk(trees)):
        for depth in range(1, len(path) + 1):
            by_root[path[:depth]][path[depth:], x.dtype, sizes(x._spec)] = place
    groups = defaultdict(list)
    for part in by_root.values():
        groups[frozenset(part)].append(part)
    return groups


def stored_walk(tree: object) -> Iterator[tuple[Path, AnyTensor]]:
    """`stored_leaves`, with their paths."""
    for path, leaf in walk(tree):
        stored = stored_leaves(leaf)
        for number, x in enumerate(stored):
            yield (*path, number) if len(stored) > 1 else path, x
