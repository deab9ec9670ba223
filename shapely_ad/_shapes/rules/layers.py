"""Rules for building and calling the layers of `sa.nn`.

A `Layer` holds its class's type arguments: its sizes, and then its dtype. A running layer gives
those that its weights have.
"""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_int, as_size, find_axis, is_sequence
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Poly, Unknown
from shapely_ad._shapes.dtypes import F32, DType, DTypeVar, Element, Float
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import holds
from shapely_ad._shapes.matching import same_dim, same_shape
from shapely_ad._shapes.promotion import as_dtype, need_float, same_dtype
from shapely_ad._shapes.proofs import divides
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.rules.attention import check_mask
from shapely_ad._shapes.rules.indexing import check_index, check_padding_index
from shapely_ad._shapes.rules.networks import need_batch, split_features, split_into
from shapely_ad._shapes.rules.windows import (
    Pair,
    as_pair,
    conv_transposed,
    convolved,
    margins,
    per_side,
    span,
    transposed_placement,
)
from shapely_ad._shapes.values import UNKNOWN_BOOL, Layer, Spec, Unbiased
from shapely_ad._shapes.wording import kind_of, show


@rule("nn.Linear")
def new_linear(n_in: object, n_out: object, bias: object = True, dtype: object = F32) -> Layer:
    return with_options(bias, dtype, as_size(n_in, "n_in"), as_size(n_out, "n_out"))


@rule("nn.Linear.__call__")
def linear(layer: Layer, x: Spec) -> Spec:
    n_in, n_out, dtype = layer.arguments
    given = features(x, n_in, dtype)
    return Spec(given.dtype, (*given.shape[:-1], built_for(n_out)))


@rule("nn.Embedding")
def new_embedding(
    count: object, width: object, padding_index: object = None, dtype: object = F32
) -> Layer:
    rows = as_size(count, "count")
    check_padding_index(padding_index, rows)
    return Layer((rows, as_size(width, "width"), _wanted(dtype)))


@rule("nn.Embedding.__call__")
def embedding(layer: Layer, index: Spec) -> Spec:
    count, width, dtype = layer.arguments
    check_index(index.dtype, built_for(count), "the table's length")
    return Spec(_held(dtype), (*index.shape, built_for(width)))


@rule("nn.Conv2d")
def new_conv2d(
    c_in: object,
    c_out: object,
    size: object,
    stride: object = 1,
    padding: object = "valid",
    dilation: object = 1,
    groups: object = 1,
    bias: object = True,
    dtype: object = F32,
) -> Layer:
    spans = tuple(map(span, as_pair(size, "size"), as_pair(dilation, "dilation")))
    if dilation != 1:
        size = spans if is_sequence(size) or is_sequence(dilation) else spans[0]
    as_pair(stride, "stride")
    for side in (0, 1):
        margins(padding, side, UNKNOWN, 1, 1)
    *channels, parts = _channels(c_in, c_out, groups)
    return with_options(bias, dtype, *channels, size, stride, padding, parts)


@rule("nn.Conv2d.__call__")
def conv2d(layer: Layer, x: Spec) -> Spec:
    c_in, c_out, size, stride, padding, _, dtype = layer.arguments
    filters = _filters(dtype, c_out, *_built_pair(size), c_in)
    return convolved(x, filters, _built_pair(stride), padding)


@rule("nn.Conv1d")
def new_conv1d(
    c_in: object,
    c_out: object,
    size: object,
    stride: object = 1,
    padding: object = "valid",
    dilation: object = 1,
    groups: object = 1,
    bias: object = True,
    dtype: object = F32,
) -> Layer:
    reach = span(as_size(size, "size", least=1), as_size(dilation, "dilation", least=1))
    step = as_size(stride, "stride", least=1)
    margins(per_side(padding), 0, UNKNOWN, 1, 1)
    *channels, parts = _channels(c_in, c_out, groups)
    return with_options(bias, dtype, *channels, reach, step, padding, parts)


@rule("nn.Conv1d.__call__")
def conv1d(layer: Layer, x: Spec) -> Spec:
    c_in, c_out, size, stride, padding, _, dtype = layer.arguments
    return convolved(x, _filters(dtype, c_out, size, c_in), (built_for(stride),), per_side(padding))


@rule("nn.ConvTranspose2d")
def new_conv_transpose2d(
    c_in: object,
    c_out: object,
    size: object,
    stride: object = 1,
    padding: object = 0,
    output_padding: object = 0,
    bias: object = True,
    dtype: object = F32,
) -> Layer:
    as_pair(size, "size")
    transposed_placement(stride, padding, output_padding)
    channels = _channels(c_in, c_out, 1)[:2]
    return with_options(bias, dtype, *channels, size, stride, padding, output_padding)


@rule("nn.ConvTranspose2d.__call__")
def conv_transpose2d(layer: Layer, x: Spec) -> Spec:
    c_in, c_out, size, stride, padding, extra, dtype = layer.arguments
    filters = _filters(dtype, c_out, *_built_pair(size), c_in)
    return conv_transposed(x, filters, *(_built_pair(pair) for pair in (stride, padding, extra)))


@rule("nn.LayerNorm", "nn.BatchNorm", "nn.RunningBatchNorm")
def new_norm(width: object, bias: object = True, dtype: object = F32) -> Layer:
    return with_options(bias, dtype, as_size(width, "width"))


@rule("nn.RMSNorm")
def new_rms_norm(width: object, dtype: object = F32) -> Layer:
    return Layer((as_size(width, "width"), _wanted(dtype)))


@rule("nn.GroupNorm")
def new_group_norm(
    groups: object, width: object, bias: object = True, dtype: object = F32
) -> Layer:
    split_into(as_size(width, "width"), groups, "channels")
    return new_norm(width, bias, dtype)


@rule("nn.LayerNorm.__call__", "nn.RMSNorm.__call__", "nn.RunningBatchNorm.__call__")
def layer_norm(layer: Layer, x: Spec) -> Spec:
    return features(x, *layer.arguments)


@rule("nn.GroupNorm.__call__")
def group_norm(layer: Layer, x: Spec) -> Spec:
    y = layer_norm(layer, x)
    need_batch(y.shape)
    return y


@rule("nn.BatchNorm.__call__")
def batch_norm(layer: Layer, x: Spec, state: object) -> tuple[Spec, Layer]:
    y = layer_norm(layer, x)
    if isinstance(state, Layer):
        fix = "Pass the state that this layer's init_state gave"
        same_dim(
            built_for(state.arguments[0]), y.shape[-1], "the state's width", "the layer's", fix
        )
    return y, Layer((layer.arguments[0], y.dtype))


@rule("nn.Dropout.__call__")
def dropout(layer: Layer, x: Spec) -> Spec:
    return Spec(need_float(x.dtype), x.shape)


@rule("nn.MultiHeadAttention")
def new_attention(width: object, heads: object, bias: object = True, dtype: object = F32) -> Layer:
    size, count = as_size(width, "width", least=1), as_size(heads, "heads", least=1)
    if not holds(divides(count, size), lambda: f"{count} must divide {size}"):
        raise ShapeError(
            f"a width of {show(size)} does not split into {show(count)} heads. "
            "Make the width a multiple of the heads"
        )
    return with_options(bias, dtype, size)


@rule("nn.MultiHeadAttention.__call__")
def attention(layer: Layer, x: Spec, memory: object = None, mask: object = None) -> Spec:
    width, dtype = layer.arguments
    queries = features(x, width, dtype)
    keys = queries if memory is None else features(as_tensor(memory, "memory"), width, dtype)
    if min(len(queries.shape), len(keys.shape)) < 2:
        raise ShapeError("attention takes (..., time, width). Add a time axis with unsqueeze(0)")
    length = keys.shape[find_axis(keys.shape, -2)]
    if memory is not None:
        fix = "They may differ only in time, axis -2"
        same_shape(keys.shape[:-2], queries.shape[:-2], "the memory", "the input", fix)
    if mask is not None:
        check_mask(mask, (*queries.shape[:-1], length))
    return queries


def with_options(bias: object, dtype: object, *sizes: object) -> Layer:
    if not isinstance(bias, bool) and bias not in (UNKNOWN_BOOL, ANY):
        raise TypeError(f"bias must be True or False, not {kind_of(bias)}")
    return (Layer if bias is True else Unbiased)((*sizes, _wanted(dtype)))


def built_for(size: object) -> Dim:
    """A size of a layer, whose range was checked when the layer was built."""
    return as_int(size, "a size")


def features(x: Spec, expected: object, weights: object) -> Spec:
    """`x`, whose last axis and dtype must be what the layer was built for."""
    dtype = same_dtype(_held(weights), x.dtype)
    leading, width = split_features(x.shape)
    fix = f"Build the layer for {show(width)}, or move the features to the last axis"
    met = same_dim(
        width, built_for(expected), "the input's last axis", "the layer's input size", fix
    )
    return Spec(dtype, (*leading, met))


def _wanted(dtype: object) -> Element:
    element = need_float(as_dtype(dtype), "a layer")
    return Float if element is DType else element


def _held(dtype: object) -> Element:
    """The dtype among a layer's arguments. Of a union of unlike layers it is some float."""
    return dtype if isinstance(dtype, type | DTypeVar) else Float


def _built_pair(value: object) -> Pair:
    """A size that is a symbol was listed, if need be, where the layer was built."""
    return (value, value) if isinstance(value, Poly | Unknown) else as_pair(value, "a size", 0)


def _channels(c_in: object, c_out: object, groups: object) -> tuple[Dim, Dim, Dim]:
    taken, given = as_size(c_in, "c_in"), as_size(c_out, "c_out")
    split_into(taken, groups, "input channels")
    return taken, given, split_into(given, groups, "output channels")


def _filters(dtype: object, *sizes: object) -> Spec:
    return Spec(_held(dtype), tuple(map(built_for, sizes)))
