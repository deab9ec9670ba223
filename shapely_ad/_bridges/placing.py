"""`wrap` and `place`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from shapely_ad._bridges.loading import ENGINES, load
from shapely_ad._interpreters.abstract import Abstract
from shapely_ad._interrupts import imported
from shapely_ad._ir.errors import TracerError
from shapely_ad._ir.placement import Placed
from shapely_ad._ir.tracers import Tracer, concrete
from shapely_ad._ir.values import Value
from shapely_ad._shapes.arguments import within_rank_limit
from shapely_ad._shapes.habits import type_name
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import Tensor, named
from shapely_ad._transforms.module import Module
from shapely_ad._transforms.trees import builder, stored_leaves, warn_of_hidden
from shapely_ad._transforms.trees.hidden import arrays_in
from shapely_ad._warnings import warn

_Tree = TypeVar("_Tree")


def wrap(array: object) -> AnyTensor:
    """A tensor over a `torch.Tensor` or a `jax.Array`, with no copy. `realize` claims its type.

    It stays on its device, and inside that library's autograd or trace. `unwrap` undoes this.
    """
    if (torch := sys.modules.get("torch")) and torch.compiler.is_dynamo_compiling():
        unread: Callable[[object], AnyTensor] = torch.compiler.disable(_wrap_in_compiled_code)
        return unread(array)
    for name, cls in (("torch", "Tensor"), ("jax", "Array")):
        if isinstance(array, getattr(sys.modules.get(name), cls, ())):
            data = load(name).wrapped(array)
            return named(data, within_rank_limit(data.shape))
    advice = "It is one already" if isinstance(array, Tensor) else "To copy data, use sa.tensor"
    raise TypeError(
        f"wrap makes a tensor of a torch.Tensor or a jax.Array, not {type_name(array)}. {advice}"
    )


def _wrap_in_compiled_code(array: object) -> AnyTensor:
    imported("shapely_ad._bridges.dynamo")  # From here on, Dynamo leaves our ops alone.
    return wrap(array)


def place(tree: _Tree, engine: str, device: Any = None) -> _Tree:
    """`tree` with its tensors on an engine, `"numpy"`, `"torch"` or `"jax"`, and a device.

    `device` is a name such as `"cuda"`, that library's own object, or a JAX sharding. Without one,
    tensors that are on the engine stay where they are, and the others go to its default device.
    """
    move = _mover(engine, device)
    warn_of_hidden("place", tree, "is left where it is")
    tensors = stored_leaves(tree)
    if paths := arrays_in(tree):
        problem = f"place: what is at {paths} is an array and not a tensor"
        if not tensors:
            raise TypeError(f"{problem}. Make one with sa.tensor or sa.wrap")
        warn(f"{problem}, so it is left where it is")

    def moved(x: AnyTensor) -> Value:
        data = x._data
        if not isinstance(data, Tracer) or type(data) is Placed:
            return move(data)
        data.owner.check_running()
        if type(data) is Abstract or (x.engine == engine and device in (None, x.device)):
            return data
        raise TracerError(
            f"place cannot move a tensor that {data.owner.transform} is tracing. Place it before "
            "the call. A tensor on the default engine needs no moving, as it follows the others"
        )

    placed: _Tree = builder(tree)(map(moved, tensors))
    return placed


def _mover(engine: object, device: object) -> Callable[[Value], Value]:
    if isinstance(engine, str) and engine in ENGINES:
        move: Callable[[Value], Value] = load(engine).mover(device)
        return move
    if engine != "numpy":
        raise ValueError(
            f'place: the engine is "numpy", "torch" or "jax", not {engine!r}. '
            'A device comes after it: place(tree, "torch", "cuda")'
        )
    if device not in (None, "cpu"):
        raise ValueError(f'place: the numpy engine has only the device "cpu", not {device!r}')
    # A copy, since PyTorch may go on to write into its own.
    return lambda x: np.array(concrete(x, "place"), order="C") if type(x) is Placed else x


def to_torch(model: Module | Callable[..., Any]) -> Any:
    """A `torch.nn.Module` that calls `model`, and takes and gives PyTorch's tensors.

    Its parameters are copies of the model's, with their dotted paths as names. Frozen tensors and
    those that are no floats are its buffers. It starts in `eval` mode, where it gives what the
    model gives. After `train()`, each `RunningBatchNorm` uses the batch and updates its buffers.
    Arguments take the axis names that the model's annotations declare.
    """
    load("torch")
    from shapely_ad._bridges.torch_module import TorchModule

    return TorchModule(model)
