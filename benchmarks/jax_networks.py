"""The models of `networks.py` under `jax.jit`, starting from the same weights."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from networks import HEADS, Task

import shapely_ad as sa

Weights = dict[str, Any]


def trainer(task: Task, loss_of: Callable[..., Any]) -> Callable[[], Any]:
    weights = {name: jnp.array(x.numpy()) for name, x in sa.to_dict(task.model).items()}
    batch = [jnp.array(x.numpy()) for x in task.batch]
    is_adam = isinstance(task.optimizer, sa.optim.AdamW)
    update = functools.partial(_adamw if is_adam else _sgd, task.optimizer)
    state = {
        name: (x, jnp.zeros_like(x), jnp.zeros_like(x)) if is_adam else (x,)
        for name, x in weights.items()
    }
    count = jnp.zeros(())

    def step(state: Any, count: Any, *batch: Any) -> Any:
        weights = {name: parts[0] for name, parts in state.items()}
        loss, grads = jax.value_and_grad(loss_of)(weights, *batch)
        state = {name: update(count + 1, grads[name], *state[name]) for name in state}
        return loss, state, count + 1

    jitted = jax.jit(step, donate_argnums=0)

    def train() -> Any:
        nonlocal state, count
        loss, state, count = jax.block_until_ready(jitted(state, count, *batch))
        return loss

    return train


def _sgd(settings: Any, count: Any, gradient: Any, x: Any) -> Any:
    return (x - settings.lr * gradient,)


def _adamw(settings: Any, count: Any, gradient: Any, x: Any, mean: Any, square: Any) -> Any:
    first, second = settings.betas
    mean = first * mean + (1 - first) * gradient
    square = second * square + (1 - second) * gradient * gradient
    direction = mean / (1 - first**count) / (jnp.sqrt(square / (1 - second**count)) + settings.eps)
    return x - settings.lr * (direction + settings.weight_decay * x), mean, square


def _linear(weights: Weights, name: str, x: Any) -> Any:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def _norm(weights: Weights, name: str, x: Any, axes: tuple[int, ...] = (-1,)) -> Any:
    standard = (x - x.mean(axes, keepdims=True)) * jax.lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)
    return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def _cross_entropy(logits: Any, labels: Any) -> Any:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def mlp(weights: Weights, x: Any, labels: Any) -> Any:
    last = len(weights) // 2 - 1
    for n in range(last):
        x = jax.nn.relu(_linear(weights, f"layers.{n}", x))
    return _cross_entropy(_linear(weights, f"layers.{last}", x), labels)


def cnn(weights: Weights, x: Any, labels: Any) -> Any:
    layouts, window = ("NHWC", "OHWI", "NHWC"), (1, 2, 2, 1)
    for n in range(2):
        filters, bias = weights[f"convs.{n}.weight"], weights[f"convs.{n}.bias"]
        x = jax.lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=layouts)
        x = jax.nn.relu(_norm(weights, f"norms.{n}", x + bias, (0, 1, 2)))
        x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, window, "VALID")
    return _cross_entropy(_linear(weights, "output", x.reshape(len(x), -1)), labels)


def gpt(weights: Weights, ids: Any, labels: Any) -> Any:
    x = weights["tokens.weight"][ids] + weights["positions"]
    for block in (f"blocks.{n}" for n in range(4)):
        h = _norm(weights, f"{block}.norm1", x)
        parts = (_linear(weights, f"{block}.attention.{p}", h) for p in ("query", "key", "value"))
        by_head = (part.reshape(*ids.shape, HEADS, -1) for part in parts)
        mixed = jax.nn.dot_product_attention(*by_head, is_causal=True)
        x = x + _linear(weights, f"{block}.attention.output", mixed.reshape(x.shape))
        h = _linear(weights, f"{block}.up", _norm(weights, f"{block}.norm2", x))
        x = x + _linear(weights, f"{block}.down", jax.nn.gelu(h, approximate=False))
    return _cross_entropy(_linear(weights, "output", _norm(weights, "norm", x)), labels)


def bag_of_ids(weights: Weights, ids: Any, labels: Any) -> Any:
    mean = weights["table.weight"][ids].mean(1)
    return _cross_entropy(_linear(weights, "output", mean), labels)
