"""A model as Jupyter shows it."""

from __future__ import annotations

import math

from shapely_ad._shapes.wording import counted
from shapely_ad._tensor.display import code, table
from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._transforms.trees.walking import dotted, is_parameter, walk

_MOST_ROWS = 1_000
# A longer table starts folded.
_MOST_ROWS_IN_SIGHT = 40


def model_html(model: object) -> str:
    """It reads no values, so it is quick for a model of any size, on any device."""
    tensors = list(walk(model))
    rows = [(dotted(path), x._title(), _count(x)) for path, x in tensors[:_MOST_ROWS]]
    if len(tensors) > _MOST_ROWS:
        rows.append((f"and {len(tensors) - _MOST_ROWS:,} more", "", ""))
    trained = sum(_size(x) for _, x in tensors if is_parameter(x))
    frozen = sum(_size(x) for _, x in tensors if is_frozen(x))
    summary = (
        f"<b>{code(type(model).__name__)}</b>: {trained:,} parameter{'s' * (trained != 1)}"
        f"{f' and {frozen:,} frozen' if frozen else ''}, "
        f"in {counted(len(tensors), 'tensor', 'tensors')}"
    )
    return (
        f"<details{' open' * (len(rows) <= _MOST_ROWS_IN_SIGHT)}><summary>{summary}</summary>"
        f"{table(('path', 'type', 'parameters'), rows)}</details>"
    )


def _size(x: AnyTensor) -> int:
    return math.prod(int(size) for size in x.shape)


def _count(x: AnyTensor) -> str:
    if is_frozen(x):
        return f"{_size(x):,} frozen"
    return f"{_size(x):,}" if is_parameter(x) else "not trained"
