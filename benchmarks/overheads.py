"""What is paid before any arithmetic, against eager PyTorch: for each op, and at start-up."""

import argparse
import os
import subprocess
import sys
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from harness import OURS, Contender, compare, interleave

import shapely_ad as sa
from shapely_ad import F32, Tensor

N = TypeVar("N", bound=int)
M = TypeVar("M", bound=int)
CHAIN_LENGTH = 200
CHECKED_CALLS = 1000
CHECKED_TARGET = 5.0  # In microseconds.
FIRST_GRADIENT = {
    OURS: """
import shapely_ad as sa
x, index = sa.tensor([5.0, 6.0, 7.0]), sa.tensor([2, 0, 2])
print(*sa.grad(lambda x: x.gather(index).sum())(x).tolist())
""",
    "torch": """
import torch
x, index = torch.tensor([5.0, 6.0, 7.0], requires_grad=True), torch.tensor([2, 0, 2])
print(*torch.autograd.grad(x.gather(0, index).sum(), x)[0].tolist())
""",
}


def chain(x: Any, weight: Any) -> Any:
    for _ in range(CHAIN_LENGTH // 4):
        x = ((x * weight).sin() + x) * 0.5
    return x.sum()


def tiny_ops() -> None:
    x, weight = np.random.default_rng(0).uniform(0.9, 1.1, (2, 8)).astype(np.float32)
    leaf, torch_weight = torch.tensor(x, requires_grad=True), torch.tensor(weight)
    contenders: dict[str, Contender] = {
        OURS: partial(sa.grad(chain), sa.tensor(x), sa.tensor(weight)),
        "torch": lambda: torch.autograd.grad(chain(leaf, torch_weight), leaf)[0],
    }
    compare(f"Eager gradient of {CHAIN_LENGTH} tiny ops", contenders, 1)


class Batch(sa.Axis): ...


class Width(sa.Axis): ...


def first(x: Tensor[F32, N, M], w: Tensor[F32, M, M], b: Tensor[F32, M]) -> Tensor[F32, N, M]:
    return x


def call_often(f: Any, *tensors: Any) -> None:
    for _ in range(CHECKED_CALLS):
        f(*tensors)


def checked_calls() -> None:
    for axes, n, m in (("plain", 8, 4), ("named", Batch(8), Width(4))):
        tensors = sa.zeros((n, m)), sa.zeros((m, m)), sa.zeros((m,))
        functions = {"bare": first, "checked": sa.checked(first)}
        seconds = interleave({k: partial(call_often, f, *tensors) for k, f in functions.items()})
        added = 1e6 * (seconds["checked"] - seconds["bare"]) / CHECKED_CALLS
        verdict = "met" if added < CHECKED_TARGET else "MISSED"
        work = f"sa.checked, three tensors with {axes} axes"
        print(f"{work:42} {added:5.2f} µs more, of {CHECKED_TARGET:g} {verdict}", flush=True)


def in_new_process(program: str) -> Any:
    # An installed package has its bytecode cached, so a checkout may cache its own.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
    return np.array(printed.split(), float)


def start_up() -> None:
    contenders = {name: partial(in_new_process, code) for name, code in FIRST_GRADIENT.items()}
    compare("Process start to a first gradient", contenders, 1.5, rounds=5)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    tiny_ops()
    checked_calls()
    start_up()
