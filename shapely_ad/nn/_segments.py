"""Functions on groups of rows of unlike sizes."""

from __future__ import annotations

from typing import Literal

from shapely_ad._ir.errors import BadOffsets
from shapely_ad._ops import segments
from shapely_ad._ops.rows import by_rows
from shapely_ad._shapes.wording import in_context
from shapely_ad._tensor.checking import Bounds, check, check_flag
from shapely_ad._tensor.storage import AnyTensor, D, TensorOf
from shapely_ad._tensor.tensor import wrap


def embedding_bag(
    table: TensorOf[D],
    index: AnyTensor,
    offsets: AnyTensor,
    mode: Literal["sum", "mean"] = "sum",
    *,
    sparse: bool = False,
) -> TensorOf[D]:
    """The sum or mean of each bag of the table's rows, as `(bags, width)`.

    Bag `b` is `index[offsets[b] : offsets[b + 1]]`, and the last runs to the end. The offsets
    start at 0 and never decrease. An empty bag gives zeros. With `sparse`, the table's gradient
    stores only the rows that were looked up, as that of a sparse `Embedding` does.
    """
    spec = check("nn.embedding_bag", table, index, offsets, mode)
    rows = by_rows(table._data) if check_flag("embedding_bag", "sparse", sparse) else table._data
    combine = segments.bag_sums if mode == "sum" else segments.bag_means
    try:
        with Bounds("embedding_bag", 0, table, index, offsets):
            return wrap(combine(rows, index._data, offsets._data), spec)
    except BadOffsets as error:
        specs = table._spec, index._spec, offsets._spec
        raise BadOffsets(in_context("embedding_bag", specs, str(error))) from None


def segment_softmax(scores: TensorOf[D], index: AnyTensor, n: int) -> TensorOf[D]:
    """A softmax along axis 0, apart for each of `n` segments. `index` gives each row's segment."""
    spec = check("nn.segment_softmax", scores, index, n)
    with Bounds("segment_softmax", "the segments", scores, index):
        return wrap(segments.segment_softmax(scores._data, index._data, int(n)), spec)
