"""Calling a task on arrays from Python, and waking the threads that help with it."""

from __future__ import annotations

import ctypes
import functools
import os
import struct
import sys
import threading
from collections.abc import Callable, Sequence

import numpy as np

from shapely_ad._engines.cpu.kernels import buffers, threads
from shapely_ad._engines.cpu.kernels.memory import CACHE_LINE
from shapely_ad._engines.cpu.native.compiler import Task, address_of
from shapely_ad._engines.cpu.native.team import Job, Serve, Share, State
from shapely_ad._ir.values import Array

# The least work, in elements moved, that repays giving a part to a thread that is awake.
PART_WORK = 1 << 14
_MAX_PARTS_EACH = 16
# More scratch than this, for each member, goes back to the pool after a call.
_MAX_KEPT_SCRATCH = 1 << 21


class Launch:
    """A task and its numbers. `work` is roughly how many elements all the `steps` move."""

    def __init__(
        self, task: Task, numbers: Sequence[int], steps: int, work: int, scratch_bytes: int = 0
    ) -> None:
        self._task, self._steps = address_of(task), range(steps)
        self._numbers = np.array(numbers, np.int64)
        self._numbers_at = self._numbers.ctypes.data
        self._scratch_bytes = scratch_bytes + -scratch_bytes % CACHE_LINE
        self._parts = max(min(steps, work // PART_WORK), 1)
        self._share = native_function(Share())

    def run(self, arrays: Sequence[Array], steps: range | None = None) -> None:
        """The task gets the address of each array's first element, and trusts its layout.

        Given some of the `steps`, this thread takes them alone.
        """
        team, size, parts = _team, self._scratch_bytes, self._parts
        members = parts_each = 1
        if steps is None:
            steps = self._steps
            if parts > 1 and (members := min(parts, threads.get_num_threads())) > 1:
                parts_each = min(parts // members, _MAX_PARTS_EACH)
                team.wake(members - 1)
        _memory, scratch = _scratch(size, members) if size else (None, 0)
        job = _packer(len(arrays))(
            self._task,
            self._numbers_at,
            len(arrays),
            size,
            steps.start,
            steps.stop,
            members,
            parts_each,
            scratch,
            team.address,
            *map(id, arrays),
        )
        self._share(job)


@functools.cache
def native_function(task: Task) -> Callable[[bytes], None]:
    """It takes the task's frame, and releases the GIL."""
    return ctypes.CFUNCTYPE(None, ctypes.c_char_p)(address_of(task))


@functools.cache
def _packer(array_count: int) -> Callable[..., bytes]:
    return struct.Struct(f"{len(Job._fields) + array_count}q").pack


class _Kept(threading.local):
    size = 0
    scratch: tuple[Array, int]


_kept = _Kept()


def _scratch(size: int, members: int) -> tuple[Array, int]:
    """Memory that no other thread is using, and its first aligned address."""
    if size * members <= _kept.size:
        return _kept.scratch
    memory = buffers.empty((size * members + CACHE_LINE,), np.dtype(np.uint8))
    scratch = memory, memory.ctypes.data + -memory.ctypes.data % CACHE_LINE
    if size <= _MAX_KEPT_SCRATCH:
        _kept.scratch, _kept.size = scratch, size * members
    return scratch


class _Team:
    """Helpers are the pool's threads. They stay in native code for as long as jobs keep coming."""

    def __init__(self) -> None:
        self._state = (ctypes.c_int64 * (max(State) + 1))()
        self.address = ctypes.addressof(self._state)
        self._invited = 0
        threads.pool.recall = self._recall

    def wake(self, helpers: int) -> None:
        missing = helpers - (self._invited - self._state[_RETIRED])
        if missing > 0:
            self._state[State.GIVE_WAY] = _give_way()
            frame = struct.pack("2q", self.address, self._state[State.RECALLS])
            serve = functools.partial(self._serve, native_function(Serve()), frame)
            threads.pool.grow(helpers)
            for _ in range(missing - max(helpers - threads.pool.workers, 0)):
                threads.pool.offer(serve)
                self._invited += 1

    def _serve(self, serve: Callable[[bytes], None], frame: bytes) -> None:
        """A method, so that the state outlives the call."""
        serve(frame)

    def _recall(self) -> None:
        self._state[State.RECALLS] += 1


@functools.cache
def _give_way() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _start_anew() -> None:
    """A forked child has none of the helpers, and the team may have been taken."""
    global _team
    _team = _Team()


_RETIRED = int(State.RETIRED)
_team = _Team()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_anew)
