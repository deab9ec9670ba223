"""`sa.rearrange`."""

from __future__ import annotations

import functools

from shapely_ad._ir.values import Sizes
from shapely_ad._ops.structure import permuted, reshaped
from shapely_ad._shapes.dtypes import DType
from shapely_ad._shapes.rules.rearranging import rearrangement
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor import storage
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.storage import D, TensorOf
from shapely_ad._tensor.tensor import wrap


def rearrange(tensor: TensorOf[D], pattern: str, **sizes: int) -> TensorOf[D]:
    """Split, reorder and merge axes in einops' notation: `"b t (h k) -> b h t k"`, with `h=8`.

    Parentheses hold the parts of one axis, the slowest first, and `sizes` gives all of them but
    one. `...` stands for the other axes, and `1` or `()` for an axis of size 1.
    """
    spec = check("rearrange", tensor, pattern, tuple(sizes.items()))
    plain = tuple((name, int(size)) for name, size in sizes.items())
    split, order = _plan(tensor._data.shape, pattern, plain)
    moved = permuted(reshaped(tensor._data, split), order)
    return wrap(reshaped(moved, storage.sizes(spec)), spec)


@functools.lru_cache(maxsize=1024)
def _plan(shape: Sizes, pattern: str, sizes: tuple[tuple[str, int], ...]) -> tuple[Sizes, Sizes]:
    split, order, _ = rearrangement(Spec(DType, shape), pattern, sizes)
    return storage.sizes(Spec(DType, split)), order
