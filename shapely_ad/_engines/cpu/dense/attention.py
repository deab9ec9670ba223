"""Laying out the operands of attention for its kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shapely_ad._engines.cpu.dense.attention_code import Backward, Forward, Numbers
from shapely_ad._engines.cpu.dense.blocks import MULTIPLICATIONS_PER_MOVE
from shapely_ad._engines.cpu.dense.layouts import TooScattered, matrices, runs_of, stretched
from shapely_ad._engines.cpu.dense.tiles import BLOCK_ROWS, packed_size
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.kernels.runs import row_major
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.terms import LANES
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import Array, Sizes, Value, without_repeats
from shapely_ad._ops import attention as ops
from shapely_ad._ops.structure import summed_to

_NO_MASK, _NO_BIAS = np.ones((), np.bool_), np.zeros((), SINGLE)
# The backward pass has at least this many steps, if there are that many blocks.
_LEAST_STEPS = 8


class _Form(NamedTuple):
    shape: Sizes
    strides: Sizes


class _Fresh(NamedTuple):
    """An array to make: its axes as they lie in memory, and the order in which it shows them."""

    stored: Sizes
    order: Sizes

    @classmethod
    def like(cls, model: _Form, shape: Sizes) -> _Fresh:
        """Heads that were split off the last axis can then be joined again without a copy."""
        order = list(range(len(shape)))
        if len(model.shape) > 2 and model.strides[-3] < model.strides[-2]:
            order[-3:-1] = order[-2], order[-3]
        return cls(tuple(shape[axis] for axis in order), tuple(order))

    @property
    def form(self) -> _Form:
        strides = [stride * SINGLE.itemsize for stride in row_major(self.stored)]
        return _Form(*(tuple(x[axis] for axis in self.order) for x in (self.stored, strides)))

    def make(self) -> Array:
        return buffers.empty(self.stored, SINGLE).transpose(self.order)


def attention(q: Array, k: Array, v: Array, *extras: Array, **how: Any) -> Value:
    results = _run([q, k, v], extras, **how)
    return ops.attention.evaluate(q, k, v, *extras, **how) if results is None else results[0]


def attention_grad(
    q: Array, k: Array, v: Array, ct: Array, *extras: Array, **how: Any
) -> Sequence[Value]:
    if (results := _run([q, k, v, ct], extras, **how)) is None:
        return ops.attention_grad.evaluate(q, k, v, ct, *extras, **how)
    dq, *shared = results
    dk, dv = (x[0] if len(x) == 1 else x.sum(0) for x in shared)
    return summed_to(dq, q.shape), summed_to(dk, k.shape), summed_to(dv, v.shape)


def _run(
    operands: Sequence[Array], extras: Sequence[Array], causal: bool, scale: float
) -> list[Array] | None:
    """None if some value is not finite. The decomposition then says where each NaN goes."""
    q, k, v, *ct = (_with_contiguous_rows(x, x.shape[-1]) for x in operands)
    mask, bias = _NO_MASK, _NO_BIAS
    for x in extras:
        x = _with_contiguous_rows(np.atleast_1d(x), k.shape[-2])
        mask, bias = (mask, x) if x.dtype == SINGLE else (x, bias)
    inputs = q, k, v, mask, bias
    try:
        launch, fresh = _plan(causal, scale, *((x.shape, x.strides) for x in (*inputs, *ct)))
    except TooScattered:
        return None
    results, gives_up = [x.make() for x in fresh], np.zeros(1, np.bool_)
    launch.run((*inputs, gives_up, *ct, *results))
    return None if gives_up[0] else results


def _with_contiguous_rows(x: Array, length: int) -> Array:
    if x.shape[-1] == length and x.strides[-1] == x.itemsize and x.flags.aligned:
        return x
    distinct = without_repeats(x)
    rows = np.broadcast_to(distinct, (*distinct.shape[:-1], length)).copy()
    return np.broadcast_to(rows, (*x.shape[:-1], length))


@functools.lru_cache(maxsize=1024)
def _plan(causal: bool, scale: float, *forms: tuple[Sizes, Sizes]) -> tuple[Launch, list[_Fresh]]:
    q, k, v, mask, bias, *ct = (_Form(*form) for form in forms)
    batch = np.broadcast_shapes(q.shape[:-3], k.shape[:-3])
    heads, groups = (math.prod(x.shape[-3:-2]) for x in (q, k))
    (time, width), (length, value_width) = q.shape[-2:], v.shape[-2:]
    members, rows = math.prod(batch) * groups, heads // groups * time
    blocks = -(-rows // BLOCK_ROWS)

    across = [(max(width, value_width, length), 1)]

    def by_query(x: _Form, itemsize: int = SINGLE.itemsize) -> list[int]:
        runs = runs_of(*x, itemsize)[:-1]
        *leading, (_, head), down = stretched(runs, (*batch, heads, time))
        sharing = heads // groups
        return matrices([*leading, (groups, head * sharing)], [(sharing, head), down], across)

    def by_key(x: _Form, *shares: int) -> list[int]:
        runs = runs_of(*x)[:-1]
        *leading, down = stretched(runs[len(shares) :], (*batch, groups, length))
        return matrices([*runs[: len(shares)], *leading], [down], across)

    def fresh(model: _Form, last: int, *shares: int) -> _Fresh:
        return _Fresh.like(model, (*shares, *batch, *model.shape[-3:-1], last))

    layouts = [*by_query(q), *by_key(k), *by_key(v), *by_query(mask, 1), *by_query(bias)]
    shares = min(-(-_LEAST_STEPS // members), -(-blocks // 4))
    if ct:
        results = [fresh(q, width), fresh(k, width, shares), fresh(v, value_width, shares)]
        layouts += by_query(ct[0]) + by_query(results[0].form)
        layouts += by_key(results[1].form, shares) + by_key(results[2].form, shares)
    else:
        results = [fresh(q, value_width)]
        layouts += by_query(results[0].form)

    widest = max(width, value_width)
    # An odd number of cache lines, so that the rows do not compete for one set of the cache.
    pitch = (-(-length // LANES) + 1 | 1) * LANES
    sizes = packed_size(widest, length), packed_size(max(length, BLOCK_ROWS), widest)
    part = max(*sizes, BLOCK_ROWS * pitch)
    numbers = Numbers(
        *(members, rows, time, length, width, value_width),
        reach=length - time + 1 if causal else length,
        scale_bits=int(np.array([scale, 0], SINGLE).view(np.int64)[0]),
        has_mask=bool(mask.shape),
        has_bias=bool(bias.shape),
        part=part,
        pitch=pitch,
        shares=shares,
    )
    task, steps = (Backward(), members * shares) if ct else (Forward(), members * blocks)
    work = members * length * (width + value_width) * (1 + rows // MULTIPLICATIONS_PER_MOVE)
    scratch = task.PARTS * part * SINGLE.itemsize
    return Launch(task, [*numbers, *layouts], steps, work, scratch), results
