"""Show that memory stays flat over a long training run, eager and jitted.

    python benchmarks/memory.py

Each run has a process of its own, with the cycle collector off, so that memory which is freed late
counts as a leak. A run that keeps every loss shows that the measure can see a small one.
"""

import gc
import multiprocessing
import resource
import sys
from typing import Literal, NamedTuple

import shapely_ad as sa
from shapely_ad import F32, Index, Tensor, nn

Size = Literal[32]
Tokens = Tensor[Index[Size], Size]
WARMUP, STEPS = 200, 10_000
# Allowed growth. Interpreters fill caches of their own for a while, but not by an object a step.
MAX_MIB, MAX_BLOCKS_PER_STEP = 2.0, 0.25


class Model(nn.Module):
    def __init__(self, key: sa.random.Key) -> None:
        first, second = sa.random.split(key)
        self.embedding = nn.Embedding(32, 16, key=first)
        self.norm = nn.LayerNorm(16)
        self.head = nn.Linear(16, 32, key=second)

    def loss(self, tokens: Tokens) -> Tensor[F32]:
        return nn.cross_entropy(self.head(self.norm(self.embedding(tokens)).tanh()), tokens)


State = sa.optim.State[Model]


class Usage(NamedTuple):
    peak_mib: float
    blocks: int  # Python's small allocations, roughly one for each live object.


def usage() -> Usage:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Usage(peak / (2**20 if sys.platform == "darwin" else 2**10), sys.getallocatedblocks())


def train(mode: str) -> tuple[Usage, Usage]:
    """The memory in use after the warm-up, and after `STEPS` more steps."""
    optimizer = sa.optim.AdamW(sa.optim.cosine_decay(0.01, WARMUP + STEPS))

    def step(model: Model, state: State, key: sa.random.Key) -> tuple[Tensor[F32], Model, State]:
        tokens = sa.indices(sa.random.randint(key, (32,), 0, 32), into=32)
        loss, grads = sa.value_and_grad(Model.loss)(model, tokens)
        model, state = optimizer.step(model, sa.optim.clip_by_global_norm(grads, 1.0), state)
        return loss, model, state

    run = step if mode == "eager" else sa.jit(step)
    model = Model(sa.random.key(0))
    state, kept, readings = optimizer.init(model), [], []
    gc.disable()
    for number in range(1, WARMUP + STEPS + 1):
        loss, model, state = run(model, state, sa.random.key(number))
        if mode == "leaking":
            kept.append(loss)
        if number in (WARMUP, WARMUP + STEPS):
            readings.append(usage())
    return readings[0], readings[1]


def main() -> int:
    print(f"{'':8} {'peak MiB before':>16} {'after':>8} {'new blocks':>11}  over {STEPS:,} steps")
    is_flat = {}
    for mode in ("eager", "jit", "leaking"):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            before, after = pool.apply(train, (mode,))
        grown, blocks = after.peak_mib - before.peak_mib, after.blocks - before.blocks
        is_flat[mode] = grown <= MAX_MIB and blocks <= MAX_BLOCKS_PER_STEP * STEPS
        verdict = "flat" if is_flat[mode] else "grows"
        print(f"{mode:8} {before.peak_mib:16.1f} {after.peak_mib:8.1f} {blocks:11,}  {verdict}")
    return 0 if is_flat == {"eager": True, "jit": True, "leaking": False} else 1


if __name__ == "__main__":
    sys.exit(main())
