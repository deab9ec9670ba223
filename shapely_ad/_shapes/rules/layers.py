"""Rules for building and calling the layers of `sa.nn`.

A `Layer` holds its class's type arguments. Statically a layer's weights are `F32`; a running
layer passes their real dtype along, as the last argument.
"""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_int, as_size, find_axis
from shapely_ad._shapes.dims import UNKNOWN, Dim, Poly, Unknown
from shapely_ad._shapes.dtypes import F32, Element
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import holds
from shapely_ad._shapes.matching import same_dim, same_shape
from shapely_ad._shapes.promotion import need_bool, need_float, same_dtype
from shapely_ad._shapes.proofs import divides
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.rules.indexing import check_index, check_padding_index
from shapely_ad._shapes.rules.layout import broadcast_to
from shapely_ad._shapes.rules.networks import split_features
from shapely_ad._shapes.rules.windows import as_pair, convolved, margins
from shapely_ad._shapes.values import Layer, Spec
from shapely_ad._shapes.wording import show


@rule("nn.Linear")
def new_linear(n_in: object, n_out: object) -> Layer:
    return Layer((as_size(n_in, "n_in"), as_size(n_out, "n_out")))


@rule("nn.Linear.__call__")
def linear(layer: Layer, x: Spec, weights: Element = F32) -> Spec:
    n_in, n_out = map(_built_for, layer.arguments)
    features = _features(x, n_in, weights)
    return Spec(features.dtype, (*features.shape[:-1], n_out))


@rule("nn.Embedding")
def new_embedding(count: object, width: object, padding_index: object = None) -> Layer:
    rows = as_size(count, "count")
    check_padding_index(padding_index, rows)
    return Layer((rows, as_size(width, "width")))


@rule("nn.Embedding.__call__")
def embedding(layer: Layer, index: Spec, weights: Element = F32) -> Spec:
    count, width = map(_built_for, layer.arguments)
    check_index(index.dtype, count, "the table's length")
    return Spec(weights, (*index.shape, width))


@rule("nn.Conv2d")
def new_conv2d(
    c_in: object, c_out: object, size: object, stride: object = 1, padding: object = "valid"
) -> Layer:
    as_pair(size, "size")
    as_pair(stride, "stride")
    for side in (0, 1):
        margins(padding, side, UNKNOWN, 1, 1)
    return Layer((as_size(c_in, "c_in"), as_size(c_out, "c_out"), size, stride, padding))


@rule("nn.Conv2d.__call__")
def conv2d_layer(layer: Layer, x: Spec, weights: Element = F32) -> Spec:
    c_in, c_out, size, stride, padding = layer.arguments
    filters = Spec(weights, (_built_for(c_out), *as_pair(size, "size"), _built_for(c_in)))
    # A stride that is a symbol was listed, if need be, where the layer was built.
    strides = (stride, stride) if isinstance(stride, Poly | Unknown) else as_pair(stride, "stride")
    return convolved(x, filters, strides, padding)


@rule("nn.LayerNorm", "nn.BatchNorm")
def new_norm(width: object) -> Layer:
    return Layer((as_size(width, "width"),))


@rule("nn.LayerNorm.__call__")
def layer_norm(layer: Layer, x: Spec, weights: Element = F32) -> Spec:
    return _features(x, _built_for(layer.arguments[0]), weights)


@rule("nn.BatchNorm.__call__")
def batch_norm(layer: Layer, x: Spec, state: object, weights: Element = F32) -> tuple[Spec, Layer]:
    y = layer_norm(layer, x, weights)
    if isinstance(state, Layer):
        fix = "Pass the state that this layer's init_state gave"
        same_dim(
            _built_for(state.arguments[0]), y.shape[-1], "the state's width", "the layer's", fix
        )
    return y, layer


@rule("nn.Dropout.__call__")
def dropout(layer: Layer, x: Spec) -> Spec:
    return Spec(need_float(x.dtype), x.shape)


@rule("nn.MultiHeadAttention")
def new_attention(width: object, heads: object) -> Layer:
    size, count = as_size(width, "width", least=1), as_size(heads, "heads", least=1)
    if not holds(divides(count, size), lambda: f"{count} must divide {size}"):
        raise ShapeError(
            f"a width of {show(size)} does not split into {show(count)} heads. "
            "Make the width a multiple of the heads"
        )
    return Layer((size,))


@rule("nn.MultiHeadAttention.__call__")
def attention(
    layer: Layer, x: Spec, memory: object = None, mask: object = None, weights: Element = F32
) -> Spec:
    width = _built_for(layer.arguments[0])
    queries = _features(x, width, weights)
    keys = queries if memory is None else _features(as_tensor(memory, "memory"), width, weights)
    if min(len(queries.shape), len(keys.shape)) < 2:
        raise ShapeError("attention takes (..., time, width). Add a time axis with unsqueeze(0)")
    length = keys.shape[find_axis(keys.shape, -2)]
    if memory is not None:
        fix = "They may differ only in time, axis -2"
        same_shape(keys.shape[:-2], queries.shape[:-2], "the memory", "the input", fix)
    if mask is not None:
        allowed = as_tensor(mask, "mask")
        need_bool(allowed.dtype, "the mask")
        broadcast_to(allowed, (*queries.shape[:-1], length))
    return queries


def _built_for(size: object) -> Dim:
    """A size of a layer, whose range was checked when the layer was built."""
    return as_int(size, "a size")


def _features(x: Spec, expected: Dim, weights: Element) -> Spec:
    """`x`, whose last axis must be what the layer was built for."""
    dtype = same_dtype(weights, x.dtype)
    leading, width = split_features(x.shape)
    fix = f"Build the layer for {show(width)}, or move the features to the last axis"
    met = same_dim(width, expected, "the input's last axis", "the layer's input size", fix)
    return Spec(dtype, (*leading, met))
