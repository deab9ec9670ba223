"""A small thread pool for kernels.

Numba's own `prange` is not used: depending on its threading layer, it kills forked children or
aborts on concurrent calls.
"""

import collections
import operator
import os
import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from shapely_ad._interrupts import uninterrupted

R = TypeVar("R")

# The least work, in elements moved, that repays handing a part to another thread.
PART_WORK = 1 << 17
# Several parts each, so that a thread that starts late or draws slow parts delays no one.
PARTS_PER_THREAD = 4


def _usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_thread_count = _usable_cpus()


def get_num_threads() -> int:
    """Return the most threads that one kernel may use. See `set_num_threads`."""
    return _thread_count


def set_num_threads(count: int) -> None:
    """Set the most threads that one kernel may use, the calling thread included.

    The default is the number of CPUs that the process may run on. The setting holds for the whole
    process and may be changed at any time. It affects speed only: results have the same bits at
    any count. `sa.linalg`, and matrix products that are small or in `F64`, run on BLAS, which has
    its own setting.

    Raises:
        TypeError: If `count` is not an integer.
        ValueError: If `count` is less than 1.
    """
    global _thread_count
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"the number of threads must be an int, not {type(count).__name__}")
    count = operator.index(count)
    if count < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    _thread_count = count


def run_in_parts(task: Callable[[int, int], R], steps: int, work: int) -> list[R]:
    """Call `task(start, stop)` on ranges that tile `range(steps)`; return the results in order.

    `work` is roughly the number of elements moved in all. The ranges depend on the thread count,
    so what `task` writes must not depend on them.
    """
    threads = _thread_count
    if work < 2 * PART_WORK or threads == 1 or steps < 2:
        return [task(0, steps)]
    parts = min(steps, work // PART_WORK, threads * PARTS_PER_THREAD)
    job = _Job(task, steps, parts)
    pool.invite(job.run_parts, min(threads, parts) - 1)
    return job.finish()


class _Job(Generic[R]):
    """Parts that any thread may claim. The caller claims them too, so never waits on a queue."""

    def __init__(self, task: Callable[[int, int], R], steps: int, parts: int) -> None:
        self._task = task
        self._bounds = [steps * part // parts for part in range(parts + 1)]
        self._unclaimed = collections.deque(range(parts))
        self._results: dict[int, R] = {}
        self._outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def run_parts(self, from_end: bool = True) -> None:
        # Working from opposite ends keeps each thread on neighbouring memory.
        claim = self._unclaimed.pop if from_end else self._unclaimed.popleft
        while True:
            try:
                part = claim()
            except IndexError:
                return
            try:
                self._results[part] = self._task(self._bounds[part], self._bounds[part + 1])
            except BaseException as error:
                # Ctrl-C, which only the caller gets, neither waits nor hides behind another error.
                if not from_end and not isinstance(error, Exception):
                    self._unclaimed.clear()
                    raise
                self._outcomes.put(error)
            else:
                self._outcomes.put(None)

    def finish(self) -> list[R]:
        self.run_parts(from_end=False)
        parts = range(len(self._bounds) - 1)
        outcomes = [self._outcomes.get() for _ in parts]
        # A worker may hold this job for a while yet, and must not keep its arrays alive.
        del self._task
        for error in outcomes:
            if error is not None:
                raise error
        return [self._results[part] for part in parts]


class _Pool:
    """Daemon threads, started as they are needed."""

    def __init__(self) -> None:
        # Brings back the workers that are waiting for native tasks.
        self.recall: Callable[[], None] = lambda: None
        self.reset()

    def reset(self) -> None:
        self._invitations: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._growth_lock = threading.Lock()
        self.workers = 0

    def invite(self, run: Callable[[], None], workers: int) -> None:
        self.grow(workers)
        for _ in range(min(workers, self.workers)):
            self.offer(run)
        self.recall()

    def offer(self, run: Callable[[], None]) -> None:
        self._invitations.put(run)

    def grow(self, workers: int) -> None:
        if self.workers >= workers:
            return
        # An interrupt inside `Thread.start` can come out as a RuntimeError, and so be lost.
        with uninterrupted(), self._growth_lock:
            while self.workers < workers:
                try:
                    threading.Thread(target=self._serve, name="shapely_ad", daemon=True).start()
                except RuntimeError:
                    return  # At a thread limit or at shutdown, the caller does the work.
                self.workers += 1

    def _serve(self) -> None:
        while True:
            self._invitations.get()()


pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.reset)
