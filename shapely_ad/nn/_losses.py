"""Losses. Each gives the mean, or by `reduction` the `"sum"`, or with `"none"` every value."""

from __future__ import annotations

from typing import Literal, TypeAlias

from shapely_ad._ir.primitive import Primitive
from shapely_ad._ops import losses
from shapely_ad._tensor.checking import Bounds, check, check_number
from shapely_ad._tensor.storage import AnyTensor, D, TensorOf, scalar_of
from shapely_ad._tensor.tensor import wrap

Reduction: TypeAlias = Literal["mean", "sum", "none"]


def cross_entropy(
    logits: TensorOf[D],
    labels: AnyTensor,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    reduction: Reduction = "mean",
    *,
    weight: AnyTensor | None = None,
) -> TensorOf[D]:
    """The negative log-probability of the labels. Classes are the last axis of `logits`.

    Labels equal to `ignore_index` cost nothing, and the mean is over the others: NaN if there are
    none. `label_smoothing` is the share of each target that is spread over all classes. `weight`
    has a factor for each class, by which the mean is weighted too.
    """
    spec = check("nn.cross_entropy", logits, labels, ignore_index, reduction, weight)
    smoothing = check_number("cross_entropy", "label_smoothing", label_smoothing)
    if not 0 <= smoothing <= 1:
        raise ValueError(f"cross_entropy: label_smoothing must be from 0 to 1, but is {smoothing}")
    ignored = None if ignore_index is None else int(scalar_of(ignore_index, labels._spec))
    operands = [x._data for x in (logits, labels, weight) if x is not None]
    params = {"ignore_index": ignored, "label_smoothing": smoothing, "reduction": str(reduction)}
    with Bounds("cross_entropy", labels.ndim, logits, labels):
        return wrap(losses.cross_entropy(*operands, **params), spec)


def binary_cross_entropy(
    logits: TensorOf[D], targets: AnyTensor, reduction: Reduction = "mean"
) -> TensorOf[D]:
    """The cross-entropy of `logits.sigmoid()` with `targets`, which are probabilities."""
    return _compared(losses.binary_cross_entropy, logits, targets, reduction)


def mse_loss(a: TensorOf[D], b: AnyTensor, reduction: Reduction = "mean") -> TensorOf[D]:
    """The squared difference of two tensors of one shape. It never broadcasts."""
    return _compared(losses.mse_loss, a, b, reduction)


def l1_loss(a: TensorOf[D], b: AnyTensor, reduction: Reduction = "mean") -> TensorOf[D]:
    """The absolute difference of two tensors of one shape."""
    return _compared(losses.l1_loss, a, b, reduction)


def huber_loss(
    a: TensorOf[D], b: AnyTensor, reduction: Reduction = "mean", delta: float = 1.0
) -> TensorOf[D]:
    """Half the squared difference up to `delta`, and from there a straight line."""
    delta = check_number("huber_loss", "delta", delta)
    if not delta > 0:
        raise ValueError(f"huber_loss: delta must be positive, but is {delta}")
    return _compared(losses.huber_loss, a, b, reduction, delta=delta)


def _compared(
    loss: Primitive, a: AnyTensor, b: AnyTensor, reduction: str, **params: float
) -> AnyTensor:
    spec = check(f"nn.{loss.name}", a, b, reduction)
    return wrap(loss(a._data, b._data, reduction=str(reduction), **params), spec)
