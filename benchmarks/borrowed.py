"""What the training steps gain from OpenBLAS's threads, and from glibc keeping freed memory.

Neither is a documented interface, so each has to earn its place. Both act on a whole process.
"""

import os
import statistics
import subprocess
import sys

WAYS = {
    "as it is": "",
    "without OpenBLAS's threads": "blas_threads.team = lambda: None",
    "without keeping freed memory": "planning._keep_freed_memory = lambda: None",
}
STEP = """
from shapely_ad._engines.cpu.fusion import blas_threads, planning
{change}
import harness, networks
train = networks.{task}().trainer()
train()
print(harness.interleave(dict(step=train))["step"])
"""


def seconds(task: str, change: str) -> float:
    command = [sys.executable, "-c", STEP.format(task=task, change=change)]
    return float(subprocess.check_output(command, cwd=os.path.dirname(os.path.abspath(__file__))))


if __name__ == "__main__":
    for task in ("mlp", "cnn", "gpt"):
        rounds = [[seconds(task, change) for change in WAYS.values()] for _ in range(5)]
        for way, times in zip(WAYS, zip(*rounds, strict=True), strict=True):
            print(f"{task} step, {way:30} {statistics.median(times) * 1e3:7.2f} ms", flush=True)
