"""Normalisation, with channels last."""

from __future__ import annotations

import math

from shapely_ad._ir.values import Value
from shapely_ad._ops import networks
from shapely_ad._ops.structure import broadcast_to, reshaped
from shapely_ad._tensor.checking import check, check_number, corrects_keywords, position
from shapely_ad._tensor.storage import AnyTensor, AxisLike, D, TensorOf, sizes
from shapely_ad._tensor.tensor import wrap
from shapely_ad._warnings import warn


def batch_norm(
    x: TensorOf[D], scale: AnyTensor, shift: AnyTensor, eps: float = 1e-5
) -> tuple[TensorOf[D], TensorOf[D], TensorOf[D]]:
    """Normalise over all axes but the last. Gives `(y, mean, variance)`, the variance biased."""
    y, mean, variance = check("nn.batch_norm", x, scale, shift)
    eps = check_eps("batch_norm", eps)
    if math.prod(x._data.shape[:-1]) == 1:
        warn(
            f"batch_norm of {x._title()}: one row has no variance, so the result is the shift "
            "whatever the input. Train on two rows or more, as with drop_last=True in sa.batches, "
            "and outside vmap. To evaluate a BatchNorm, pass training=False"
        )
    values = networks.batch_norm(x._data, scale._data, shift._data, eps=eps)
    return wrap(values[0], y), wrap(values[1], mean), wrap(values[2], variance)


def layer_norm(
    x: TensorOf[D], scale: AnyTensor, shift: AnyTensor, eps: float = 1e-5
) -> TensorOf[D]:
    """Normalise over the last axis, then scale and shift."""
    spec, eps = check("nn.layer_norm", x, scale, shift), check_eps("layer_norm", eps)
    return wrap(networks.layer_norm(x._data, scale._data, shift._data, eps=eps), spec)


def rms_norm(x: TensorOf[D], scale: AnyTensor, eps: float = 1e-6) -> TensorOf[D]:
    """Divide by the root of the mean square over the last axis, then scale."""
    spec, eps = check("nn.rms_norm", x, scale), check_eps("rms_norm", eps)
    return wrap(networks.rms_norm(x._data, scale._data, eps=eps), spec)


def group_norm(
    x: TensorOf[D], groups: int, scale: AnyTensor, shift: AnyTensor, eps: float = 1e-5
) -> TensorOf[D]:
    """Normalise each item of `(batch, ..., channels)` over each of `groups` runs of channels."""
    spec, eps = check("nn.group_norm", x, groups, scale, shift), check_eps("group_norm", eps)
    y = networks.group_norm(x._data, scale._data, shift._data, groups=int(groups), eps=eps)
    return wrap(y, spec)


@corrects_keywords
def normalize(x: TensorOf[D], axis: AxisLike = -1, eps: float = 1e-12) -> TensorOf[D]:
    """Divide by the Euclidean length along an axis, or by `eps` if that is more."""
    spec, eps = check("nn.normalize", x, axis), check_eps("normalize", eps)
    return wrap(networks.normalize(x._data, axis=position(spec, axis), eps=eps), spec)


@corrects_keywords
def cosine_similarity(
    a: TensorOf[D], b: AnyTensor, axis: AxisLike = -1, eps: float = 1e-8
) -> TensorOf[D]:
    """The cosine of the angle between vectors along an axis, which goes. The two broadcast."""
    spec, eps = check("nn.cosine_similarity", a, b, axis), check_eps("cosine_similarity", eps)
    both = check("Tensor.__mul__", a, b)
    place, rank = position(both, axis), len(both.shape)

    def aligned(x: Value) -> Value:
        shape = (1,) * (rank - x.ndim) + x.shape
        whole = (*shape[:place], sizes(both)[place], *shape[place + 1 :])
        return broadcast_to(reshaped(x, shape), whole)

    cosines = networks.cosine_similarity(aligned(a._data), aligned(b._data), axis=place, eps=eps)
    return wrap(cosines, spec)


def check_eps(op: str, eps: object) -> float:
    value = check_number(op, "eps", eps)
    if not value >= 0:
        raise ValueError(f"{op}: eps must not be negative, but is {eps}")
    return value
