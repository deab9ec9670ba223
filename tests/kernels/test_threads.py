import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from shapely_ad._engines.cpu import kernels
from shapely_ad._engines.cpu.kernels import threads

from .support import assert_same, run_python, sample

MUCH_WORK = 1 << 30


def test_the_thread_count_is_validated():
    kernels.set_num_threads(np.int64(3))
    for bad in (2.0, "2", None, True):
        with pytest.raises(TypeError, match="must be an int"):
            kernels.set_num_threads(bad)
    for bad in (0, -1):
        with pytest.raises(ValueError, match="at least 1"):
            kernels.set_num_threads(bad)
    assert kernels.get_num_threads() == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_follows_affinity():
    script = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        from shapely_ad._engines.cpu.kernels import get_num_threads
        print(get_num_threads())
    """
    assert run_python(script) == "1"


def test_parts_run_at_the_same_time():
    kernels.set_num_threads(3)
    barrier = threading.Barrier(3, timeout=60)
    assert sorted(threads.run_in_parts(lambda *_: barrier.wait(), 3, MUCH_WORK)) == [0, 1, 2]


def test_an_error_in_a_part_reaches_the_caller():
    kernels.set_num_threads(3)
    with pytest.raises(ZeroDivisionError):
        threads.run_in_parts(lambda start, stop: 1 / (100 - stop), 100, MUCH_WORK)


def test_an_interrupt_of_the_caller_does_not_wait_for_the_other_parts():
    kernels.set_num_threads(2)
    released, started = threading.Event(), []

    def task(start, stop):
        started.append(start)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        released.wait(60)

    with pytest.raises(KeyboardInterrupt):
        threads.run_in_parts(task, 8, MUCH_WORK)
    released.set()
    assert len(started) <= 2
    assert threads.run_in_parts(max, 8, MUCH_WORK) == list(range(1, 9))


def test_workers_do_not_keep_a_finished_task_alive():
    kernels.set_num_threads(3)

    def task(start, stop):
        pass

    reference = weakref.ref(task)
    threads.run_in_parts(task, 100, MUCH_WORK)
    del task
    assert reference() is None


def test_the_caller_does_the_work_when_no_thread_can_start(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    kernels.set_num_threads(4)
    monkeypatch.setattr(threads, "pool", threads._Pool())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    parts = threads.run_in_parts(range, 100, MUCH_WORK)
    assert [step for part in parts for step in part] == list(range(100))


def test_eight_callers_that_also_change_the_thread_count(rng):
    x, index = sample(rng, (4000, 96)), rng.integers(0, 4000, 6000)
    added = kernels.index_add(x, index, x[index], 0)

    def call(caller):
        for turn in range(10):
            kernels.set_num_threads(1 + (caller + turn) % 5)
            own = kernels.index_select(x + caller, index, 0)
            assert_same(kernels.index_add(x, index, x[index], 0), added)
            assert_same(own, x[index] + caller)

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(call, range(8)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_while_another_thread_compiles_and_holds_locks(tmp_path):
    script = """
        import os, signal, threading, warnings
        import numpy as np
        from shapely_ad._engines.cpu import kernels
        from shapely_ad._engines.cpu.kernels import compiling, threads

        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        kernels.set_num_threads(3)
        x, index = np.arange(1000.0), np.arange(500_000) % 1000
        is_compiling, compile_kernel = threading.Event(), compiling._compile
        compiling._compile = lambda *args: is_compiling.set() or compile_kernel(*args)

        threading.Thread(target=kernels.index_select, args=(x, index, 0)).start()
        is_compiling.wait()
        growth_lock = threads.pool._growth_lock
        growth_lock.acquire()
        child = os.fork()
        if child == 0:
            signal.alarm(60)
            kernels.check_range(index, 1000)
            is_right = (kernels.index_select(x, index, 0) == index).all()
            os._exit(0 if is_right and threading.active_count() == 3 else 1)
        growth_lock.release()
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(script, env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}) == "0"
