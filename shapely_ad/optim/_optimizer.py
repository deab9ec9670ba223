"""What all optimisers share: the state, and the walk over a model."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from shapely_ad._ir.placement import beside
from shapely_ad._ir.values import Value
from shapely_ad._ops.rows import read_rows, write_rows
from shapely_ad._shapes.dtypes import F32, F64, HALVES, I64
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.wording import show_shape
from shapely_ad._tensor.making import tensor, zeros_like
from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._tensor.tensor import Tensor, in_double, named, wrap
from shapely_ad._transforms.tangents import has_derivative
from shapely_ad._transforms.trees import (
    arrays_of,
    dotted,
    is_parameter,
    leaves,
    matched,
    walk,
    walk_all,
    warn_of_hidden,
    warn_of_shared,
    with_leaves,
)
from shapely_ad._transforms.trees.walking import with_data
from shapely_ad.optim._schedules import Schedule
from shapely_ad.optim._settings import need_number

_Model = TypeVar("_Model")
# From a parameter, its gradient and its moments to the new parameter and moments.
Update: TypeAlias = Callable[..., Sequence[AnyTensor]]


def on_touched_rows(update: Update) -> Update:
    """`update`, confined to the rows that a row-sparse gradient stores."""

    def confined(x: AnyTensor, gradient: AnyTensor, *moments: AnyTensor) -> Sequence[AnyTensor]:
        if not isinstance(gradient, RowSparse):
            return update(x, gradient, *moments)
        merged, tables = gradient._merged(), (x, *moments)
        positions, values = merged._positions._data, merged._values
        rows, *old = (wrap(read_rows(table._data, positions), values._spec) for table in tables)
        return [
            wrap(write_rows(table._data, positions, new._data), table._spec)
            for table, new in zip(tables, update(rows, values, *old), strict=True)
        ]

    return confined


def _in_f32(x: AnyTensor) -> AnyTensor:
    if not isinstance(x, RowSparse):
        return x.astype(F32)
    return x._with_values(x._values.astype(F32))


def _like_moments(model: _Model, arrays: Iterable[Value]) -> _Model:
    pairs = zip(leaves(model), arrays, strict=True)
    return with_leaves(model, (None if is_frozen(x) else wrap(data, x._spec) for x, data in pairs))


def _moments_of(model: object, tree: object, op: str) -> list[AnyTensor]:
    """The moment of each tensor of the model. A frozen one stands in for its own."""
    names = "the model", "the state"
    with contextlib.suppress(ShapeError):  # Mostly nothing is frozen.
        return matched(model, tree, op, names)
    stored, tensors = dict(walk_all(tree)), dict(walk(model))
    for path, x in tensors.items():
        if path in stored and stored[path] is None and not is_frozen(x):
            raise ValueError(
                f"{op}: the state has no moments for {dotted(path)}, which was frozen until now. "
                "After sa.unfreeze, make a new state with init"
            )
    learnt = _like_moments(model, arrays_of(model))
    kept = with_leaves(
        tree,
        (None if path in tensors and is_frozen(tensors[path]) else x for path, x in walk(tree)),
    )
    moments = iter(matched(learnt, kept, op, names))
    return [x if is_frozen(x) else next(moments) for x in tensors.values()]


@dataclass(frozen=True)
class State(Generic[_Model]):
    """What an optimiser remembers: the number of steps taken, and trees shaped like the model.

    `moments` is empty for plain `SGD`, holds the velocity with momentum, and for `Adam` and `AdamW`
    the running means of the gradient and of its square. In place of a frozen tensor they have None.
    """

    step: Tensor[I64]
    moments: tuple[_Model, ...]


@dataclass(frozen=True)
class Optimizer(ABC):
    """The type of `SGD`, `Adam` and `AdamW`. `lr` is a number, a scalar tensor or a `Schedule`."""

    lr: float | Tensor[Any] | Schedule

    def __post_init__(self) -> None:
        if not (callable(self.lr) or isinstance(self.lr, Tensor)):
            need_number(type(self).__name__, "lr", self.lr)

    def init(self, model: _Model) -> State[_Model]:
        """The state before the first step."""
        op = f"{type(self).__name__}.init"
        warn_of_hidden(op, model, "will not be trained", is_parameter)
        warn_of_shared(op, model)
        if not any(map(has_derivative, leaves(model))):
            raise TypeError(
                f"{op} takes a model or another tree with float tensors, "
                f"but this {type(model).__name__} has none"
            )
        moments = (
            _like_moments(model, [zeros_like(x)._data for x in leaves(model)])
            for _ in range(self._moment_count())
        )
        return State(
            named(beside(np.zeros((), np.int64), leaves(model)[0]._data), ()), tuple(moments)
        )

    def step(
        self, model: _Model, grads: _Model, state: State[_Model]
    ) -> tuple[_Model, State[_Model]]:
        """The model and state after one update. What is no parameter passes through."""
        op = f"{type(self).__name__}.step"
        if not isinstance(state, State) or len(state.moments) != self._moment_count():
            raise TypeError(f"{op} takes (model, grads, state), with the state from its own init")
        gradients = matched(model, grads, op, ("the model", "the gradient"))
        moments = [_moments_of(model, tree, op) for tree in state.moments]
        rate, step, parameters = self._rate(state.step), state.step + 1, leaves(model)
        dtypes = dict.fromkeys(x.dtype for x in parameters if is_parameter(x))
        updates = {dtype: self._update_in(rate, step, dtype) for dtype in dtypes}
        rows = [
            updates[x.dtype](x, gradient, *old) if is_parameter(x) else (x, *old)
            for x, gradient, *old in zip(parameters, gradients, *moments, strict=True)
        ]
        new_moments = (
            _like_moments(model, [row[at]._data for row in rows])
            for at in range(1, 1 + len(moments))
        )
        return with_data(model, [row[0]._data for row in rows]), State(step, tuple(new_moments))

    def _update_in(self, rate: AnyTensor, step: AnyTensor, dtype: Any) -> Update:
        if dtype not in HALVES:
            return self._update(rate, step, dtype)
        update = self._update(rate, step, F32)
        return lambda *halves: [x.astype(dtype) for x in update(*map(_in_f32, halves))]

    def _rate(self, step: Tensor[I64]) -> AnyTensor:
        given = self.lr(step) if callable(self.lr) else self.lr
        rate = in_double(given) if isinstance(given, Tensor) else tensor(given, F64)
        if rate.ndim:
            raise ShapeError(
                f"{type(self).__name__}: the learning rate must be a scalar, "
                f"but is {show_shape(rate._spec.shape)}"
            )
        return rate

    @abstractmethod
    def _moment_count(self) -> int: ...

    @abstractmethod
    def _update(self, rate: AnyTensor, step: AnyTensor, dtype: Any) -> Update:
        """The update for parameters of one dtype. `step` counts from 1, and `rate` is `F64`."""
