"""Limiting the size of a gradient."""

from __future__ import annotations

import math
from typing import TypeVar

from shapely_ad._shapes.dtypes import F64
from shapely_ad._tensor.combining import minimum
from shapely_ad._tensor.making import zeros
from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor, in_double
from shapely_ad._transforms.trees import is_parameter, leaves, with_leaves
from shapely_ad.optim._settings import need_number

_Tree = TypeVar("_Tree")


def global_norm(tree: object) -> Tensor[F64]:
    """The Euclidean norm of a tree's float tensors that are not frozen, taken as one vector."""
    total = zeros((), F64)
    for x in filter(is_parameter, leaves(tree)):
        # The gradients that need clipping can overflow F32 when squared.
        wide = in_double(x._merged()._values if isinstance(x, RowSparse) else x)
        total = total + (wide * wide).sum()
    return total.sqrt()


def clip_by_global_norm(grads: _Tree, max_norm: float) -> _Tree:
    """`grads`, scaled down by one factor if their `global_norm` is over `max_norm`."""
    if max_norm == math.inf:
        return grads
    need_number("clip_by_global_norm", "max_norm", max_norm)
    # Merged here, they are not merged again for the norm or by the optimiser.
    merged = [x._merged() if isinstance(x, RowSparse) else x for x in leaves(grads)]
    factor = minimum(max_norm / (global_norm(merged) + 1e-6), 1.0)
    return with_leaves(grads, (_scaled(x, factor) for x in merged))


# Not a closure: one that calls itself is a cycle, which only the collector frees.
def _scaled(x: AnyTensor, factor: AnyTensor) -> AnyTensor:
    if isinstance(x, RowSparse):
        return x._with_values(_scaled(x._values, factor))
    return x * factor.astype(x.dtype) if is_parameter(x) else x
