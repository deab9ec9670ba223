"""Times jitted message passing and training steps against the peers, and `jit`'s first call."""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax_networks
import networks
import numpy as np
import torch
import torch_networks
from harness import OURS, Contender, Result, compare
from scipy import sparse

import shapely_ad as sa

# The losses that are compared come after this many updates, so they test the gradients too.
_FIRST_STEPS = 3
_FIRST_CALL = """
import time, networks
train = networks.gpt().trainer()
start = time.perf_counter()
train()
print(time.perf_counter() - start)
"""


def message_passing(nodes: int = 100_000, edges: int = 1_000_000, width: int = 32) -> Result:
    """Each edge sends its source's features, times its weight. The gradient is in the features."""
    rng = np.random.default_rng(0)
    x, cotangent = rng.standard_normal((2, nodes, width), np.float32)
    source, target = rng.integers(0, nodes, (2, edges))
    arrays = x, cotangent, rng.random(edges, np.float32), source, target

    def ours(x: Any, cotangent: Any, weight: Any, source: Any, target: Any) -> Any:
        def send(x: Any) -> Any:
            return sa.zeros_like(x).index_add(target, x.index_select(source) * weight[:, None])

        out, pullback = sa.vjp(send, x)
        return out, *pullback(cotangent)

    def with_scipy(x: Any, cotangent: Any, weight: Any, source: Any, target: Any) -> Any:
        # The graph is an argument for all. Unsorted, it multiplies sooner than it converts to CSR.
        matrix = sparse.coo_array((weight, (target, source)), shape=(nodes, nodes))
        return matrix @ x, matrix.T @ cotangent

    def with_torch(x: Any, cotangent: Any, weight: Any, source: Any, target: Any) -> Any:
        x = x.detach().requires_grad_()
        out = torch.zeros_like(x).index_add_(0, target, x.index_select(0, source) * weight[:, None])
        return out, *torch.autograd.grad(out, x, cotangent)

    def with_jax(x: Any, cotangent: Any, weight: Any, source: Any, target: Any) -> Any:
        def send(x: Any) -> Any:
            return jax.ops.segment_sum(x[source] * weight[:, None], target, nodes)

        out, pullback = jax.vjp(send, x)
        return out, *pullback(cotangent)

    run_jax = functools.partial(jax.jit(with_jax), *map(jax.numpy.array, arrays))
    contenders: dict[str, Contender] = {
        OURS: functools.partial(sa.jit(ours), *map(sa.tensor, arrays)),
        "scipy": functools.partial(with_scipy, *arrays),
        "torch": functools.partial(with_torch, *map(torch.tensor, arrays)),
        "jax": lambda: jax.block_until_ready(run_jax()),
    }
    return compare("jit: message passing, forward and backward", contenders, 3)


def training_step(name: str, label: str) -> Result:
    task = getattr(networks, name)()
    return compare(f"jit: {label} step", _started(_trainers(task, name)), 1, rivals=["torch"])


def embedding_step() -> Result:
    task = networks.bag_of_ids()
    sparse_loss = functools.partial(torch_networks.bag_of_ids, sparse=True)
    trainers = _trainers(task, "bag_of_ids")
    trainers["torch sparse"] = torch_networks.trainer(task, sparse_loss)
    return compare("jit: embedding step, 1M rows", _started(trainers), 2, tolerance=1e-5)


def _trainers(task: networks.Task, name: str) -> dict[str, Contender]:
    return {
        OURS: task.trainer(),
        "torch": torch_networks.trainer(task, getattr(torch_networks, name)),
        "jax": jax_networks.trainer(task, getattr(jax_networks, name)),
    }


def _started(trainers: dict[str, Contender]) -> dict[str, Contender]:
    for train in trainers.values():
        for _ in range(_FIRST_STEPS):
            train()
    return trainers


def first_calls() -> None:
    """Time the first GPT step in two new processes that share a cache, which starts empty."""
    with tempfile.TemporaryDirectory() as cache:
        for state, limit in (("cold", 30), ("warm", 3)):
            printed = subprocess.check_output(
                [sys.executable, "-c", _FIRST_CALL],
                cwd=Path(__file__).parent,
                env=os.environ | {"NUMBA_CACHE_DIR": cache},
            )
            work, seconds = f"jit: first GPT step, {state} cache", float(printed)
            print(f"{work:42} {seconds:5.2f}s of {limit}s {'met' if seconds < limit else 'MISSED'}")


ROWS: dict[str, Callable[[], Result | None]] = {
    "messages": message_passing,
    "embedding": embedding_step,
    "mlp": functools.partial(training_step, "mlp", "MLP"),
    "cnn": functools.partial(training_step, "cnn", "digits CNN"),
    "gpt": functools.partial(training_step, "gpt", "four-layer GPT"),
    "compile": first_calls,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default, all")
    names = parser.parse_args().rows or ROWS
    if unknown := set(names) - set(ROWS):
        parser.error(f"there is no row called {min(unknown)}")
    for name in names:
        ROWS[name]()


if __name__ == "__main__":
    main()
