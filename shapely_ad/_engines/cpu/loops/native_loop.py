"""Running a layout: finding its buffers, and having native code go through the steps."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from shapely_ad._engines.cpu.fusion.description import LINE_ALIGNMENT
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.kernels.layout import flat
from shapely_ad._engines.cpu.loops.layout import Layout
from shapely_ad._engines.cpu.loops.tasks import Driver
from shapely_ad._engines.cpu.native.compiler import address_of
from shapely_ad._engines.cpu.native.launch import native_function
from shapely_ad._ir.values import Array, Value, nbytes
from shapely_ad._program_ops.scanning import Loop

# Python gets its turn, and so sees Ctrl-C, after about this many elements have been computed.
_WORK_PER_CALL = 1 << 24
_BYTE = np.dtype(np.uint8)


class NativeLoop:
    def __init__(self, loop: Loop) -> None:
        self._loop, self._layout = loop, Layout(loop)
        calls = self._layout.calls
        words = [word for _, frame in calls for word in frame]
        places = itertools.accumulate((len(frame) for _, frame in calls), initial=0)
        pairs = zip((address_of(task) for task, _ in calls), places, strict=False)
        self._calls = np.array(list(pairs), np.int64)
        self._starts = np.array([word.start for word in words], np.int64)
        # A word that is no address counts from the zero that follows the buffers' addresses.
        self._buffers = np.array([-1 if w.buffer is None else w.buffer for w in words], np.intp)
        moves = [[word.stride + sign * word.flip for word in words] for sign in (1, -1)]
        self._moves = np.array(moves, np.int64)
        self._drive = native_function(Driver())
        self._chunk = max(_WORK_PER_CALL // (self._layout.work + len(words) + 1), 1)

    def __call__(self, *operands: Value) -> list[Value]:
        loop, layout = self._loop, self._layout
        if not loop.accepts(operands):  # The tasks trust these sizes with their memory accesses.
            raise RuntimeError("a step gave an array of another size than it declared")
        invariants, init, xs = loop.split([flat(np.asarray(x)) for x in operands])
        scratch = buffers.empty((layout.scratch_bytes + LINE_ALIGNMENT,), _BYTE)
        scratch = scratch[-scratch.ctypes.data % LINE_ALIGNMENT :]
        for home, x in zip(layout.carries, init, strict=True):
            scratch[home.start :][: x.nbytes] = x.view(_BYTE)
        stacks = [buffers.empty(*kind) for kind in loop.result_types()[loop.carries :]]
        extras = [x(invariants) if callable(x) else x for x in layout.extras]
        self._run([scratch, *invariants, *xs, *stacks, *extras])
        carry = [
            scratch[home.start + loop.length % 2 * home.flip :][: nbytes(x)]
            .view(x.dtype)
            .reshape(x.shape)
            .copy()
            for home, x in zip(layout.carries, loop.body.outputs, strict=False)
        ]
        return [*carry, *stacks]

    def _run(self, arrays: Sequence[Array]) -> None:
        addresses = np.array([*(x.ctypes.data for x in arrays), 0], np.int64)
        words = self._starts + addresses[self._buffers]
        tables = words.ctypes.data, len(words), self._moves.ctypes.data, self._calls.ctypes.data
        for first in range(0, self._loop.length, self._chunk):
            last = min(first + self._chunk, self._loop.length)
            frame = np.array([first, last, *tables, len(self._calls)], np.int64)
            self._drive(frame.tobytes())
