"""The losses, each as one composite."""

from __future__ import annotations

from collections.abc import Callable

from shapely_ad._ir.dtypes import is_integer
from shapely_ad._ir.parameters import Kind, is_number, is_optional_signed, one_of
from shapely_ad._ir.primitive import Primitive, may_raise
from shapely_ad._ir.program import types_of
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.indexing import gather, index_select
from shapely_ad._ops.reductions import log_softmax, mean
from shapely_ad._ops.structure import reduce_sum, reshaped
from shapely_ad._shapes.rules.losses import REDUCTIONS

_REDUCTION = {"reduction": one_of(REDUCTIONS)}


def _total(x: Value) -> Value:
    return reduce_sum(x, axes=tuple(range(x.ndim)))


def _reduced(losses: Value, reduction: str) -> Value:
    if reduction == "none":
        return losses
    return _total(losses) if reduction == "sum" else mean(losses, tuple(range(losses.ndim)))


def _loss_shape(x: Value, targets: Value, *_: Value, reduction: str, **params: object) -> Sizes:
    return targets.shape if reduction == "none" else ()


def _cross_entropy(
    logits: Value,
    labels: Value,
    *weight: Value,
    ignore_index: int | None,
    label_smoothing: float,
    reduction: str,
) -> Value:
    classes, counts, shares = labels.ndim, None, None
    if ignore_index is not None:
        counts = e.not_equal(labels, e.number(labels, ignore_index))
        labels = e.where(counts, labels, e.number(labels, 0))
    scores = log_softmax(logits, axes=(classes,))
    if weight:
        scores = e.multiply(scores, weight[0])
        shares = index_select(weight[0], labels, axis=0, batch_dims=0, padding_index=None)
    one_each = reshaped(labels, (*labels.shape, 1))
    picked = reshaped(gather(scores, one_each, axis=classes), labels.shape)
    if label_smoothing:
        spread = e.multiply(mean(scores, (classes,)), e.number(logits, label_smoothing))
        picked = e.add(e.multiply(picked, e.number(logits, 1 - label_smoothing)), spread)
    losses = e.negate(picked)
    if counts is not None:
        zero = e.number(logits, 0)
        losses = e.where(counts, losses, zero)
        shares = e.where(counts, e.number(logits, 1) if shares is None else shares, zero)
    if shares is None or reduction != "mean":
        return _reduced(losses, reduction)
    return e.divide(_total(losses), _total(shares))


def _are_labels(logits: Value, labels: Value, *weight: Value, **_: object) -> bool:
    fit = is_integer(labels) and logits.ndim > 0 and labels.shape == logits.shape[:-1]
    return fit and [(x.shape, x.dtype) for x in weight] in ([], [(logits.shape[-1:], logits.dtype)])


cross_entropy = composite(
    _cross_entropy,
    parameters={"ignore_index": is_optional_signed, "label_smoothing": is_number} | _REDUCTION,
    accepts=_are_labels,
    check=may_raise,
    shape=_loss_shape,
)
"""A third operand has a weight for each class."""


def _binary_cross_entropy(logits: Value, targets: Value, reduction: str) -> Value:
    """Each branch is the whole smooth function, so that derivatives are right at 0 too."""
    is_low = e.less(logits, e.number(logits, 0))
    missed = e.subtract(e.where(is_low, e.number(logits, 0), e.number(logits, 1)), targets)
    tail = e.log1p(e.exp(e.where(is_low, logits, e.negate(logits))))
    return _reduced(e.add(e.multiply_no_nan(logits, missed), tail), reduction)


def _mse_loss(a: Value, b: Value, reduction: str) -> Value:
    error = e.subtract(a, b)
    return _reduced(e.multiply(error, error), reduction)


def _l1_loss(a: Value, b: Value, reduction: str) -> Value:
    return _reduced(e.absolute(e.subtract(a, b)), reduction)


def _huber_loss(a: Value, b: Value, delta: float, reduction: str) -> Value:
    error, bound, half = e.subtract(a, b), e.number(a, delta), e.number(a, 0.5)
    distance = e.absolute(error)
    near = e.multiply(half, e.multiply(error, error))
    far = e.multiply(bound, e.subtract(distance, e.multiply(half, bound)))
    return _reduced(e.where(e.less(distance, bound), near, far), reduction)


def _of_a_pair(decompose: Callable[..., Value], **parameters: Kind) -> Primitive:
    return composite(
        decompose,
        parameters=parameters | _REDUCTION,
        accepts=lambda a, b, **_: types_of([a]) == types_of([b]),
        shape=_loss_shape,
    )


binary_cross_entropy = _of_a_pair(_binary_cross_entropy)
mse_loss = _of_a_pair(_mse_loss)
l1_loss = _of_a_pair(_l1_loss)
huber_loss = _of_a_pair(_huber_loss, delta=is_number)
