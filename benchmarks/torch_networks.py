"""The models of `networks.py` in eager PyTorch, starting from the same weights."""

from collections.abc import Callable
from typing import Any

import torch
from networks import HEADS, Task
from torch.nn import functional

import shapely_ad as sa

Weights = dict[str, Any]


def trainer(task: Task, loss_of: Callable[..., Any]) -> Callable[[], Any]:
    weights = {name: _parameter(name, x) for name, x in sa.to_dict(task.model).items()}
    batch = [torch.tensor(x.numpy()) for x in task.batch]
    kind = getattr(torch.optim, type(task.optimizer).__name__)
    return stepper(kind(weights.values(), lr=task.optimizer.lr), lambda: loss_of(weights, *batch))


def stepper(optimizer: Any, loss_of: Callable[[], Any]) -> Callable[[], Any]:
    def train() -> Any:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        return loss

    return train


def _parameter(name: str, weight: Any) -> Any:
    """In the layout that PyTorch's own layers use."""
    x = torch.tensor(weight.numpy())
    if x.ndim == 4:
        x = x.permute(0, 3, 1, 2)
    elif x.ndim == 2 and not name.startswith(("tokens", "positions", "table")):
        x = x.T.contiguous()
    return x.requires_grad_()


def _layer(weights: Weights, name: str) -> tuple[Any, Any]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def _linear(weights: Weights, name: str, x: Any) -> Any:
    return functional.linear(x, *_layer(weights, name))


def _norm(weights: Weights, name: str, x: Any) -> Any:
    return functional.layer_norm(x, x.shape[-1:], *_layer(weights, name))


def mlp(weights: Weights, x: Any, labels: Any) -> Any:
    last = len(weights) // 2 - 1
    for n in range(last):
        x = _linear(weights, f"layers.{n}", x).relu()
    return functional.cross_entropy(_linear(weights, f"layers.{last}", x), labels)


def cnn(weights: Weights, x: Any, labels: Any) -> Any:
    x = x.permute(0, 3, 1, 2)
    for n in range(2):
        x = functional.conv2d(x, *_layer(weights, f"convs.{n}"), padding=1)
        x = functional.batch_norm(x, None, None, *_layer(weights, f"norms.{n}"), training=True)
        x = functional.max_pool2d(x.relu(), 2)
    features = x.permute(0, 2, 3, 1).flatten(1)
    return functional.cross_entropy(_linear(weights, "output", features), labels)


def gpt(weights: Weights, ids: Any, labels: Any) -> Any:
    x = functional.embedding(ids, weights["tokens.weight"]) + weights["positions"]
    for block in (f"blocks.{n}" for n in range(4)):
        h = _norm(weights, f"{block}.norm1", x)
        parts = (_linear(weights, f"{block}.attention.{p}", h) for p in ("query", "key", "value"))
        q, k, v = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + _linear(weights, f"{block}.attention.output", mixed.transpose(1, 2).flatten(2))
        h = _linear(weights, f"{block}.up", _norm(weights, f"{block}.norm2", x))
        x = x + _linear(weights, f"{block}.down", functional.gelu(h))
    logits = _linear(weights, "output", _norm(weights, "norm", x))
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def bag_of_ids(weights: Weights, ids: Any, labels: Any, sparse: bool = False) -> Any:
    mean = functional.embedding(ids, weights["table.weight"], sparse=sparse).mean(1)
    return functional.cross_entropy(_linear(weights, "output", mean), labels)
