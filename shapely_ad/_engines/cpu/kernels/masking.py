"""`where`, which reads broadcast operands in place."""

import functools
import math

import numpy as np

from shapely_ad._ir.values import without_repeats

from . import buffers
from .arrays import Array, Input, Operand, Output, Shape
from .compiling import inline, kernel
from .layout import as_bits, flat
from .memory import tail
from .threads import run_in_parts

# A loop is four numbers: its length, and the strides of the mask, `a` and `b` along it.
_LOOP = 4


def where(mask: Operand, a: Operand, b: Operand) -> Array:
    """Take `a` where `mask` is true and `b` elsewhere. All three broadcast."""
    mask, a, b = np.asarray(mask), np.asarray(a), np.asarray(b)
    out = buffers.empty(_broadcast_shapes(mask.shape, a.shape, b.shape), a.dtype)
    if out.size == 0:
        return out
    mask, a, b = without_repeats(mask), without_repeats(a), without_repeats(b)
    loops = _plan_loops(out.shape, mask.shape, a.shape, b.shape)
    operands = as_bits(flat(mask)), as_bits(flat(a)), as_bits(flat(b))
    task = functools.partial(_choose, *operands, loops, as_bits(out.ravel()))
    run_in_parts(task, out.size, out.size)
    return out


_broadcast_shapes = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)


@functools.lru_cache(maxsize=1024)
def _plan_loops(shape: Shape, *operands: Shape) -> Array:
    """Return at least two loops that cover `shape`, innermost first, merging what axes it can."""
    loops: list[list[int]] = []
    for axis in range(-1, -len(shape) - 1, -1):
        if shape[axis] == 1:
            continue
        strides = [_broadcast_stride(operand, axis) for operand in operands]
        if loops and strides == [loops[-1][0] * stride for stride in loops[-1][1:]]:
            loops[-1][0] *= shape[axis]
        else:
            loops.append([shape[axis], *strides])
    loops += [[1, 0, 0, 0]] * (2 - len(loops))
    return np.array(loops, np.int64).ravel()


def _broadcast_stride(shape: Shape, axis: int) -> int:
    """Return the stride of a contiguous array along a negative axis; 0 if it is stretched."""
    if -axis > len(shape) or shape[axis] == 1:
        return 0
    return math.prod(shape[axis:][1:])


@kernel
def _choose(
    mask: Input, a: Input, b: Input, loops: Input, out: Output, start: int, stop: int
) -> None:
    """Fill `out` row by row, a row being the innermost loop. A step is an element."""
    width, mask_varies, a_varies, b_varies = loops[0], loops[1] != 0, loops[2] != 0, loops[3] != 0
    height, mask_pitch, a_pitch, b_pitch = loops[4], loops[5], loops[6], loops[7]
    done = start
    while done < stop:
        mask_at = a_at = b_at = 0
        rest = done // width
        for loop in range(_LOOP, len(loops), _LOOP):
            position, rest = rest % loops[loop], rest // loops[loop]
            mask_at += position * loops[loop + 1]
            a_at += position * loops[loop + 2]
            b_at += position * loops[loop + 3]
        # Rows of one plane are evenly spaced, so short ones are spared the divisions above.
        left = done % width
        plane_stop = min(stop, (done // (width * height) + 1) * width * height)
        while done < plane_stop:
            count = min(width - left, plane_stop - done)
            flags, target = tail(mask, mask_at + left * mask_varies), tail(out, done)
            a_row, b_row = tail(a, a_at + left * a_varies), tail(b, b_at + left * b_varies)
            if mask_varies:
                _blend_row(target, flags, a_row, a_varies, b_row, b_varies, count)
            elif flags[0]:
                _copy_row(target, a_row, a_varies, count)
            else:
                _copy_row(target, b_row, b_varies, count)
            mask_at, a_at, b_at = mask_at + mask_pitch, a_at + a_pitch, b_at + b_pitch
            done, left = done + count, 0


@inline
def _copy_row(target: Array, source: Array, varies: bool, count: int) -> None:
    if varies:
        for k in range(count):
            target[k] = source[k]
    else:
        value = source[0]
        for k in range(count):
            target[k] = value


@inline
def _blend_row(
    target: Array, flags: Array, a: Array, a_varies: bool, b: Array, b_varies: bool, count: int
) -> None:
    # Loading both sides before choosing leaves no branch, so each loop vectorises.
    if_true, if_false = a[0], b[0]
    if a_varies and b_varies:
        for k in range(count):
            if_true, if_false = a[k], b[k]
            target[k] = if_true if flags[k] else if_false
    elif a_varies:
        for k in range(count):
            if_true = a[k]
            target[k] = if_true if flags[k] else if_false
    elif b_varies:
        for k in range(count):
            if_false = b[k]
            target[k] = if_true if flags[k] else if_false
    else:
        for k in range(count):
            target[k] = if_true if flags[k] else if_false
