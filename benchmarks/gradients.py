"""What each op's gradient costs against its forward pass, at one and ten times the size.

    python benchmarks/gradients.py [--jit] [--order 2] [--setting loop] [OP ...]

A job is the forward pass and one copy of the operands, since a gradient is as large as they are.
Each row gives the gradient's time and peak memory in jobs, at both sizes.
"""

import argparse
import inspect
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from gradient_cases import CASES, NO_GRADIENT, OPERANDS, READS, VIEWS, WIDTH, Case, floats

import shapely_ad as sa
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._shapes.rules import RULES
from shapely_ad._transforms.trees import leaves

# The most jobs that a gradient may take, and again for each further order. With ten times the size,
# a cost that is quadratic would take ten times as many.
MAX_TIME, MAX_MEMORY, MAX_GROWTH = 12, 8, 3
ROWS, BATCH, ROWS_OF_A_MEMBER, TURNS, ROWS_OF_A_TURN, READ_COUNT = 256, 8, 64, 8, 128, 20
_TIMING_SECONDS = 0.01
_ATTEMPTS = 3

Loss = Callable[[Any], Any]
# From a multiple of the size to a loss and its argument.
Work = Callable[[int], tuple[Loss, Any]]


class Cost(NamedTuple):
    seconds: float
    nbytes: int


class Ratios(NamedTuple):
    """A derivative's cost as multiples of its job's."""

    job_seconds: float
    time: float
    memory: float


def squares(result: Any) -> Any:
    """A loss whose cotangent is not constant, so that no backward pass can be folded away."""
    first, *rest = ((x * x).sum() for x in leaves(result) if x.dtype in (sa.F32, sa.F64))
    return sum(rest, first)


def operands(case: Case, rows: int) -> dict[str, Any]:
    return {name: OPERANDS[name](rows) for name in inspect.signature(case).parameters}


def stacked(tree: Any, count: int) -> Any:
    return sa.tree_map(lambda x: sa.stack([x] * count), tree)


def alone(case: Case, size: int) -> tuple[Loss, Any]:
    return lambda given: squares(case(**given)), operands(case, size * ROWS)


def in_a_loop(case: Case, size: int) -> tuple[Loss, Any]:
    """The op on each slice of its operands in turn."""

    def loss(stacks: Any) -> Any:
        slices = (sa.tree_map(itemgetter(i), stacks) for i in range(size * TURNS))
        return squares([case(**given) for given in slices])

    return loss, stacked(operands(case, ROWS_OF_A_TURN), size * TURNS)


def many_reads(read: Callable[[Any, int], Any], size: int) -> tuple[Loss, Any]:
    count = size * READ_COUNT
    return lambda x: squares([read(x, i) for i in range(count)]), floats(128 * count, WIDTH)


def cell_of(view: Case, x: Any, i: int) -> Any:
    piece = leaves(view(x))[0]
    return piece[tuple(i % length for length in piece.shape)]


def under_vmap(case: Case, shared: str | None, size: int) -> tuple[Loss, Any]:
    members = operands(case, ROWS_OF_A_MEMBER)
    mapped = sa.vmap(case, tuple(None if name == shared else 0 for name in members))
    stacks = [x if name == shared else stacked(x, size * BATCH) for name, x in members.items()]
    return lambda stacks: squares(mapped(*stacks)), stacks


def all_work() -> Iterator[tuple[str, str, Work]]:
    for name, case in CASES.items():
        yield name, "alone", partial(alone, case)
        yield name, "loop", partial(in_a_loop, case)
        if name in VIEWS:
            yield name, "reads", partial(many_reads, partial(cell_of, case))
        yield name, "vmap", partial(under_vmap, case, None)
        names = inspect.signature(case).parameters
        for shared in names if len(names) > 1 else ():
            yield name, f"vmap, one {shared}", partial(under_vmap, case, shared)
    for name, read in READS.items():
        yield name, "reads", partial(many_reads, read)


def measured(run: Callable[[], object]) -> Cost:
    run()  # Traces and compiles.
    times: list[float] = []
    while sum(times) < _TIMING_SECONDS:
        wall, cpu = time.perf_counter(), time.process_time()
        run()
        # Other processes add to the first, and our own threads to the second.
        times.append(min(time.perf_counter() - wall, time.process_time() - cpu))
    buffers._idle.clear()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(min(times), peak)


def derivative(loss: Loss, order: int) -> Loss:
    """The gradient or, at a higher order, that of the squared norm of the one before."""
    if order == 1:
        return sa.grad(loss)
    return sa.grad(lambda given: squares(derivative(loss, order - 1)(given)))


def in_jobs(work: Work, size: int, order: int, jit: bool) -> Ratios:
    loss, given = work(size)
    arrays = [x.numpy() for x in leaves(given)]
    forward, backward = (sa.jit(f) if jit else f for f in (loss, derivative(loss, order)))
    job = measured(lambda: ([np.copy(x) for x in arrays], forward(given)))
    cost = measured(partial(backward, given))
    return Ratios(job.seconds, cost.seconds / job.seconds, cost.nbytes / job.nbytes)


def is_met(small: float, large: float, limit: float) -> bool:
    # A ratio may well rise from far below 1, as fixed costs cease to count.
    return large <= limit and large <= MAX_GROWTH * max(small, 1)


def judged(work: Work, order: int, jit: bool) -> tuple[Ratios, Ratios, bool]:
    """The ratios at both sizes, and whether they are within limits. A slow spell gets a retry."""
    for _ in range(_ATTEMPTS):
        small, large = (in_jobs(work, size, order, jit) for size in (1, 10))
        if is_met(small.time, large.time, MAX_TIME**order):
            return small, large, is_met(small.memory, large.memory, MAX_MEMORY**order)
    return small, large, False


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ops", nargs="*", metavar="OP", help="a part of an op's name; default: all")
    parser.add_argument("--setting", choices=("alone", "loop", "reads", "vmap"), default="")
    parser.add_argument("--order", type=int, choices=(1, 2), default=1)
    parser.add_argument("--jit", action="store_true", help="jit both passes")
    options = parser.parse_args()
    if missing := set(RULES) - NO_GRADIENT - set(CASES):
        sys.exit(f"Add these ops to benchmarks/gradient_cases.py: {', '.join(sorted(missing))}")
    chosen = [
        (name, setting, work)
        for name, setting, work in all_work()
        if setting.startswith(options.setting) and any(op in name for op in options.ops or [""])
    ]
    if not chosen:
        parser.error("no op has such a name in that setting")

    print(f"{'':60} {'job, ms':>13} {'time':>11} {'memory':>11}")
    verdicts = []
    for name, setting, work in chosen:
        try:
            small, large, verdict = judged(work, options.order, options.jit)
        except sa.TracerError:
            print(f"{name:38} {setting:21} has a shape that depends on values")
            continue
        verdicts.append(verdict)
        print(
            f"{name:38} {setting:21} {1e3 * small.job_seconds:6.2f} {1e3 * large.job_seconds:6.2f} "
            f"{small.time:5.1f} {large.time:5.1f} {small.memory:5.1f} {large.memory:5.1f}"
            f"{'' if verdict else '  MISSED'}",
            flush=True,
        )
    print(f"{sum(verdicts)} of {len(verdicts)} are within their limits")


if __name__ == "__main__":
    main()
