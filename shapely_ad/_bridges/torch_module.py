"""A model as a `torch.nn.Module`."""

from __future__ import annotations

from types import FunctionType
from typing import Any

import torch

from shapely_ad._bridges import dynamo
from shapely_ad._bridges.blueprint import Blueprint
from shapely_ad._bridges.placing import place
from shapely_ad._checkpoints import to_dict
from shapely_ad._shapes.habits import type_name
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._transforms.module import Module
from shapely_ad._transforms.trees import is_parameter, leaves


class TorchModule(torch.nn.Module):  # type: ignore[misc]
    """What `sa.to_torch` gives."""

    def __new__(cls, *_: object) -> Any:
        """Each gets a `forward` of its own, as PyTorch compiles one function only a few times."""
        if cls is TorchModule:
            forward = FunctionType(cls.forward.__code__.replace(), globals())
            cls = type(cls.__name__, (cls,), {"forward": forward})
        return super().__new__(cls)

    def __init__(self, model: object) -> None:
        super().__init__()
        is_ours = callable(model) or isinstance(model, Module)
        if not is_ours or isinstance(model, torch.nn.Module | type):
            raise TypeError(f"to_torch takes a model or a function, not {type_name(model)}")
        self._blueprint = Blueprint(model)
        tensors = to_dict(place(model, "torch"))
        for path, original in zip(self._blueprint.paths, leaves(model), strict=True):
            array = tensors[path].unwrap().detach()
            self._add(path, array.clone() if original.engine == "torch" else array, original)
        self._steps = [path.split(".") for path in self._blueprint.paths]
        self.eval()

    def __reduce__(self) -> tuple[object, ...]:
        return _blank, (), self.__getstate__()

    def extra_repr(self) -> str:
        return self._blueprint.title

    def _add(self, path: str, array: Any, original: AnyTensor) -> None:
        *parents, last = path.split(".")
        holder = self
        try:
            for name in parents:
                if name not in dict(holder.named_children()):
                    holder.add_module(name, torch.nn.Module())
                holder = holder.get_submodule(name)
            if is_parameter(original):
                holder.register_parameter(last, torch.nn.Parameter(array))
            else:
                holder.register_buffer(last, array)
        except KeyError as error:
            raise ValueError(
                f"to_torch: a torch.nn.Module cannot have the path {path} ({error.args[0]}). "
                "Rename that field"
            ) from None

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        arrays = []
        for steps in self._steps:  # Looked up each time, since PyTorch's tools replace them.
            found = self
            for name in steps:
                found = getattr(found, name)
            arrays.append(found)
        return dynamo.call(self._blueprint, arrays, self.training, args, kwargs)


def _blank() -> Any:
    return TorchModule.__new__(TorchModule)
