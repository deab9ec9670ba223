"""Recurrent layers, with PyTorch's equations and order of gates."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Literal, TypeAlias

from typing_extensions import TypeVar

from shapely_ad import random
from shapely_ad._control.scan import scan
from shapely_ad._ops.structure import moved
from shapely_ad._shapes.arithmetic import Given, Mul
from shapely_ad._shapes.dtypes import F32, Float
from shapely_ad._shapes.values import Layer, Spec
from shapely_ad._tensor.checking import check, check_flag
from shapely_ad._tensor.combining import where
from shapely_ad._tensor.making import zeros
from shapely_ad._tensor.storage import AnyTensor, TensorOf, sizes
from shapely_ad._tensor.tensor import Tensor, named, wrap
from shapely_ad._transforms.module import Module
from shapely_ad.nn._weights import D, Dtype, In, biased, initial, initial_bias
from shapely_ad.nn.init import Initializer, uniform

Hidden = TypeVar("Hidden", bound=int, covariant=True, default=Any)
# The hidden state comes first.
_State: TypeAlias = tuple[AnyTensor, ...]
# From the projections of the input and of the hidden state, and the state, to the next state.
_Cell: TypeAlias = Callable[[AnyTensor, AnyTensor, _State], _State]


class LSTM(Module, Generic[In, Hidden, D]):
    """Long short-term memory over `(..., time, n_in)`: `outputs, (h, c) = layer(x, state)`.

    The state starts at zero unless it is given. Where `mask`, which is `(..., time)`, is false, the
    state stays as it is and the output is zero. With `reverse`, time runs backwards. The weights
    are the transposes of PyTorch's, with the input, forget, cell and output gates side by side.
    """

    weight_ih: Tensor[D, In, Mul[Literal[4], Hidden]]
    weight_hh: Tensor[D, Hidden, Mul[Literal[4], Hidden]]
    bias_ih: Tensor[D, Mul[Literal[4], Hidden]]
    bias_hh: Tensor[D, Mul[Literal[4], Hidden]]

    def __init__(
        self,
        n_in: Given[In],
        hidden: Given[Hidden],
        *,
        key: random.Key,
        reverse: bool = False,
        bias: bool = True,
        init: Initializer | None = None,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.LSTM", n_in, hidden, bias, dtype)
        tensors = _tensors("LSTM", 4, n_in, hidden, key, bias, init, dtype)
        self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh = tensors
        self.reverse = check_flag("LSTM", "reverse", reverse)

    def __call__(
        self,
        x: AnyTensor,
        state: tuple[AnyTensor, AnyTensor] | None = None,
        *,
        mask: AnyTensor | None = None,
    ) -> tuple[TensorOf[D], tuple[TensorOf[D], TensorOf[D]]]:
        spec, last = check("nn.LSTM.__call__", _running(self), x, state, mask)
        outputs, (h, c) = _over_time(self, _lstm, x, state, mask, spec, last)
        return outputs, (h, c)

    def step(
        self, x: AnyTensor, state: tuple[AnyTensor, AnyTensor] | None = None
    ) -> tuple[TensorOf[D], TensorOf[D]]:
        """The next `(h, c)`, after one time's input of `(..., n_in)`."""
        h, c = _once(self, _lstm, x, state, check("nn.LSTM.step", _running(self), x, state))
        return h, c


class GRU(Module, Generic[In, Hidden, D]):
    """A gated recurrent unit: `outputs, h = layer(x, h)`. It is used as `LSTM` is.

    The weights hold the reset, update and new gates side by side.
    """

    weight_ih: Tensor[D, In, Mul[Literal[3], Hidden]]
    weight_hh: Tensor[D, Hidden, Mul[Literal[3], Hidden]]
    bias_ih: Tensor[D, Mul[Literal[3], Hidden]]
    bias_hh: Tensor[D, Mul[Literal[3], Hidden]]

    def __init__(
        self,
        n_in: Given[In],
        hidden: Given[Hidden],
        *,
        key: random.Key,
        reverse: bool = False,
        bias: bool = True,
        init: Initializer | None = None,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.GRU", n_in, hidden, bias, dtype)
        tensors = _tensors("GRU", 3, n_in, hidden, key, bias, init, dtype)
        self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh = tensors
        self.reverse = check_flag("GRU", "reverse", reverse)

    def __call__(
        self, x: AnyTensor, state: AnyTensor | None = None, *, mask: AnyTensor | None = None
    ) -> tuple[TensorOf[D], TensorOf[D]]:
        spec, last = check("nn.GRU.__call__", _running(self), x, state, mask)
        start = None if state is None else (state,)
        outputs, (h,) = _over_time(self, _gru, x, start, mask, spec, (last,))
        return outputs, h

    def step(self, x: AnyTensor, state: AnyTensor | None = None) -> TensorOf[D]:
        """The next `h`, after one time's input of `(..., n_in)`."""
        spec = check("nn.GRU.step", _running(self), x, state)
        return _once(self, _gru, x, None if state is None else (state,), (spec,))[0]


def _lstm(seen: AnyTensor, recalled: AnyTensor, state: _State) -> _State:
    admit, forget, new, show = (seen + recalled).chunk(4, -1)
    cell = forget.sigmoid() * state[1] + admit.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell


def _gru(seen: AnyTensor, recalled: AnyTensor, state: _State) -> _State:
    (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = seen.chunk(3, -1), recalled.chunk(3, -1)
    new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
    return (new + (x_keep + h_keep).sigmoid() * (state[0] - new),)


def _tensors(
    name: str,
    gates: int,
    n_in: int,
    hidden: int,
    key: random.Key,
    bias: bool,
    init: Initializer | None,
    dtype: type[Float],
) -> tuple[Any, Any, Any, Any]:
    bound, width = 1 / math.sqrt(max(hidden, 1)), gates * int(hidden)
    init = partial(uniform, low=-bound, high=bound) if init is None else init
    pairs = zip(random.split(key), (n_in, hidden), strict=True)
    of_input, of_state = (initial(name, init, part, (rows, width), dtype) for part, rows in pairs)
    return of_input, of_state, initial_bias(bias, width, dtype), initial_bias(bias, width, dtype)


def _running(layer: Any) -> Layer:
    return Layer((layer.weight_ih.shape[0], layer.weight_hh.shape[0], layer.weight_hh.dtype))


def _unnamed(x: AnyTensor) -> AnyTensor:
    """Gates are cut from one axis, and would not get the hidden size's name back."""
    return named(x._data, x._data.shape)


def _start(layer: Any, state: _State | None, specs: tuple[Spec, ...]) -> _State:
    if state is None:
        return tuple(zeros(sizes(spec), layer.weight_hh.dtype) for spec in specs)
    return tuple(map(_unnamed, state))


def _advance(layer: Any, cell: _Cell, seen: AnyTensor, state: _State) -> _State:
    return cell(seen, biased(state[0] @ layer.weight_hh, layer.bias_hh), state)


def _projected(layer: Any, x: AnyTensor) -> AnyTensor:
    return biased(_unnamed(x) @ layer.weight_ih, layer.bias_ih)


def _once(
    layer: Any, cell: _Cell, x: AnyTensor, state: _State | None, specs: tuple[Spec, ...]
) -> _State:
    return _with_specs(
        _advance(layer, cell, _projected(layer, x), _start(layer, state, specs)), specs
    )


def _over_time(
    layer: Any,
    cell: _Cell,
    x: AnyTensor,
    state: _State | None,
    mask: AnyTensor | None,
    spec: Spec,
    specs: tuple[Spec, ...],
) -> tuple[AnyTensor, _State]:
    def step(old: _State, now: tuple[AnyTensor, AnyTensor | None]) -> tuple[_State, AnyTensor]:
        seen, is_real = now
        new = _advance(layer, cell, seen, old)
        if is_real is None:
            return new, new[0]
        kept = tuple(where(is_real, a, b) for a, b in zip(new, old, strict=True))
        return kept, where(is_real, new[0], 0.0)

    def time_first(y: AnyTensor) -> AnyTensor:
        data = moved(y._data, y.ndim - 2, 0)
        return named(data, data.shape)

    if mask is not None:
        mask = time_first(_unnamed(mask).broadcast_to(x._data.shape[:-1]).unsqueeze(-1))
    # The input of every time is projected in one product, outside the loop.
    inputs = _projected(layer, time_first(x)), mask
    last, outputs = scan(step, _start(layer, state, specs), inputs, reverse=layer.reverse)
    return wrap(moved(outputs._data, 0, x.ndim - 2), spec), _with_specs(last, specs)


def _with_specs(state: _State, specs: tuple[Spec, ...]) -> _State:
    return tuple(wrap(x._data, spec) for x, spec in zip(state, specs, strict=True))
