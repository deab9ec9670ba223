"""Rules for the losses."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_int, as_option
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.errors import Undecidable
from shapely_ad._shapes.findings import choose, unchecked
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.promotion import need_float, need_integer, same_dtype
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.rules.indexing import check_index
from shapely_ad._shapes.rules.networks import split_features
from shapely_ad._shapes.values import Spec

REDUCTIONS = ("mean", "sum", "none")


def _reduced(shape: Shape, reduction: object) -> Shape:
    as_option(reduction, "reduction", REDUCTIONS)
    chosen = reduction if isinstance(reduction, str) else choose(REDUCTIONS, "reduction")
    return shape if chosen == "none" else ()


@rule("nn.cross_entropy")
def cross_entropy(
    logits: Spec,
    labels: Spec,
    ignore_index: object = None,
    reduction: object = "mean",
    weight: object = None,
) -> Spec:
    dtype = need_float(logits.dtype, "the logits")
    need_integer(labels.dtype, "the labels")
    if ignore_index is not None:
        as_int(ignore_index, "ignore_index")
    try:
        leading, classes = split_features(logits.shape)
    except Undecidable as reason:
        unchecked(str(reason))
        return Spec(dtype, _reduced(labels.shape, reduction))
    fix = "Classes are the last axis of the logits, and the labels match all the others"
    shape = same_shape(labels.shape, leading, "the label tensor", "the logit tensor", fix)
    check_index(labels.dtype, classes, "the class axis (-1)", "the label tensor")
    if weight is not None:
        weights = as_tensor(weight, "weight")
        same_dtype(dtype, weights.dtype)
        same_shape(weights.shape, (classes,), "weight", "the class axis", "Give one for each class")
    return Spec(dtype, _reduced(shape, reduction))


@rule("nn.binary_cross_entropy")
def binary_cross_entropy(logits: Spec, targets: Spec, reduction: object = "mean") -> Spec:
    return pair_loss(logits, targets, reduction)


@rule("nn.mse_loss", "nn.l1_loss", "nn.huber_loss")
def pair_loss(a: Spec, b: Spec, reduction: object = "mean") -> Spec:
    dtype = need_float(same_dtype(a.dtype, b.dtype))
    shape = same_shape(a.shape, b.shape, "the first", "the second", "A loss never broadcasts")
    return Spec(dtype, _reduced(shape, reduction))
