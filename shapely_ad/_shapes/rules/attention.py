"""The rule for attention."""

from __future__ import annotations

from shapely_ad._shapes.arguments import find_axis
from shapely_ad._shapes.dims import Dim, Pack, Shape
from shapely_ad._shapes.dtypes import AnyDType
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import holds
from shapely_ad._shapes.matching import broadcast, has_unknown_rank, same_dim, same_shape
from shapely_ad._shapes.promotion import need_bool, need_float, operands, same_dtype
from shapely_ad._shapes.proofs import divides, equal
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.rules.layout import broadcast_to
from shapely_ad._shapes.rules.networks import split_features
from shapely_ad._shapes.values import Spec
from shapely_ad._shapes.wording import show

_LAYOUT = "(..., heads, time, width)"
_FIX = f"Lay both out as {_LAYOUT}"


@rule("nn.attention")
def attention(q: Spec, k: Spec, v: Spec, mask: object = None, bias: object = None) -> Spec:
    dtype = need_float(operands((q, k, v))[0])
    if any(len(x.shape) < 2 and not has_unknown_rank(x.shape) for x in (q, k, v)):
        raise ShapeError(f"q, k and v must be {_LAYOUT}. Add a missing axis with unsqueeze")
    (queries, width), (keys, key_width), (values, out) = (
        split_features(x.shape) for x in (q, k, v)
    )
    same_dim(width, key_width, "the queries' width", "the keys'", _FIX)
    keys = same_shape(keys, values, "k", "v", "Keys and values may differ only in width, axis -1")
    (query_heads, time), (key_heads, length) = split_features(queries), split_features(keys)
    heads = _shared_heads(query_heads, key_heads)
    if mask is not None:
        check_mask(mask, (*heads, time, length))
    if bias is not None:
        added = as_tensor(bias, "bias")
        same_dtype(dtype, added.dtype)
        broadcast_to(added, (*heads, time, length))
    return Spec(dtype, (*heads, time, out))


def check_mask(mask: object, shape: Shape) -> None:
    allowed = as_tensor(mask, "mask")
    need_bool(allowed.dtype, "the mask")
    broadcast_to(allowed, shape)


def _shared_heads(queries: Shape, keys: Shape) -> Shape:
    """The result's axes up to its heads. Those before the heads broadcast."""
    if len(queries) != len(keys) or not queries or isinstance(queries[-1], Pack):
        return same_shape(queries, keys, "q before its time axis", "k", _FIX)
    heads = queries[-1]
    _need_groups(heads, keys[find_axis(keys, -1)])
    return (*broadcast([Spec(AnyDType, shape[:-1]) for shape in (queries, keys)]), heads)


def _need_groups(heads: Dim, groups: Dim) -> None:
    if not equal(heads, groups) and not holds(
        divides(groups, heads), lambda: f"{groups} must divide {heads}"
    ):
        raise ShapeError(
            f"{show(heads)} query heads cannot share {show(groups)} key heads equally. {_FIX}"
        )
