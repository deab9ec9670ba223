"""The steps that a kernel can take on, each as a loop over cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from shapely_ad._core.recording import Slot, Step
from shapely_ad._fusion.checks import check_made_by
from shapely_ad._fusion.views import View, cells

_F32, _FLOATS, _NUMBERS, _BOOLS = "f", "fd", "fdilq", "?"
# The dtypes, by NumPy's letters, for which `functions` has each primitive.
_ELEMENTWISE = {
    "normal_cdf": _F32,
    **dict.fromkeys(("divide", "exp", "is_finite", "log", "sigmoid", "sqrt", "tanh"), _FLOATS),
    **dict.fromkeys(("abs", "add", "multiply", "negate", "scale", "sign", "subtract"), _NUMBERS),
    **dict.fromkeys(("less", "less_equal", "maximum", "minimum", "relu"), _NUMBERS),
    **dict.fromkeys(("and", "not", "or"), _BOOLS),
    **dict.fromkeys(("convert", "equal", "not_equal", "where"), _NUMBERS + _BOOLS),
}
_REDUCTIONS = {"sum": "add", "max": "maximum", "min": "minimum"}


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
    """A step that visits `size` cells, and reads one from each of `inputs` for each."""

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
    result, primitive, operands, params = step
    name, size = primitive.name, cells(result)
    if name == "reshape":
        return Operation(step, Kind.MAP, size, views, "copy")
    if name in _ELEMENTWISE and _has_function(step):
        return Operation(step, Kind.MAP, size, [x.stretched(result.shape) for x in views], name)
    if name in _REDUCTIONS and result.dtype.char in _NUMBERS:
        return _reduction(step, views[0])
    if name in ("index_select", "index_add") and params["axis"] == params["batch_dims"] == 0:
        width = math.prod(operands[0].shape[1:])
        if width > 1 and name == "index_select":
            return Operation(step, Kind.SELECT, size, [], columns=width)
        if width > 1 and result.dtype.char in _NUMBERS:
            return Operation(step, Kind.SCATTER, cells(operands[2]), views[2:], "add", width)
    return None


def _has_function(step: Step) -> bool:
    name = step.primitive.name
    dtype: np.dtype[np.generic] = step.operands[-1].dtype
    alike = all(x.dtype == dtype for x in step.operands[name == "where" :])
    return alike and dtype.char in _ELEMENTWISE[name] and check_made_by(step) is None


def _reduction(step: Step, view: View) -> Operation | None:
    function, size, kept = _REDUCTIONS[step.primitive.name], cells(view), cells(step.result)
    if kept == size:
        return Operation(step, Kind.MAP, size, [view], "copy")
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
