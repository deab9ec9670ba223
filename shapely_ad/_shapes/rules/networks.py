"""Rules for normalisation and losses."""

from __future__ import annotations

from shapely_ad._shapes.arguments import find_axis
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN, Dim, Pack, Shape
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.promotion import need_float, need_integer, operands, same_dtype
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.rules.indexing import check_index
from shapely_ad._shapes.values import Spec


def split_features(shape: Shape) -> tuple[Shape, Dim]:
    """The leading axes and the last one."""
    if not shape:
        raise ShapeError("the input is a scalar, but needs a last axis. Add one with unsqueeze(0)")
    if isinstance(shape[-1], Pack) and shape[-1].symbol is None:
        unchecked("the last axis is not known")
        return shape[-1:], ANY if shape[-1] == ANY_AXES else UNKNOWN
    return shape[:-1], shape[find_axis(shape, -1)]


@rule("nn.layer_norm")
def layer_norm(x: Spec, scale: Spec, shift: Spec) -> Spec:
    dtype = need_float(operands((x, scale, shift))[0])
    leading, width = split_features(x.shape)
    for name, vector in (("scale", scale), ("shift", shift)):
        fix = f"Give {name} one value for each position of the input's last axis"
        (width,) = same_shape(vector.shape, (width,), name, "the input's last axis", fix)
    return Spec(dtype, (*leading, width))


@rule("nn.batch_norm")
def batch_norm(x: Spec, scale: Spec, shift: Spec) -> tuple[Spec, Spec, Spec]:
    y = layer_norm(x, scale, shift)
    statistic = Spec(y.dtype, y.shape[-1:])
    return y, statistic, statistic


@rule("nn.cross_entropy")
def cross_entropy(logits: Spec, labels: Spec) -> Spec:
    dtype = need_float(logits.dtype, "the logits")
    need_integer(labels.dtype, "the labels")
    try:
        leading, classes = split_features(logits.shape)
    except Undecidable as reason:
        unchecked(str(reason))
        return Spec(dtype, ())
    fix = "Classes are the last axis of the logits, and the labels match all the others"
    same_shape(labels.shape, leading, "the label tensor", "the logit tensor", fix)
    check_index(labels.dtype, classes, "the class axis (-1)", "the label tensor")
    return Spec(dtype, ())


@rule("nn.mse_loss")
def mse_loss(a: Spec, b: Spec) -> Spec:
    dtype = need_float(same_dtype(a.dtype, b.dtype))
    same_shape(a.shape, b.shape, "the first", "the second", "A loss never broadcasts")
    return Spec(dtype, ())
