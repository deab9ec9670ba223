"""The steps that a kernel can take on, each as a loop over elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from shapely_ad._engines.cpu.fusion.views import View
from shapely_ad._engines.cpu.table import LOWERINGS, Fusion
from shapely_ad._ir.dtypes import share_dtype
from shapely_ad._ir.primitive import MANY_ELEMENTS
from shapely_ad._ir.program import Step
from shapely_ad._ir.values import Slot, elements
from shapely_ad._ops.structure import reshape


class Kind(Enum):
    MAP = auto()
    SELECT = auto()
    SCATTER = auto()
    # Reductions of the last axes, of one run of earlier axes, and of all.
    ROWS = auto()
    COLUMNS = auto()
    TOTAL = auto()


@dataclass(eq=False)
class Operation:
    """A step that visits `size` elements, and reads one from each of `inputs` for each."""

    step: Step
    kind: Kind
    size: int
    inputs: Sequence[View]
    # What it computes from its inputs or, if it reduces, how it combines two values.
    function: str = ""
    # The length of a row, if it cares. A lookup's rows may be cut into equal pieces.
    columns: int = 0
    # How many rows in turn a reduction of columns folds into one.
    span: int = 0
    # Whether each group that reads it computes it anew.
    is_recomputed: bool = False

    def __post_init__(self) -> None:
        lengths = (view.longest_row() for view in self.inputs)
        self.longest_row = math.gcd(self.size, self.columns, *lengths)

    @property
    def result(self) -> Slot:
        return self.step.result


def as_operation(step: Step, views: Sequence[View]) -> Operation | None:
    """The step in the form that kernels take, given a view of each operand. None is empty."""
    (result,), primitive, operands, params = step
    size, (fusion, dtypes, _, fold, *_) = elements(result), LOWERINGS[primitive]
    if primitive is reshape:
        return Operation(step, Kind.MAP, size, views, "copy")
    if not share_dtype(dtypes, operands[-1]):
        return None
    if fusion is Fusion.MAP and step.check() is None:
        inputs = [x.broadcast_to(result.shape) for x in views]
        return Operation(step, Kind.MAP, size, inputs, primitive.name)
    if fusion is Fusion.REDUCE:
        return _reduction(step, views[0], fold)
    if fusion in (Fusion.SELECT, Fusion.SCATTER) and params["axis"] == params["batch_dims"] == 0:
        width = math.prod(operands[0].shape[1:])
        if width > 1 and fusion is Fusion.SELECT:
            return Operation(step, Kind.SELECT, size, [], columns=width)
        if width > 1:
            return Operation(step, Kind.SCATTER, elements(operands[2]), views[2:], "add", width)
    return None


def _reduction(step: Step, view: View, function: str) -> Operation | None:
    size, kept = view.size, elements(step.result)
    if kept == size:
        return Operation(step, Kind.MAP, size, [view], "copy")
    if kept == 1 and size < MANY_ELEMENTS:  # As one row, it can be used in the same kernel.
        return Operation(step, Kind.ROWS, size, [view], function, size)
    if kept == 1:
        return Operation(step, Kind.TOTAL, size, [view], function)
    axes = [axis for axis in step.params["axes"] if view.shape[axis] != 1]
    first, last = min(axes), max(axes)
    span, columns = size // kept, math.prod(view.shape[last + 1 :])
    if math.prod(view.shape[first : last + 1]) != span:
        return None
    if columns == 1:
        return Operation(step, Kind.ROWS, size, [view], function, span)
    return Operation(step, Kind.COLUMNS, size, [view], function, columns, span)
