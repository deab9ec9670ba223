"""Rules for convolution and pooling, channels last."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_items, as_size, is_sequence
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Shape, Unknown, divide
from shapely_ad._shapes.dtypes import IndexInto
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import holds, unchecked
from shapely_ad._shapes.matching import has_unknown_rank, same_dim
from shapely_ad._shapes.promotion import need_float, same_dtype
from shapely_ad._shapes.proofs import at_most, divides
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.rules.layout import as_margins
from shapely_ad._shapes.values import UNDECIDED, UNKNOWN_STR, Many, Spec, pack_position
from shapely_ad._shapes.wording import show

Pair = tuple[Dim, Dim]
_IMAGES = "the input must be (batch, height, width, channels)"
_FILTERS = "the filters must be (out, height, width, in)"
_SIDES = ("height", "width")


def as_pair(value: object, what: str) -> Pair:
    """A size for both the height and the width, or one for each."""
    if not is_sequence(value):
        return (as_size(value, what, least=1),) * 2
    if any(isinstance(item, Many) for item in value):
        return UNKNOWN, UNKNOWN
    if len(value) != 2:
        raise TypeError(f"{what} must be an int or a (height, width) pair")
    return as_size(value[0], what, least=1), as_size(value[1], what, least=1)


def margins(padding: object, side: int, size: Dim, window: Dim, stride: Dim) -> Pair:
    """The elements to add before and after the height (side 0) or the width (side 1)."""
    if padding == "valid":
        return 0, 0
    if padding == "full":
        return window - 1, window - 1
    if padding == "same":
        needed = ((size + stride - 1) // stride - 1) * stride + window - size
        needed = max(needed, 0) if isinstance(needed, int) else needed
        return needed // 2, needed - needed // 2
    if padding in (ANY, UNDECIDED, UNKNOWN_STR):
        unchecked("the padding is not a literal")
        return UNKNOWN, UNKNOWN
    if isinstance(padding, str):
        raise ShapeError(f"padding is {padding!r}, but its names are 'valid', 'same' and 'full'")
    if not is_sequence(padding):
        return (as_size(padding, "padding"),) * 2
    if len(as_items(padding, "padding")) != 2:
        raise TypeError("padding for each side is ((top, bottom), (left, right))")
    return as_margins(padding[side])


def output_size(size: Dim, window: Dim, stride: Dim, padding: object, side: int) -> Dim:
    if padding == "same":
        return (size + stride - 1) // stride
    before, after = margins(padding, side, size, window, stride)
    padded = size + before + after
    if not holds(at_most(window, padded), lambda: f"{padded} must be at least {window}"):
        raise ShapeError(
            f"the window's {_SIDES[side]} is {show(window)}, but axis {side + 1} is only "
            f"{show(padded)} with its padding. Use a smaller window, or padding='same'"
        )
    return (padded - window) // stride + 1


@rule("nn.conv2d")
def conv2d(x: Spec, filters: Spec, stride: object = 1, padding: object = "valid") -> Spec:
    return convolved(x, filters, as_pair(stride, "stride"), padding)


def convolved(x: Spec, filters: Spec, strides: Pair, padding: object) -> Spec:
    dtype = need_float(same_dtype(x.dtype, filters.dtype))
    batch, *sizes, channels = _four_axes(x.shape, _IMAGES)
    count, *window, depth = _four_axes(filters.shape, _FILTERS)
    fix = "Channels come last: match the sizes or, from NCHW, use permute(0, 2, 3, 1)"
    same_dim(channels, depth, "the input's channel axis (3)", "the filters' input size", fix)
    window = [as_size(side, "the filters' height and width", least=1) for side in window]
    height, width = (output_size(sizes[i], window[i], strides[i], padding, i) for i in (0, 1))
    return Spec(dtype, (batch, height, width, count))


@rule("nn.max_pool", "nn.avg_pool")
def pool(x: Spec, window: object, stride: object = None, padding: object = "valid") -> Spec:
    dtype = need_float(x.dtype)
    batch, *sizes, channels = _four_axes(x.shape, _IMAGES)
    windows = as_pair(window, "window")
    strides = windows if stride is None else as_pair(stride, "stride")
    pooled = []
    for side, (size, extent, step) in enumerate(zip(sizes, windows, strides, strict=True)):
        if padding != "same":
            before, after = margins(padding, side, size, extent, step)
            for margin in (before, after):
                _need_less_padding(margin, extent)
            if stride is None:
                pooled.append(_tiles(size + before + after, extent, side))
                continue
        pooled.append(output_size(size, extent, step, padding, side))
    return Spec(dtype, (batch, *pooled, channels))


@rule("nn.max_pool_with_indices")
def pool_with_indices(
    x: Spec, window: object, stride: object = None, padding: object = "valid"
) -> tuple[Spec, Spec]:
    pooled = pool(x, window, stride, padding)
    _, height, width, _ = _four_axes(x.shape, _IMAGES)
    return pooled, Spec(IndexInto(height * width), pooled.shape)


def _need_less_padding(margin: Dim, window: Dim) -> None:
    if not holds(at_most(margin + 1, window), lambda: f"{margin} must be less than {window}"):
        raise ShapeError("a window would hold padding alone. Pad by less than the window")


def _tiles(size: Dim, window: Dim, side: int) -> Dim:
    if not holds(divides(window, size), lambda: f"{window} must divide {size}"):
        raise ShapeError(
            f"a window of {show(window)} does not divide axis {side + 1}, which is {show(size)}. "
            "Pass a stride to drop the remainder, or padding='same'"
        )
    return divide(size, window, exact=True)


def _four_axes(shape: Shape, layout: str) -> Shape:
    pack = pack_position(shape)
    if has_unknown_rank(shape) and pack is not None and len(shape) <= 5:
        unchecked(layout)
        unknown = ANY if isinstance(gap := shape[pack], Unknown) and gap.trusted else UNKNOWN
        return (*shape[:pack], *[unknown] * (5 - len(shape)), *shape[pack + 1 :])
    if len(shape) != 4 or pack is not None:
        raise ShapeError(f"{layout}. Add a missing axis with unsqueeze")
    return shape
