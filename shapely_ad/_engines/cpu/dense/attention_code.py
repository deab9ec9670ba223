"""Attention on a block of queries at a time, so that no more scores than theirs are ever stored.

A member is one head of keys, and its rows are the queries of all the heads that share it. The
backward pass computes the scores again. Both give up on a value that is not finite, and say so.
"""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from shapely_ad._engines.cpu.dense.layouts import Matrices, Matrix
from shapely_ad._engines.cpu.dense.tiles import (
    BLOCK_ROWS,
    Extent,
    Packed,
    multiply,
    pack_columns,
    pack_rows,
)
from shapely_ad._engines.cpu.native.functions import exp_of_negative
from shapely_ad._engines.cpu.native.memory import Pointer, each_vector, task_arguments, words
from shapely_ad._engines.cpu.native.terms import BOOL, Term, Variable, counting, literal, when
from shapely_ad._ir.dtypes import SINGLE

T = TypeVar("T")
# The queries, keys, values, mask, bias, and an array whose one item is set to give up.
_SHARED = SINGLE, SINGLE, SINGLE, BOOL, SINGLE, BOOL


class Numbers(NamedTuple, Generic[T]):
    members: T
    rows: T
    time: T
    length: T
    width: T
    value_width: T
    # The query at time `t` sees the first `t + reach` keys.
    reach: T
    scale_bits: T
    has_mask: T
    has_bias: T
    # The scratch has parts of this many items, and a row of scores has `pitch`.
    part: T
    pitch: T
    shares: T


class _Code:
    """What both passes do. `own` are the arrays of one of them."""

    def __init__(self, frame: Pointer, own: int) -> None:
        self.start, self.stop, numbers, arrays = task_arguments(
            frame, *_SHARED, *[SINGLE] * (own + 1)
        )
        self._gives_up, self._scratch = arrays.pop(len(_SHARED) - 1), arrays.pop()
        self.n = Numbers(*words(numbers, len(Numbers._fields)))
        self.scale = numbers.at(Numbers._fields.index("scale_bits"))._replace(dtype=SINGLE).item()
        stacks = Matrices.read(arrays, numbers.at(len(self.n)))
        self.q, self.k, self.v, self._mask, self._bias, *self.own = stacks
        self.zero, self.no = literal(frame.builder, 0, SINGLE), literal(frame.builder, 0, BOOL)
        # Zero, until it has had zero times a value that is not finite added to it.
        self._poison = Variable(self.zero.spread())

    def part(self, number: int) -> Pointer:
        return self._scratch.at(self.n.part * number)

    def watch(self, lanes: Term) -> None:
        self._poison.set(lanes.intrinsic("fmuladd", 0, self._poison.get()))

    def finish(self) -> None:
        with when(self._poison.get().folded(operator.add).is_nan()):
            self._gives_up.set_item(~self.no)

    def seen_by_block(self, top: Term, rows: Term) -> Term:
        """At least one key, so that every product has some depth."""
        latest = (top % self.n.time + rows).at_most(self.n.time) - 1
        return (latest + self.n.reach).at_least(1).at_most(self.n.length)

    def exponentiate(self, scores: Pointer, member: Term, row: Term, count: Term) -> Term:
        """Turn a row's first `count` scores into weights, and give what normalises them."""
        n, barred = self.n, self.zero.like(-math.inf)
        seen = (row % n.time + n.reach).at_least(0).at_most(count)
        peak, total = Variable(barred.spread()), Variable(self.zero.spread())

        def sweep(has_mask: bool, has_bias: bool) -> None:
            allowed, bias = (stack.member(member).row(row) for stack in (self._mask, self._bias))

            def adjust(at: Term, mask: Term | None) -> None:
                self.watch(lanes := scores.at(at).vector(mask) * self.scale)
                if has_bias:
                    lanes = lanes + (extra := bias.at(at).vector(mask))
                    self.watch(extra.equals(barred).choose(0, lanes))
                if has_mask:
                    lanes = allowed.at(at).vector(mask).choose(lanes, barred)
                elif mask is not None:
                    lanes = mask.choose(lanes, barred)
                scores.at(at).set_vector(lanes, None)
                peak.set(lanes.at_least(peak.get()))

            each_vector(0, seen, adjust)

        for has_mask in (False, True):
            for has_bias in (False, True):
                with when(n.has_mask.equals(has_mask) & n.has_bias.equals(has_bias)):
                    sweep(has_mask, has_bias)
        highest = peak.get().folded(Term.at_least)
        shift = highest.equals(barred).choose(0, highest)

        def weigh(at: Term, mask: Term | None) -> None:
            lanes = exp_of_negative(scores.at(at).vector(None) - shift)
            scores.at(at).set_vector(lanes, None)
            total.set(total.get() + lanes)

        each_vector(0, seen, weigh)
        each_vector(seen, count, lambda at, mask: scores.at(at).set_vector(self.zero, None))
        weight = total.get().folded(operator.add)
        return (weight > 0).choose(weight.like(1) / weight, 0)

    def rescale(self, line: Pointer, width: Term, factor: Term) -> None:
        def update(at: Term, mask: Term | None) -> None:
            self.watch(lanes := line.at(at).vector(mask) * factor)
            line.at(at).set_vector(lanes, mask)

        each_vector(0, width, update)


@dataclass(frozen=True)
class Forward:
    """Its own array is the result. A step is a block of a member's rows."""

    PARTS = 4

    def emit(self, frame: Pointer) -> None:
        code = _Code(frame, own=1)
        n, last = code.n, Variable(code.start.like(-1))
        keys, values = Packed.of(code.part(0), n.width), Packed.of(code.part(1), n.length)
        scores, factors = Matrix.plain(code.part(2), n.pitch), code.part(3)
        blocks = (n.rows + (BLOCK_ROWS - 1)) / BLOCK_ROWS
        with counting(code.start, code.stop) as step:
            member, top = step / blocks, step % blocks * BLOCK_ROWS
            with when(member.differs(last.get())):
                last.set(member)
                pack_columns(code.k.member(member).transposed(), n.width, n.length, keys)
                pack_rows(code.v.member(member), n.length, n.value_width, values)
            rows = (n.rows - top).at_most(BLOCK_ROWS)
            seen = code.seen_by_block(top, rows)
            q, out = (stack.member(member).below(top) for stack in (code.q, code.own[0]))
            multiply(q, keys, scores, Extent(rows, n.width, seen), code.no)
            with counting(0, rows) as row:
                line = scores.data.at(row * n.pitch)
                factors.at(row).set_item(code.exponentiate(line, member, top + row, seen))
            multiply(scores, values, out, Extent(rows, seen, n.value_width), code.no)
            with counting(0, rows) as row:
                code.rescale(out.row(row), n.value_width, factors.at(row).item())
        code.finish()


@dataclass(frozen=True)
class Backward:
    """Its own arrays are the cotangents of the result, the queries, the keys and the values.

    A step is a member. Where those are few, `shares` steps take turns at a member's blocks, and
    each has its own cotangents of the keys and values.
    """

    PARTS = 6

    def emit(self, frame: Pointer) -> None:
        code = _Code(frame, own=4)
        n = code.n
        keys, values = Packed.of(code.part(0), n.width), Packed.of(code.part(1), n.value_width)
        key_rows = Packed.of(code.part(2), n.length)
        weights, slopes = (Matrix.plain(code.part(at), n.pitch) for at in (3, 4))
        with counting(code.start, code.stop) as step:
            member = step % n.members
            k, v = code.k.member(member), code.v.member(member)
            pack_columns(k.transposed(), n.width, n.length, keys)
            pack_columns(v.transposed(), n.value_width, n.length, values)
            pack_rows(k, n.length, n.width, key_rows)
            dk, dv = (stack.member(step) for stack in code.own[2:])
            for sums, width in ((dk, n.width), (dv, n.value_width)):
                _clear(sums, n.length, width)
            with counting(step / n.members * BLOCK_ROWS, n.rows, n.shares * BLOCK_ROWS) as top:
                rows = (n.rows - top).at_most(BLOCK_ROWS)
                seen = code.seen_by_block(top, rows)
                q, ct, dq = (x.member(member).below(top) for x in (code.q, *code.own[:2]))
                multiply(q, keys, weights, Extent(rows, n.width, seen), code.no)
                multiply(ct, values, slopes, Extent(rows, n.value_width, seen), code.no)
                with counting(0, rows) as row:
                    line, gains = (x.data.at(row * n.pitch) for x in (weights, slopes))
                    factor = code.exponentiate(line, member, top + row, seen)
                    _through_softmax(line, gains, seen, factor, code.scale)
                multiply(slopes, key_rows, dq, Extent(rows, seen, n.width), code.no)
                with counting(0, rows) as row:
                    code.rescale(dq.row(row), n.width, code.zero.like(1))
                block = Packed.of(code.part(5), rows)
                for left, right, sums, width in (
                    (slopes, q, dk, n.width),
                    (weights, ct, dv, n.value_width),
                ):
                    pack_rows(right, rows, width, block)
                    multiply(left.transposed(), block, sums, Extent(seen, rows, width), ~code.no)
        code.finish()


def _clear(matrix: Matrix, rows: Term, width: Term) -> None:
    zero = literal(rows.builder, 0, SINGLE)
    with counting(0, rows) as row:
        line = matrix.row(row)
        each_vector(0, width, lambda at, mask: line.at(at).set_vector(zero, mask))


def _through_softmax(
    weights: Pointer, gains: Pointer, count: Term, factor: Term, scale: Term
) -> None:
    """Normalise the weights, and turn their cotangents into those of the unscaled scores."""
    total = Variable(factor.like(0).spread())

    def normalise(at: Term, mask: Term | None) -> None:
        lanes = weights.at(at).vector(mask) * factor
        weights.at(at).set_vector(lanes, None)
        total.set(lanes.intrinsic("fmuladd", gains.at(at).vector(mask), total.get()))

    each_vector(0, count, normalise)
    mean = total.get().folded(operator.add)

    def differentiate(at: Term, mask: Term | None) -> None:
        slope = (gains.at(at).vector(mask) - mean) * weights.at(at).vector(None)
        gains.at(at).set_vector(slope * scale, None)

    each_vector(0, count, differentiate)
