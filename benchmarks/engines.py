"""Times our models on PyTorch and JAX, beside the same models written for those libraries."""

import argparse
import os
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax_networks
import networks
import optax
import torch
import torch_networks
import torch_zoo
import zoo_models
from harness import OURS, Contender, compare
from networks import Task
from torch.nn import functional

import shapely_ad as sa
from shapely_ad import nn

NATIVE = "native"
EAGER_TARGET, COMPILED_TARGET = 1 / 1.10, 1 / 1.05
MOST_MICROSECONDS = 5
# A GPU runs ahead of Python, so its steps are timed in runs, as a training loop would make them.
STEPS_IN_A_RUN = {"cpu": 1, "cuda": 5}

resnet = zoo_models.example("resnet")
Weights = dict[str, Any]


def transformer(device: str) -> Task:
    if device == "cpu":
        return networks.gpt(batch=4, length=128, width=256, vocab=4000)
    return networks.gpt(batch=16, length=512, width=512, vocab=8000)


def resnet18(device: str, side: int | None = None) -> Task:
    batch, usual_side = (8, 64) if device == "cpu" else (128, 224)
    side = side or usual_side
    keys = sa.random.split(sa.random.key(0), 4)
    model = resnet.ResNet(resnet.Body(64, keys[0]), 1000, keys[1])
    images = sa.random.uniform(keys[2], (batch, side, side, 3))
    labels = sa.random.randint(keys[3], batch, 0, 1000)
    optimizer = sa.optim.SGD(1e-3, momentum=0.9)
    return Task(model, (images, labels), optimizer, lambda *given: resnet.loss(*given)[0])


def is_resnet(task: Task) -> bool:
    return isinstance(task.model, resnet.ResNet)


def native_weights(task: Task) -> Weights:
    tensors = sa.to_dict(task.model).items()
    return {name.removeprefix("body.").replace("layers.", ""): x for name, x in tensors}


def in_runs(step: Contender, device: str) -> Contender:
    def run() -> float:
        for _ in range(STEPS_IN_A_RUN[device]):
            loss = step()
        return float(loss.item())

    return run


def torch_optimizer(task: Task, parameters: Any) -> Any:
    if is_resnet(task):
        return torch.optim.SGD(parameters, task.optimizer.lr, task.optimizer.momentum)
    return torch.optim.AdamW(parameters, task.optimizer.lr)


def on_torch(task: Task, device: str, transform: Callable[[Any], Any]) -> dict[str, Contender]:
    x, labels = (part.unwrap() for part in sa.place(task.batch, "torch", device))
    module = sa.to_torch(task.model).to(device).train()
    weights = {
        name: torch_networks._parameter(name, weight).detach().to(device)
        for name, weight in native_weights(task).items()
    }
    trained = [w.requires_grad_() for name, w in weights.items() if "running" not in name]
    mean, spread = (torch.tensor(v.tolist(), device=device) for v in (resnet.MEAN, resnet.SPREAD))

    def ours() -> Any:
        return functional.cross_entropy(module(x), labels) if is_resnet(task) else module(x, labels)

    def native() -> Any:
        if not is_resnet(task):
            return torch_networks.gpt(weights, x, labels)
        images = ((x - mean) / spread).permute(0, 3, 1, 2)  # Channels last, its faster format.
        return functional.cross_entropy(torch_zoo._resnet18(weights, images, True), labels)

    pairs = {OURS: (module.parameters(), ours), NATIVE: (trained, native)}
    return {
        name: torch_networks.stepper(torch_optimizer(task, parameters), transform(loss))
        for name, (parameters, loss) in pairs.items()
    }


def jax_resnet(w: Weights, images: Any, labels: Any) -> Any:
    def unit(x: Any, conv: str, norm: str, stride: int) -> Any:
        filters, layouts = w[f"{conv}.weight"], ("NHWC", "OHWI", "NHWC")
        margins = [(filters.shape[1] // 2,) * 2] * 2
        x = jax.lax.conv_general_dilated(x, filters, (stride,) * 2, margins, None, None, layouts)
        return jax_networks._norm(w, norm, x, (0, 1, 2))

    x = jax.nn.relu(unit((images - resnet.MEAN.numpy()) / resnet.SPREAD.numpy(), "conv1", "bn1", 2))
    margins = (0, 0), (1, 1), (1, 1), (0, 0)
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), margins)
    for block in (f"layer{stage}.{number}" for stage in "1234" for number in "01"):
        stride = 2 if f"{block}.downsample.0.weight" in w else 1
        y = jax.nn.relu(unit(x, f"{block}.conv1", f"{block}.bn1", stride))
        x = x if stride == 1 else unit(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = jax.nn.relu(x + unit(y, f"{block}.conv2", f"{block}.bn2", 1))
    return jax_networks._cross_entropy(jax_networks._linear(w, "fc", x.mean((1, 2))), labels)


def with_optax(task: Task, loss_of: Callable[..., Any], model: Any, batch: Any) -> Contender:
    lr = task.optimizer.lr
    optimizer = optax.sgd(lr, 0.9) if is_resnet(task) else optax.adamw(lr, weight_decay=0.01)

    def step(model: Any, state: Any, batch: Any) -> Any:
        loss, grads = jax.value_and_grad(loss_of)(model, *batch)
        updates, state = optimizer.update(grads, state, model)
        return loss, optax.apply_updates(model, updates), state

    jitted, state = jax.jit(step, donate_argnums=(0, 1)), optimizer.init(model)

    def train() -> Any:
        nonlocal model, state
        loss, model, state = jitted(model, state, batch)
        return loss

    return train


def on_jax(task: Task, device: str) -> dict[str, Contender]:
    model, batch = sa.place((task.model, task.batch), "jax", device)
    weights = {k: x.unwrap() for k, x in sa.place(native_weights(task), "jax", device).items()}
    native = jax_resnet if is_resnet(task) else jax_networks.gpt
    return {
        OURS: with_optax(task, lambda *given: task.loss(*given).unwrap(), model, batch),
        NATIVE: with_optax(task, native, weights, [x.unwrap() for x in batch]),
    }


def all_ours(task: Task, engine: str, device: str) -> Contender:
    """With `sa.jit`, `sa.grad` and `sa.optim`."""
    model, batch = sa.place((task.model, task.batch), engine, device)
    return Task(model, batch, task.optimizer, task.loss).trainer()


def training(task: Task, name: str, device: str, is_wanted: Callable[[str], bool]) -> None:
    as_laid_out = partial(torch.compile, options={"layout_optimization": False})
    ways: dict[str, tuple[float, Callable[[], dict[str, Contender]], str | None]] = {
        "PyTorch, eager": (EAGER_TARGET, lambda: on_torch(task, device, lambda f: f), "torch"),
        "torch.compile": (COMPILED_TARGET, lambda: on_torch(task, device, torch.compile), None),
        "layouts kept": (COMPILED_TARGET, lambda: on_torch(task, device, as_laid_out), None),
        "jax.jit": (COMPILED_TARGET, lambda: on_jax(task, device), "jax"),
    }
    torch.compiler.reset()  # Or it takes this model for the last one at new sizes.
    for way, (target, make, engine) in ways.items():
        if not is_wanted(work := f"{name}, {way}") or ("layouts" in way and not is_resnet(task)):
            continue
        contenders = {key: in_runs(step, device) for key, step in make().items()}
        for train in contenders.values():
            train()  # So the losses that are compared test the gradients too.
        others = {"sa.jit": in_runs(all_ours(task, engine, device), device)} if engine else {}
        compare(work, contenders, round(target, 3), unchecked=others, tolerance=5e-3, rounds=9)


def overheads(device: str) -> None:
    """What each call costs beyond PyTorch's own, on tensors too small to take time."""
    x, w, i = torch.rand(4, 4), torch.rand(4), torch.tensor([2, 0])
    arrays = [array.to(device) for array in (x, w, i)]
    tensors = list(map(sa.wrap, arrays))
    same: dict[str, Callable[..., Any]] = {
        "x + x": lambda x, w, i: x + x,
        "x * 2.0": lambda x, w, i: x * 2.0,
        "x < w": lambda x, w, i: x < w,
        "x.tanh()": lambda x, w, i: x.tanh(),
        "x @ x": lambda x, w, i: x @ x,
        "x.sum(0)": lambda x, w, i: x.sum(0),
        "x.reshape(16)": lambda x, w, i: x.reshape(16),
        "x.transpose(0, 1)": lambda x, w, i: x.transpose(0, 1),
        "x[1:]": lambda x, w, i: x[1:],
        "x.softmax(1)": lambda x, w, i: x.softmax(1),
    }
    calls = {name: (f, f) for name, f in same.items()} | {
        "layer_norm": (
            lambda x, w, i: nn.layer_norm(x, w, w),
            lambda x, w, i: functional.layer_norm(x, (4,), w, w),
        ),
        "index_select": (
            lambda x, w, i: x.index_select(i),
            lambda x, w, i: functional.embedding(i, x),
        ),
    }
    for name, (ours, native) in calls.items():
        timers = [timeit.Timer(partial(ours, *tensors)), timeit.Timer(partial(native, *arrays))]
        rounds = [[timer.timeit(200) * 1e6 / 200 for timer in timers] for _ in range(40)]
        whole, base = map(min, zip(*rounds, strict=True))
        verdict = "met" if whole - base < MOST_MICROSECONDS else "MISSED"
        print(f"{name:20} adds {whole - base:5.1f} µs to PyTorch's {base:4.1f}  {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the rows with one of these")
    parser.add_argument("--device", choices=STEPS_IN_A_RUN, default="cpu")
    parser.add_argument("--side", type=int, help="of the ResNet's images, in pixels")
    args = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    if args.device == "cuda":
        if not torch.cuda.is_available():
            parser.exit(message="There is no CUDA device, so nothing is timed.\n")
        print(torch.cuda.get_device_name())
    print(f"PyTorch {torch.__version__}, JAX {jax.__version__}. Ratios are native time over ours.")

    def is_wanted(work: str) -> bool:
        return any(word in work for word in args.words or [""])

    if is_wanted("overheads"):
        overheads(args.device)
    training(transformer(args.device), "Transformer", args.device, is_wanted)
    training(resnet18(args.device, args.side), "ResNet-18", args.device, is_wanted)


if __name__ == "__main__":
    main()
