"""Rules for the recurrent layers."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_items, as_size
from shapely_ad._shapes.dims import ANY
from shapely_ad._shapes.dtypes import F32
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.promotion import same_dtype
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.rules.attention import check_mask
from shapely_ad._shapes.rules.layers import linear, with_options
from shapely_ad._shapes.rules.networks import split_features
from shapely_ad._shapes.values import Layer, Spec


@rule("nn.LSTM", "nn.GRU")
def new_recurrent(n_in: object, hidden: object, bias: object = True, dtype: object = F32) -> Layer:
    return with_options(bias, dtype, as_size(n_in, "n_in"), as_size(hidden, "hidden"))


@rule("nn.GRU.__call__")
def gru(layer: Layer, x: Spec, state: object = None, mask: object = None) -> tuple[Spec, Spec]:
    outputs, last = _outputs(layer, x, mask)
    return outputs, last if state is None else _as_state(state, last, "the state")


@rule("nn.LSTM.__call__")
def lstm(
    layer: Layer, x: Spec, state: object = None, mask: object = None
) -> tuple[Spec, tuple[Spec, Spec]]:
    outputs, last = _outputs(layer, x, mask)
    return outputs, _as_pair(state, last)


@rule("nn.GRU.step", label="GRU.step")
def gru_step(layer: Layer, x: Spec, state: object = None) -> Spec:
    hidden = linear(layer, x)
    return hidden if state is None else _as_state(state, hidden, "the state")


@rule("nn.LSTM.step", label="LSTM.step")
def lstm_step(layer: Layer, x: Spec, state: object = None) -> tuple[Spec, Spec]:
    return _as_pair(state, linear(layer, x))


def _outputs(layer: Layer, x: Spec, mask: object) -> tuple[Spec, Spec]:
    """The hidden state at every time, and at one."""
    outputs = linear(layer, x)
    if len(outputs.shape) < 2:
        raise ShapeError("the input must be (..., time, features). For one time, call step")
    if mask is not None:
        check_mask(mask, outputs.shape[:-1])
    leading, _ = split_features(outputs.shape[:-1])
    return outputs, Spec(outputs.dtype, (*leading, outputs.shape[-1]))


def _as_state(given: object, wanted: Spec, what: str) -> Spec:
    state = as_tensor(given, what)
    fix = "A state has the input's axes before time, and then the hidden size"
    shape = same_shape(state.shape, wanted.shape, what, "this layer's", fix)
    return Spec(same_dtype(wanted.dtype, state.dtype), shape)


def _as_pair(given: object, wanted: Spec) -> tuple[Spec, Spec]:
    if given == ANY:
        unchecked("the state's type is not known")
    if given in (None, ANY):
        return wanted, wanted
    if len(pair := as_items(given, "the state, (h, c),")) != 2:
        raise TypeError(f"the state must be a pair, (h, c), but has {len(pair)} items")
    return _as_state(pair[0], wanted, "h"), _as_state(pair[1], wanted, "c")
