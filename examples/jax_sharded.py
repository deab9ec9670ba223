"""Train under `jax.jit` with Optax, each batch split over devices. Run it again, and it resumes."""

import argparse
from pathlib import Path

import jax
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from small_vit import BATCH, digits, fresh_model, loss
from vit import Classes, Side, ViT

import shapely_ad as sa
from shapely_ad import F32, Index, Tensor

OPTIMIZER = optax.sgd(optax.linear_schedule(0.05, 0.01, 100), momentum=0.9)


def step(
    model: ViT,
    state: optax.OptState,
    images: Tensor[F32, 64, Side, Side, 3],
    labels: Tensor[Index[Classes], 64],
) -> tuple[ViT, optax.OptState, jax.Array]:
    value, grads = jax.value_and_grad(lambda model: loss(model, images, labels).unwrap())(model)
    updates, state = OPTIMIZER.update(grads, state, model)
    return optax.apply_updates(model, updates), state, value


def train(path: Path, steps: int, devices: int) -> None:
    mesh = Mesh(jax.devices()[:devices], "batch")
    everywhere, split = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), ["batch"]))
    model = sa.place(fresh_model(), "jax", everywhere)
    # Optax keeps bare arrays among our tensors, so its state is saved as a flat list.
    arrays, structure = jax.tree.flatten(jax.device_put(OPTIMIZER.init(model), everywhere))
    stored, done = [sa.wrap(x) for x in arrays], sa.tensor(0)
    if path.exists():
        model, stored, done = sa.load(path, like=(model, stored, done))
    state, jitted = jax.tree.unflatten(structure, [x.unwrap() for x in stored]), jax.jit(step)

    for number in range(done.item(), steps):
        model, state, value = jitted(model, state, *sa.place(digits(number), "jax", split))

    if steps > done.item():
        sa.save(path, (model, [sa.wrap(x) for x in jax.tree.leaves(state)], sa.tensor(steps)))
        print(f"trained steps {done.item()} to {steps}, with a last loss of {value:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, default="vit-jax.safetensors", metavar="FILE")
    parser.add_argument("--steps", type=int, default=100, help="in all, with those already done")
    parser.add_argument("--devices", type=int, default=2, help="a CPU is split into this many")
    args = parser.parse_args()
    if args.devices < 1 or BATCH % args.devices:
        parser.error(f"{args.devices} devices cannot share a batch of {BATCH} evenly")
    jax.config.update("jax_num_cpu_devices", args.devices)
    if jax.device_count() < args.devices:
        parser.error(f"JAX has only these devices: {jax.devices()}. Lower --devices")
    train(args.checkpoint, args.steps, args.devices)


if __name__ == "__main__":
    main()
