"""What a kernel does, apart from all sizes and constants. Equal descriptions share their code.

A kernel takes a tuple of flat arrays, a table of int64 `numbers`, and a range of steps. A step is
a tile of the matrix: a block of rows, and a stretch of columns. For a kernel that scatters, the
range is instead the rows of its result that it may write.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from shapely_ad._core.primitive import NumpyDType

LANES = 16
# Added one by one, more float32 terms than this lose over a millionth of their sum.
SHORT_SUM = 32


def identity(function: str, dtype: NumpyDType) -> float:
    """What a reduction starts from."""
    if function == "add":
        return 0
    if dtype.kind == "f":
        return -np.inf if function == "maximum" else np.inf
    return np.iinfo(dtype).min if function == "maximum" else np.iinfo(dtype).max


class Header(NamedTuple):
    """The first of the `numbers`."""

    rows: int
    columns: int
    tile_rows: int
    tile_columns: int


class Level(IntEnum):
    """How often a value changes."""

    FIXED = 0
    ROW = 1
    CELL = 2


class Place(NamedTuple):
    """How to find a row of the matrix in an array.

    The numbers from `at` are an offset, the stride along a row, and then the length and stride of
    each of the `rank` axes over which rows are spread, innermost first. If an index at `lookup`
    picks the rows, there follow the table's size, the padding index and the length of its rows.
    """

    array: int
    at: int
    rank: int
    along: Literal["same", "next", "strided"]
    lookup: Place | None = None


class Node(NamedTuple):
    """A value computed from the earlier nodes `args`, or an effect.

    - `constant` is the number `at`, and `load` reads from `place`.
    - `map` applies `function`, and `reduce` folds a row with it.
    - `store` writes to `place`, and `scatter` adds there.
    - `accumulate` folds into the array `at`: a row of it for each block of rows, or for a value
      that is not per cell, an item for each step.
    """

    action: Literal["constant", "load", "map", "reduce", "store", "scatter", "accumulate"]
    dtype: str
    level: Level
    args: tuple[int, ...] = ()
    function: str = ""
    place: Place | None = None
    at: int = 0


class Description(NamedTuple):
    """The dtypes of the arrays, of which the first `inputs` are only read, and the nodes.

    The last array is scratch: bytes for the values that outlive a pass or, in a kernel that
    scatters float32, the counts of terms, with the float64 sums in the array before it.
    """

    dtypes: tuple[str, ...]
    inputs: int
    nodes: tuple[Node, ...]

    def passes(self) -> list[int]:
        """For each node, how many passes over a row must end before its own."""
        passes: list[int] = []
        for node in self.nodes:
            ends = (passes[arg] + (self.nodes[arg].action == "reduce") for arg in node.args)
            passes.append(max(ends, default=0))
        return passes

    def kept(self) -> list[int]:
        """The computed cells that a later pass reads again."""
        passes = self.passes()
        pairs = ((arg, n) for n, node in enumerate(self.nodes) for arg in node.args)
        late = sorted({arg for arg, user in pairs if passes[arg] < passes[user]})
        return [
            n for n in late if self.nodes[n].action == "map" and self.nodes[n].level > Level.ROW
        ]
