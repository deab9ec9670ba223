"""Looking inside the gradient of `nn.Embedding(..., sparse=True)`."""

from __future__ import annotations

from typing import TypeVar, TypeVarTuple

from shapely_ad._shapes.dtypes import I64
from shapely_ad._shapes.wording import kind_of
from shapely_ad._tensor.checking import check_flag, describe
from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.storage import AnyTensor, D
from shapely_ad._tensor.tensor import Tensor, wrap

_Count = TypeVar("_Count", bound=int)
_Row = TypeVarTuple("_Row")


def is_row_sparse(x: AnyTensor, /) -> bool:
    """Whether `x` stores only some of its rows, as the gradient of a sparse embedding does."""
    return isinstance(x, RowSparse)


def stored_rows(
    x: Tensor[D, _Count, *_Row], /, *, merge: bool = True
) -> tuple[Tensor[I64, int], Tensor[D, int, *_Row]]:
    """The positions of the rows that a row-sparse gradient stores, and their values.

    `x` equals `sa.zeros_like(x).index_add(positions, values, padding_index=-1)`. A position of -1
    marks an unused entry, so that the shapes do not depend on the index's values.

    With `merge` no row is listed twice, and unused entries are zero and come last. Without it the
    entries are as they are stored, at no cost: at first, one for each lookup.
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"stored_rows takes a tensor, not {kind_of(describe(x))}")
    if not isinstance(x, RowSparse):
        raise ValueError(
            f"stored_rows: this {x._title()} is dense. A gradient is row-sparse if its table is "
            "used only through nn.Embedding(..., sparse=True), and most ops on it give a dense one"
        )
    stored = x._merged() if check_flag("stored_rows", "merge", merge) else x
    positions, values = (wrap(t._data, t._spec) for t in (stored._positions, stored._values))
    return positions, values
