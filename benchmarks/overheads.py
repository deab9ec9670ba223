"""What is paid before any arithmetic, against eager PyTorch: for each op, and at start-up."""

import argparse
import os
import subprocess
import sys
from functools import partial
from typing import Any

import numpy as np
import torch
from harness import OURS, Contender, compare

import shapely_ad as sa

CHAIN_LENGTH = 200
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
    start_up()
