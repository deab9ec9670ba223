"""Batch norm whose running statistics are part of the model, and the call that updates them."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

from shapely_ad import random
from shapely_ad._ir.errors import TracerError
from shapely_ad._ir.tracers import Tracer, has_escaped
from shapely_ad._shapes.arithmetic import Given
from shapely_ad._shapes.dtypes import F32
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.storage import AnyTensor, TensorOf
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.module import Module, assemble, fields_of
from shapely_ad._transforms.trees.editing import with_nodes
from shapely_ad._transforms.trees.freezing import frozen
from shapely_ad._warnings import warn
from shapely_ad.nn import init as initializers
from shapely_ad.nn._normalisation import BatchNorm, BatchNormState
from shapely_ad.nn._weights import D, Dtype, Width, sized_by
from shapely_ad.nn.init import Initializer

_Model = TypeVar("_Model")
_Result = TypeVar("_Result")


class _Ticket:
    """Marks one layer for one call. It is new each time, so no `jit` can replay that layer."""


# The statistics so far of each marked layer that has been called.
_seen: weakref.WeakKeyDictionary[_Ticket, BatchNormState[Any, Any]] = weakref.WeakKeyDictionary()


class RunningBatchNorm(Module, Generic[Width, D]):
    """PyTorch's batch norm: `running_mean` and `running_var` are frozen tensors of the layer.

    It normalises by those, except within `with_batch_statistics`. There it normalises by the batch,
    and they move `momentum` of the way to the batch's mean and unbiased variance.
    """

    weight: Tensor[D, Width]
    bias: Tensor[D, Width]
    running_mean: Tensor[D, Width]
    running_var: Tensor[D, Width]
    _ticket: _Ticket | None = None

    def __init__(
        self,
        width: Given[Width],
        momentum: float = 0.1,
        eps: float = 1e-5,
        *,
        key: random.Key | None = None,
        bias: bool = True,
        init: Initializer = initializers.ones,
        dtype: Dtype[D] = F32,
    ) -> None:
        check("nn.RunningBatchNorm", width, bias, dtype)
        norm: Any = BatchNorm(width, momentum, eps, key=key, bias=bias, init=init, dtype=dtype)
        self.weight, self.bias, self.momentum, self.eps = (
            norm.weight,
            norm.bias,
            norm.momentum,
            norm.eps,
        )
        start = norm.init_state()
        self.running_mean, self.running_var = frozen(start.mean), frozen(start.variance)

    def __call__(self, x: AnyTensor) -> TensorOf[D]:
        check("nn.RunningBatchNorm.__call__", sized_by(self.weight), x)
        norm: Any = assemble(BatchNorm, fields_of(self).items())
        old: Any = BatchNormState(self.running_mean, self.running_var)
        if self._ticket is not None:
            old = _seen.get(self._ticket, old)
        y, new = norm(x, old, training=self._ticket is not None)
        if self._ticket is not None:
            # The share of the batch's variance that `BatchNorm` has added, made unbiased.
            added = new.variance - (1 - self.momentum) * old.variance
            rows = math.prod(x._data.shape[:-1])
            _seen[self._ticket] = BatchNormState(new.mean, new.variance + added / max(rows - 1, 1))
        return cast("TensorOf[D]", y)


def with_batch_statistics(model: _Model, f: Callable[[_Model], _Result]) -> tuple[_Result, _Model]:
    """`f(model)`, in which each `RunningBatchNorm` trains, and the model with its new statistics.

    In a loss, write `logits, model = with_batch_statistics(model, lambda model: model(x))`, and
    return that model with `has_aux=True`.
    """
    tickets: list[_Ticket] = []

    def marked(layer: Module) -> Module:
        tickets.append(_Ticket())
        return _changed(layer, _ticket=tickets[-1])

    result = f(with_nodes(model, RunningBatchNorm, marked))
    if not any(map(_seen.__contains__, tickets)):
        warn(
            "with_batch_statistics: no nn.RunningBatchNorm of the model was called, so nothing is "
            "updated. The function must use the model that it is given"
        )
    states = map(_seen.get, tickets)
    return result, with_nodes(model, RunningBatchNorm, lambda layer: _updated(layer, next(states)))


def _updated(layer: Module, state: BatchNormState[Any, Any] | None) -> Module:
    if state is None:
        return layer
    if isinstance(data := state.mean._data, Tracer) and has_escaped(data):
        raise TracerError(
            f"with_batch_statistics: a RunningBatchNorm ran inside {data.owner.transform}, which "
            "its statistics cannot leave. Call with_batch_statistics inside that function, and "
            "return the model that it gives"
        )
    return _changed(layer, running_mean=frozen(state.mean), running_var=frozen(state.variance))


def _changed(layer: Module, **fields: object) -> Module:
    return assemble(type(layer), (fields_of(layer) | fields).items())
