"""How time and scratch memory grow when an index gets ten times as long."""

import argparse
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from harness import interleave

import shapely_ad as sa
from shapely_ad._engines.cpu.kernels import buffers

MAX_GROWTH = 12
rng = np.random.default_rng(0)


def floats(*shape: int) -> Any:
    return sa.tensor(rng.standard_normal(shape, np.float32))


def on_rows(op: str, table: tuple[int, ...], count: int) -> Callable[[], Any]:
    x, index = floats(*table), sa.tensor(rng.integers(0, table[0], count))
    source = [floats(count, *table[1:])] if op == "index_add" else []
    return partial(getattr(x, op), index, *source)


def on_cells(op: str, table: tuple[int, ...], count: int) -> Callable[[], Any]:
    shape = (count // table[1], table[1])
    x, index = floats(*table), sa.tensor(rng.integers(0, table[0], shape))
    source = [floats(*shape)] if op == "scatter_add" else []
    return partial(getattr(x, op), index, *source, axis=0)


def scratch_bytes(run: Callable[[], Any]) -> int:
    """The most memory that a call holds besides its result, with no pooled block to reuse."""
    buffers._idle.clear()
    tracemalloc.start()
    result = run()
    held, peak = tracemalloc.get_traced_memory()
    in_result = held - sum(buffers.idle_sizes())
    tracemalloc.stop()
    del result
    return peak - in_result


# The shorter index already moves more than the CPU's caches hold, so that they flatter neither.
ROWS = [
    (on_rows, "index_select", (100_000, 32), 300_000),
    (on_rows, "index_add", (100_000, 32), 300_000),
    (on_rows, "index_select", (1_000_000,), 4_000_000),
    (on_rows, "index_add", (4096,), 4_000_000),
    (on_rows, "index_add", (1_000_000,), 4_000_000),
    (on_cells, "gather", (4096, 1024), 4_000_000),
    (on_cells, "scatter_add", (4096, 1024), 4_000_000),
]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"{'':28} {'indices':>10} {'ms':>6} {'x10: ms':>8} {'growth':>7}  scratch bytes an index")
    for make, op, table, count in ROWS:
        runs = {str(n): make(op, table, n) for n in (count, 10 * count)}
        short, long = interleave(runs, rounds=5).values()
        scratch = ", ".join(f"{scratch_bytes(run) / int(n):.1f}" for n, run in runs.items())
        verdict = "" if long / short <= MAX_GROWTH else "  MISSED"
        print(
            f"{f'{op} {table}':28} {count:10,} {1e3 * short:6.1f} {1e3 * long:8.1f} "
            f"{long / short:6.1f}x  {scratch}{verdict}"
        )


if __name__ == "__main__":
    main()
