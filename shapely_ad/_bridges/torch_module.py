"""A model as a `torch.nn.Module`."""

# mypy: allow-untyped-decorators

from __future__ import annotations

import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from shapely_ad._bridges.placing import place, wrap
from shapely_ad._checkpoints import to_dict
from shapely_ad._engines.torch.engine import wrapped
from shapely_ad._ir.dtypes import DTYPES, NUMPY_DTYPES
from shapely_ad._ir.placement import Placed
from shapely_ad._ir.values import Slot
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.dtypes import Element
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.habits import type_name
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.storage import AnyTensor, sizes
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.trees import dotted, is_parameter, leaves, walk, with_leaves
from shapely_ad._transforms.trees.editing import with_nodes
from shapely_ad._transforms.trees.statics import places
from shapely_ad._transforms.trees.walking import outline
from shapely_ad.nn import RunningBatchNorm, with_batch_statistics

# A compiled graph can hold a string, but no object of ours.
_BLUEPRINTS: weakref.WeakValueDictionary[str, _Blueprint] = weakref.WeakValueDictionary()


class _Blueprint:
    """All of a model but its values."""

    def __init__(self, model: Any) -> None:
        self._outline, self._specs = outline(model), [x._spec for x in leaves(model)]
        self.paths = [dotted(path) for path, _ in walk(model)]
        self._has_statistics = any(isinstance(x, RunningBatchNorm) for _, x, _ in places(model))
        self.latest_plan: Any = None
        self.name = uuid.uuid4().hex
        _BLUEPRINTS[self.name] = self

    def __reduce__(self) -> tuple[object, ...]:
        """A copy takes a name of its own. A tensor without values cannot be pickled."""
        stubs = (_Stub(type(spec), spec.dtype, spec.shape) for spec in self._specs)
        return _restored, (with_leaves(self._outline, stubs),)

    def _tensors(self, arrays: Sequence[Any]) -> list[AnyTensor]:
        tensors = []
        for path, spec, data in zip(self.paths, self._specs, map(wrapped, arrays), strict=True):
            if data.shape != spec.shape:
                raise ShapeError(f"to_torch: {path} was {spec.shape}, but is now {data.shape}")
            dtype = DTYPES[data.dtype]  # The module's `to` may have changed it.
            tensors.append(
                Tensor._of(data, spec if dtype is spec.dtype else type(spec)(dtype, spec.shape))
            )
        return tensors

    def call(self, arrays: Sequence[Any], training: bool, args: Any, kwargs: Any) -> Any:
        tensors = self._tensors(arrays)
        model = with_leaves(self._outline, tensors)
        args, kwargs = with_nodes((args, kwargs), torch.Tensor, wrap)
        if not (training and self._has_statistics):
            return _unwrapped(model(*args, **kwargs), tensors)
        out, model = with_batch_statistics(model, lambda model: model(*args, **kwargs))
        with torch.no_grad():
            for array, old, new in zip(arrays, tensors, leaves(model), strict=True):
                if new is not old:
                    array.copy_(new.unwrap())
        return _unwrapped(out, tensors)


class _Stub(NamedTuple):
    kind: type[Spec]
    dtype: Element
    shape: Shape

    def tensor(self) -> AnyTensor:
        spec = self.kind(self.dtype, self.shape)
        return Tensor._of(Slot(sizes(spec), NUMPY_DTYPES[self.dtype]), spec)


def _restored(stubs: object) -> _Blueprint:
    return _Blueprint(with_nodes(stubs, _Stub, _Stub.tensor))


def _unwrapped(tree: object, near: Sequence[AnyTensor]) -> Any:
    """What the model has made on the host alone goes to the device of its other tensors."""
    tensors = leaves(tree)
    device = next((x.device for x in (*tensors, *near) if type(x._data) is Placed), None)
    moved = (x if x.engine == "torch" else place(x, "torch", device) for x in tensors)
    return with_leaves(tree, (x.unwrap() for x in moved))


def _without_dicts(tree: Any) -> tuple[Any, Any]:
    """A step of a compiled graph gives only sequences. Also gives what `_with_dicts` needs."""
    if type(tree) not in (dict, list, tuple):
        return tree, None
    keys = tuple(tree) if type(tree) is dict else None
    pairs = list(map(_without_dicts, tree if keys is None else tree.values()))
    items, plans = [item for item, _ in pairs], tuple(plan for _, plan in pairs)
    return (items if type(tree) is list else tuple(items)), (keys, plans)


def _with_dicts(tree: Any, plan: Any) -> Any:
    if plan is None:
        return tree
    keys, plans = plan
    items = [_with_dicts(tree[at], plans[at]) for at in range(len(plans))]
    return type(tree)(items) if keys is None else {key: items[at] for at, key in enumerate(keys)}


@torch.compiler.allow_in_graph
def _call_whole(name: str, arrays: Sequence[Any], training: bool, args: Any, kwargs: Any) -> Any:
    """Dynamo runs this for its shapes and does not read it. The next stage records its ops."""
    blueprint = _BLUEPRINTS[name]
    out, blueprint.latest_plan = _without_dicts(blueprint.call(arrays, training, args, kwargs))
    return out


@torch.compiler.assume_constant_result
def _latest_plan(name: str) -> Any:
    return (_BLUEPRINTS[name].latest_plan,)


class TorchModule(torch.nn.Module):  # type: ignore[misc]
    """What `sa.to_torch` gives."""

    def __init__(self, model: Callable[..., Any]) -> None:
        super().__init__()
        if not callable(model) or isinstance(model, torch.nn.Module | type):
            raise TypeError(f"to_torch takes a model or a function, not {type_name(model)}")
        self._blueprint = _Blueprint(model)
        tensors = to_dict(place(model, "torch"))
        for path, original in zip(self._blueprint.paths, leaves(model), strict=True):
            array = tensors[path].unwrap().detach()
            self._add(path, array.clone() if original.engine == "torch" else array, original)
        self._steps = [path.split(".") for path in self._blueprint.paths]
        self.eval()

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
        if not torch.compiler.is_dynamo_compiling():
            return self._blueprint.call(arrays, self.training, args, kwargs)
        out = _call_whole(self._blueprint.name, arrays, self.training, args, kwargs)
        return _with_dicts(out, _latest_plan(self._blueprint.name)[0])
