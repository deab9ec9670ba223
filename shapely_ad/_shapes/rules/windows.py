"""Rules for convolution and pooling, channels last."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_items, as_size, is_dim, is_sequence
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Shape, Unknown, divide
from shapely_ad._shapes.dtypes import Element, IndexInto
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import degenerate, holds, unchecked
from shapely_ad._shapes.matching import has_unknown_rank, same_dim
from shapely_ad._shapes.promotion import need_float, same_dtype
from shapely_ad._shapes.proofs import at_most, divides
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.rules.layout import as_margins
from shapely_ad._shapes.rules.networks import split_into
from shapely_ad._shapes.values import UNDECIDED, UNKNOWN_STR, Many, Spec, pack_position
from shapely_ad._shapes.wording import listed, show

Pair = tuple[Dim, Dim]
IMAGES = "the input", "batch", "height", "width", "channels"
_FILTERS = "the filters", "out", "height", "width", "in"
_SIGNALS = "the input", "batch", "length", "channels"
_SIGNAL_FILTERS = "the filters", "out", "length", "in"


def as_pair(value: object, what: str, least: int = 1) -> Pair:
    """A size for both the height and the width, or one for each."""
    if not is_sequence(value):
        return (as_size(value, what, least),) * 2
    if any(isinstance(item, Many) for item in value):
        return UNKNOWN, UNKNOWN
    if len(value) != 2:
        raise TypeError(f"{what} must be an int or a (height, width) pair")
    return as_size(value[0], what, least), as_size(value[1], what, least)


def span(window: Dim, dilation: Dim) -> Dim:
    """How far a filter reaches, with the gaps between its taps."""
    return window if dilation == 1 else (window - 1) * dilation + 1


def per_side(padding: object) -> object:
    """The padding of a signal as that of an image, where a pair would mean (height, width)."""
    if is_sequence(padding) and len(as_items(padding, "padding")) != 2:
        raise TypeError("padding for each end is (before, after)")
    return (padding, padding) if is_sequence(padding) else padding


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
    if is_dim(padding[side]):
        return (as_size(padding[side], "padding"),) * 2
    return as_margins(padding[side])


def output_size(
    size: Dim,
    window: Dim,
    stride: Dim,
    padding: object,
    side: int,
    layout: tuple[str, ...] = IMAGES,
) -> Dim:
    if padding == "same":
        return (size + stride - 1) // stride
    before, after = margins(padding, side, size, window, stride)
    padded = size + before + after
    if not holds(at_most(window, padded), lambda: f"{padded} must be at least {window}"):
        raise ShapeError(
            f"the window's {layout[side + 2]} is {show(window)}, but axis {side + 1} is only "
            f"{show(padded)} with its padding. Use a smaller window, or padding='same'"
        )
    return (padded - window) // stride + 1


@rule("nn.conv2d")
def conv2d(
    x: Spec,
    filters: Spec,
    stride: object = 1,
    padding: object = "valid",
    dilation: object = 1,
    groups: object = 1,
) -> Spec:
    strides, gaps = as_pair(stride, "stride"), as_pair(dilation, "dilation")
    return convolved(x, filters, strides, padding, gaps, groups)


@rule("nn.conv1d")
def conv1d(
    x: Spec,
    filters: Spec,
    stride: object = 1,
    padding: object = "valid",
    dilation: object = 1,
    groups: object = 1,
) -> Spec:
    step, gap = as_size(stride, "stride", least=1), as_size(dilation, "dilation", least=1)
    return convolved(x, filters, (step,), per_side(padding), (gap,), groups)


def convolved(
    x: Spec,
    filters: Spec,
    strides: Shape,
    padding: object,
    gaps: Shape = (1, 1),
    groups: object = 1,
) -> Spec:
    """A convolution along as many axes as there are strides."""
    layouts = (IMAGES, _FILTERS) if len(strides) == 2 else (_SIGNALS, _SIGNAL_FILTERS)
    dtype, (batch, *sizes, count), window = _filtered(x, filters, groups, *layouts)
    sides = (
        output_size(size, span(window[i], gaps[i]), strides[i], padding, i, layouts[0])
        for i, size in enumerate(sizes)
    )
    return Spec(dtype, (batch, *sides, count))


def _filtered(
    x: Spec, filters: Spec, groups: object, layout: tuple[str, ...], of_filters: tuple[str, ...]
) -> tuple[Element, Shape, Shape]:
    """The dtype, the input's shape with the filters' count for its channels, and their window."""
    dtype = need_float(same_dtype(x.dtype, filters.dtype))
    *leading, channels = laid_out(x.shape, layout)
    count, *window, depth = laid_out(filters.shape, of_filters)
    parts, last = split_into(count, groups, "filters"), len(leading)
    theirs, order = ("NCHW", "0, 2, 3, 1") if layout is IMAGES else ("NCL", "0, 2, 1")
    fix = f"Channels come last: match the sizes or, from {theirs}, use permute({order})"
    taken = "the filters' input size" + ("" if parts == 1 else " times the groups")
    expected = depth if parts == 1 else depth * parts
    same_dim(channels, expected, f"the input's channel axis ({last})", taken, fix)
    sides = f"the filters' {listed(of_filters[2:-1])}"
    return dtype, (*leading, count), tuple(as_size(side, sides, least=1) for side in window)


@rule("nn.conv_transpose2d")
def conv_transpose2d(
    x: Spec, filters: Spec, stride: object = 1, padding: object = 0, output_padding: object = 0
) -> Spec:
    return conv_transposed(x, filters, *transposed_placement(stride, padding, output_padding))


def transposed_placement(
    stride: object, padding: object, output_padding: object
) -> tuple[Pair, Pair, Pair]:
    strides, extras = as_pair(stride, "stride"), as_pair(output_padding, "output_padding", least=0)
    for extra, step in zip(extras, strides, strict=True):
        if extra != 0 and not _is_below(extra, step):
            raise ShapeError(
                f"output_padding is {show(extra)}, but must be less than the stride, {show(step)}"
            )
    return strides, as_pair(padding, "padding", least=0), extras


def conv_transposed(x: Spec, filters: Spec, strides: Pair, edges: Pair, extras: Pair) -> Spec:
    dtype, (batch, *sizes, count), window = _filtered(x, filters, 1, IMAGES, _FILTERS)
    if 0 in sizes:
        raise degenerate("the image has no pixels to spread. Check for size 0 first")
    sides = (_spread(sizes[i], strides[i], window[i] + extras[i] - 2 * edges[i], i) for i in (0, 1))
    return Spec(dtype, (batch, *sides, count))


def _spread(size: Dim, stride: Dim, of_one: Dim, side: int) -> Dim:
    """A side of a transposed convolution, given what it would be for one pixel."""
    out = (size - 1) * stride + of_one
    if not at_most(0, of_one) and not holds(at_most(0, out), lambda: f"{out} must be at least 0"):
        raise ShapeError(f"the padding would cut axis {side + 1} to {show(out)}. Use less")
    return out


@rule("nn.max_pool", "nn.avg_pool")
def pool(x: Spec, window: object, stride: object = None, padding: object = "valid") -> Spec:
    dtype = need_float(x.dtype)
    batch, *sizes, channels = laid_out(x.shape, IMAGES)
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
    _, height, width, _ = laid_out(x.shape, IMAGES)
    return pooled, Spec(IndexInto(height * width), pooled.shape)


def _is_below(a: Dim, b: Dim) -> bool:
    return holds(at_most(a + 1, b), lambda: f"{a} must be less than {b}")


def _need_less_padding(margin: Dim, window: Dim) -> None:
    if not _is_below(margin, window):
        raise ShapeError("a window would hold padding alone. Pad by less than the window")


def _tiles(size: Dim, window: Dim, side: int) -> Dim:
    if not holds(divides(window, size), lambda: f"{window} must divide {size}"):
        raise ShapeError(
            f"a window of {show(window)} does not divide axis {side + 1}, which is {show(size)}. "
            "Pass a stride to drop the remainder, or padding='same'"
        )
    return divide(size, window, exact=True)


def laid_out(shape: Shape, layout: tuple[str, ...]) -> Shape:
    """A shape with the axes that `layout` names, after what it calls the tensor."""
    pack, claim = pack_position(shape), f"{layout[0]} must be ({', '.join(layout[1:])})"
    if has_unknown_rank(shape) and pack is not None and len(shape) <= len(layout):
        unchecked(claim)
        unknown = ANY if isinstance(gap := shape[pack], Unknown) and gap.trusted else UNKNOWN
        return (*shape[:pack], *[unknown] * (len(layout) - len(shape)), *shape[pack + 1 :])
    if len(shape) != len(layout) - 1 or pack is not None:
        raise ShapeError(f"{claim}. Add a missing axis with unsqueeze")
    return shape
