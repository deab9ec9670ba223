"""Train on several processes with `DistributedDataParallel`. Run it again, and it resumes.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/torch_distributed.py
"""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from small_vit import BATCH, digits, fresh_model
from torch import distributed
from vit import ViT

import shapely_ad as sa
from shapely_ad import I64, Tensor


@dataclass(frozen=True)
class Checkpoint:
    model: ViT
    velocity: ViT
    steps: Tensor[I64]


def train(path: Path, steps: int, rank: int, processes: int) -> None:
    model = fresh_model()
    start = Checkpoint(model, sa.tree_map(sa.zeros_like, model), sa.tensor(0))
    if path.exists():
        start = sa.load(path, like=start)
    module = sa.to_torch(start.model).train()
    parameters, optimizer = (
        dict(module.named_parameters()),
        torch.optim.SGD(module.parameters(), 0.05, 0.9),
    )
    for name, x in sa.to_dict(sa.place(start.velocity, "torch")).items():
        optimizer.state[parameters[name]]["momentum_buffer"] = x.unwrap()
    forward = torch.nn.parallel.DistributedDataParallel(module) if processes > 1 else module

    for step in range(start.steps.item(), steps):
        images, labels = (x.unwrap()[rank::processes] for x in sa.place(digits(step), "torch"))
        value = torch.nn.functional.cross_entropy(forward(images), labels)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()

    if rank == 0 and steps > start.steps.item():
        weights = {name: sa.wrap(x) for name, x in parameters.items()}
        speeds = {k: sa.wrap(optimizer.state[x]["momentum_buffer"]) for k, x in parameters.items()}
        trees = sa.from_dict(weights, like=model), sa.from_dict(speeds, like=model)
        sa.save(path, Checkpoint(*trees, sa.tensor(steps)))
        print(f"trained steps {start.steps.item()} to {steps}, with a last loss of {value:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, default="vit.safetensors", metavar="FILE")
    parser.add_argument("--steps", type=int, default=100, help="in all, with those already done")
    args = parser.parse_args()
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if BATCH % processes:
        parser.error(f"{processes} processes cannot share a batch of {BATCH} evenly")
    if processes > 1:
        distributed.init_process_group("gloo")
    train(args.checkpoint, args.steps, rank, processes)
    if processes > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
