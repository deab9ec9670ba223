"""The most arithmetic and memory traffic that this machine gives all of our threads."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from harness import interleave

import shapely_ad as sa
from shapely_ad._engines.cpu.dense.tiles import tile
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import Pointer, task_arguments
from shapely_ad._engines.cpu.native.terms import LANES, Variable, counting

_ROUNDS, _STEPS = 1 << 15, 256


class Peaks(NamedTuple):
    multiplications_per_second: float
    bytes_per_second: float

    def least_seconds(self, multiplications: float, traffic: float) -> float:
        """Work whose arrays stay in the cache can beat this."""
        arithmetic = multiplications / self.multiplications_per_second
        return max(arithmetic, traffic / self.bytes_per_second)

    def __str__(self) -> str:
        flops, traffic = 2e-9 * self.multiplications_per_second, 1e-9 * self.bytes_per_second
        return f"Peaks: {flops:.0f} GFLOP/s in float32, and {traffic:.0f} GB/s"


@dataclass(frozen=True)
class _Arithmetic:
    """Fused multiplications and additions, on registers alone."""

    vectors: int

    def emit(self, frame: Pointer) -> None:
        start, stop, _, (data,) = task_arguments(frame, np.dtype(np.float32))
        factor, lines = data.vector(None), [data.at(n * LANES) for n in range(self.vectors)]
        sums = [Variable(line.vector(None)) for line in lines]
        with counting(start * _ROUNDS, stop * _ROUNDS):
            for total in sums:
                total.set(factor.intrinsic("fmuladd", factor, total.get()))
        for line, total in zip(lines, sums, strict=True):
            line.set_vector(total.get(), None)


@functools.cache
def peaks() -> Peaks:
    vectors, large = tile().rows * tile().vectors, sa.ones((1 << 25,)) + 1
    launch = Launch(_Arithmetic(vectors), [], _STEPS, work=1 << 30)
    zeros = np.zeros(vectors * LANES, np.float32)
    seconds = interleave({"arithmetic": lambda: launch.run([zeros]), "memory": lambda: -large})
    arithmetic = zeros.size * _ROUNDS * _STEPS / seconds["arithmetic"]
    return Peaks(arithmetic, 2 * large.numpy().nbytes / seconds["memory"])
