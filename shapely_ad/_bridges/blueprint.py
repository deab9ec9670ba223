"""A model without its values, which is called on PyTorch's tensors."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from shapely_ad._annotations.naming import Namer
from shapely_ad._bridges.placing import place, wrap
from shapely_ad._engines.torch.engine import wrapped
from shapely_ad._ir.dtypes import DTYPES, NUMPY_DTYPES
from shapely_ad._ir.placement import Placed
from shapely_ad._ir.values import Slot
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.dtypes import Element
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.storage import AnyTensor, sizes
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.trees import dotted, leaves, walk, with_leaves
from shapely_ad._transforms.trees.editing import with_nodes
from shapely_ad._transforms.trees.statics import places
from shapely_ad._transforms.trees.walking import outline
from shapely_ad.nn import RunningBatchNorm, with_batch_statistics

# A compiled graph can hold a name, but no object of ours.
BLUEPRINTS: weakref.WeakValueDictionary[str, Blueprint] = weakref.WeakValueDictionary()


class Blueprint:
    def __init__(self, model: Any) -> None:
        self._outline, self._specs = outline(model), [x._spec for x in leaves(model)]
        self.paths = [dotted(path) for path, _ in walk(model)]
        self._has_statistics = any(isinstance(x, RunningBatchNorm) for _, x, _ in places(model))
        self._named = Namer(self._outline)
        self.title: str = getattr(model, "__name__", type(model).__name__)
        self.name = uuid.uuid4().hex
        BLUEPRINTS[self.name] = self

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
        given = with_nodes(
            (args, kwargs), torch.Tensor, lambda x: wrap(_before_autocast(x, arrays))
        )
        args, kwargs = self._named(*given)
        if not (training and self._has_statistics):
            return _unwrapped(model(*args, **kwargs), tensors)
        out, model = with_batch_statistics(model, lambda model: model(*args, **kwargs))
        with torch.no_grad():
            for array, old, new in zip(arrays, tensors, leaves(model), strict=True):
                if new is not old:
                    array.copy_(new.unwrap())
        return _unwrapped(out, tensors)


def _before_autocast(x: Any, weights: Sequence[Any]) -> Any:
    """Autocast narrows what PyTorch's layers give, but our tensors never promote."""
    if x.dtype not in (torch.float16, torch.bfloat16):
        return x
    kind = x.device.type
    is_cast = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return x.float() if is_cast and all(w.dtype is not x.dtype for w in weights) else x


class _Stub(NamedTuple):
    kind: type[Spec]
    dtype: Element
    shape: Shape

    def tensor(self) -> AnyTensor:
        spec = self.kind(self.dtype, self.shape)
        return Tensor._of(Slot(sizes(spec), NUMPY_DTYPES[self.dtype]), spec)


def _restored(stubs: object) -> Blueprint:
    return Blueprint(with_nodes(stubs, _Stub, _Stub.tensor))


def _unwrapped(tree: object, near: Sequence[AnyTensor]) -> Any:
    """What the model has made on the host alone goes to the device of its other tensors."""
    tensors = leaves(tree)
    device = next((x.device for x in (*tensors, *near) if type(x._data) is Placed), None)
    moved = (x if x.engine == "torch" else place(x, "torch", device) for x in tensors)
    return with_leaves(tree, (x.unwrap() for x in moved))
