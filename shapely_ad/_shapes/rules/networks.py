"""Rules for normalisation."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_size, find_axis, replaced
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN, Dim, Pack, Shape
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import holds, unchecked
from shapely_ad._shapes.matching import broadcast, same_shape
from shapely_ad._shapes.promotion import need_float, operands, same_dtype
from shapely_ad._shapes.proofs import divides
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.values import Spec
from shapely_ad._shapes.wording import show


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
    return Spec(dtype, _with_features(x.shape, scale=scale, shift=shift))


def _with_features(shape: Shape, **vectors: Spec) -> Shape:
    leading, width = split_features(shape)
    for name, vector in vectors.items():
        fix = f"Give {name} one value for each position of the input's last axis"
        (width,) = same_shape(vector.shape, (width,), name, "the input's last axis", fix)
    return (*leading, width)


@rule("nn.batch_norm")
def batch_norm(x: Spec, scale: Spec, shift: Spec) -> tuple[Spec, Spec, Spec]:
    y = layer_norm(x, scale, shift)
    statistic = Spec(y.dtype, y.shape[-1:])
    return y, statistic, statistic


@rule("nn.rms_norm")
def rms_norm(x: Spec, scale: Spec) -> Spec:
    dtype = need_float(same_dtype(x.dtype, scale.dtype))
    return Spec(dtype, _with_features(x.shape, scale=scale))


@rule("nn.group_norm")
def group_norm(x: Spec, groups: object, scale: Spec, shift: Spec) -> Spec:
    y = layer_norm(x, scale, shift)
    need_batch(y.shape)
    split_into(y.shape[-1], groups, "channels")
    return y


def need_batch(shape: Shape) -> None:
    if len(shape) < 2:
        raise ShapeError("the input must be (batch, ..., channels). Add a batch with unsqueeze(0)")
    if all(isinstance(dim, Pack) for dim in shape[:-1]):
        unchecked("the input must have a batch axis")


def split_into(size: Dim, groups: object, what: str) -> Dim:
    """The number of groups, which must divide `size`."""
    count = as_size(groups, "groups", least=1)
    if count != 1 and not holds(divides(count, size), lambda: f"{count} must divide {size}"):
        raise ShapeError(
            f"{show(size)} {what} do not split into {show(count)} groups. "
            "Make them a multiple of the groups"
        )
    return count


@rule("nn.normalize")
def normalize(x: Spec, axis: object = -1) -> Spec:
    dtype = need_float(x.dtype)
    try:
        find_axis(x.shape, axis)
    except Undecidable as reason:
        unchecked(str(reason))
    return Spec(dtype, x.shape)


@rule("nn.cosine_similarity")
def cosine_similarity(a: Spec, b: Spec, axis: object = -1) -> Spec:
    dtype, shape = need_float(same_dtype(a.dtype, b.dtype)), broadcast((a, b))
    return Spec(dtype, replaced(shape, find_axis(shape, axis)))
