"""What a kernel does, apart from its constants and most sizes. Equal descriptions share code.

A kernel takes a tuple of flat arrays, a table of int64 `numbers`, and a range of steps. A step is
a tile of the matrix: a block of rows, and a stretch of columns. For a kernel that scatters, the
range is instead the rows of its result that it may write.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from shapely_ad._engines.cpu.native.terms import LANES
from shapely_ad._ir.values import NumpyDType

T = TypeVar("T")
# Lines of scratch start at multiples of this many bytes, which the widest vector takes.
LINE_ALIGNMENT = 8 * LANES
# A line has room for a float64 total and a float32 part of it, for each column.
LINE_ITEMSIZE = 16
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

    @property
    def blocks(self) -> int:
        return -(-self.rows // self.tile_rows)

    @property
    def steps(self) -> int:
        return self.blocks * -(-self.columns // self.tile_columns)


class Level(IntEnum):
    """How often a value changes."""

    FIXED = 0
    ROW = 1
    ELEMENT = 2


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
    - `accumulate` folds the rows of a tile, and writes what that gives to the array `at`: a row of
      it for each block of rows, or for a value that is not per element, an item for each step.
    """

    action: Literal["constant", "load", "map", "reduce", "store", "scatter", "accumulate"]
    dtype: str
    level: Level
    args: tuple[int, ...] = ()
    function: str = ""
    place: Place | None = None
    at: int = 0


class Description(NamedTuple):
    """The dtypes of the arrays, the nodes, and each of the numbers if it is part of the code.

    The last array is scratch, with a line for each of `lines`. A kernel that scatters has the
    arrays of `LongSums` there instead.
    """

    dtypes: tuple[str, ...]
    nodes: tuple[Node, ...]
    numbers: tuple[int | None, ...]

    @property
    def known_width(self) -> int | None:
        """The width of a tile, if it is part of the code. Lines are then on the stack."""
        return self.numbers[Header._fields.index("tile_columns")]

    def passes(self) -> list[int]:
        """For each node, how many passes over a row must end before its own."""
        passes: list[int] = []
        for node in self.nodes:
            ends = (passes[arg] + (self.nodes[arg].action == "reduce") for arg in node.args)
            passes.append(max(ends, default=0))
        return passes

    def is_long_sum(self, number: int) -> bool:
        """Whether a node adds float32 terms, and moves each `SHORT_SUM` of them on to float64."""
        node = self.nodes[number]
        is_sum = node.action in ("reduce", "accumulate") and node.dtype == "float64"
        return is_sum and self.nodes[node.args[0]].dtype == "float32"

    def lines(self) -> list[int]:
        """The nodes that need a row of scratch: running totals, and what outlives a pass."""
        passes = self.passes()
        pairs = ((arg, n) for n, node in enumerate(self.nodes) for arg in node.args)
        late = {arg for arg, user in pairs if passes[arg] < passes[user]}
        return [
            n
            for n, node in enumerate(self.nodes)
            if node.level is Level.ELEMENT
            and (node.action == "accumulate" or (node.action == "map" and n in late))
        ]


class LongSums(NamedTuple, Generic[T]):
    """The arrays with which a scatter moves each `SHORT_SUM` float32 terms of a row on to float64.

    `keys` numbers the destination of each entry. By key, `counts` has the terms so far, and `slots`
    the place of a row that has had many. By slot, `rows` has its destination and `sums` its total.
    """

    keys: T
    counts: T
    slots: T
    rows: T
    sums: T
