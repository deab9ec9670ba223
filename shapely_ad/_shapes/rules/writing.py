"""Rules for `x.at[key].set(value)` and `.add(value)`.

`x.at` is a `Layer` of the tensor, and `x.at[key]` one of the tensor and of `x[key]`.
"""

from __future__ import annotations

from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.promotion import need_number, operands
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.rules.layout import stretched
from shapely_ad._shapes.rules.subscripts import subscript
from shapely_ad._shapes.values import Layer, Spec
from shapely_ad._shapes.wording import show_shape


@rule("Tensor.at.__getitem__", label="at[]")
def place(at: object, key: object) -> Layer:
    (x,) = _held(at)
    return Layer((x, subscript(x, key)))


@rule("Tensor.at.set", label="at[].set")
def set_at(place: object, value: object) -> Spec:
    x, selection = _held(place)
    dtype, (_, *given) = operands((x, value))
    for source in given:
        _check_value(source, selection)
    return Spec(dtype, x.shape)


@rule("Tensor.at.add", label="at[].add")
def add_at(place: object, value: object) -> Spec:
    written = set_at(place, value)
    return Spec(need_number(written.dtype), written.shape)


def _held(holder: object) -> list[Spec]:
    if not isinstance(holder, Layer):
        raise Undecidable("the tensor to write to is not known")
    return [as_tensor(part, "the tensor") for part in holder.arguments]


def _check_value(value: Spec, selection: Spec) -> None:
    try:
        if value.shape:
            stretched(value, selection.shape)
    except ShapeError as error:
        raise ShapeError(
            f"the value, {show_shape(value.shape)}, must broadcast to the selection, "
            f"{show_shape(selection.shape)}, but {error}"
        ) from None
