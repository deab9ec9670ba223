"""PyTorch as a place: one for each device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from shapely_ad._engines.foreign.derivatives import pull_composite
from shapely_ad._engines.foreign.engine import Arrays, Engine
from shapely_ad._engines.foreign.faults import Fault, Verdict
from shapely_ad._engines.foreign.programs import Replay
from shapely_ad._engines.foreign.routes import SHARED_ROUTES
from shapely_ad._engines.torch import control, layers, table
from shapely_ad._engines.torch.dtypes import OUR_DTYPES, TORCH_DTYPES
from shapely_ad._engines.torch.modes import is_plain, is_traced, is_transformed
from shapely_ad._ir.log import is_logging
from shapely_ad._ir.placement import Placed
from shapely_ad._ir.primitive import AnyPrimitive, Primitive
from shapely_ad._ir.program import Program
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Array, NumpyDType, Params, Value, without_repeats
from shapely_ad._ops import losses
from shapely_ad._shapes.errors import DTypeError

_ROUTES = SHARED_ROUTES | control.ROUTES | {losses.cross_entropy: layers.cross_entropy}
_LOWERINGS = table.LOWERINGS | layers.LAYERS | layers.OTHER_COMPOSITES
# Steps that mostly are one call.
_DIRECT = {p: lower for p, lower in _LOWERINGS.items() if p not in _ROUTES} | table.SHORTCUTS
# Quicker than a scalar's `item`.
_NUMBER_TYPES = {d: {"i": int, "b": bool}.get(d.kind, float) for d in OUR_DTYPES.values()}


class TorchEngine(Engine):
    routes, lowerings = _ROUTES, _LOWERINGS
    pull = pull_composite

    def __init__(self, device: Any) -> None:
        super().__init__("torch")
        self.device = device

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        """The general way, spelled out for speed."""
        if (lower := _DIRECT.get(primitive)) is None or is_logging():
            return self.apply_multi(primitive, operands, params)[0]
        arrays = []
        x: Any
        for x in operands:
            if type(x) is Placed and x.owner is self and 0 not in x.shape:
                arrays.append(x.array)
            elif primitive in table.WITH_NUMBERS and type(x) is not Placed and not x.ndim:
                arrays.append(_NUMBER_TYPES[x.dtype](x))
            else:
                return self.apply_multi(primitive, operands, params)[0]
        out = lower(*arrays, **params) if params else lower(*arrays)
        if out is NotImplemented:
            return self.apply_multi(primitive, operands, params)[0]
        return Placed(self, out, (*out.shape,), OUR_DTYPES[out.dtype])

    def from_host(self, array: Array) -> Any:
        distinct, dtype = without_repeats(array), TORCH_DTYPES[array.dtype.name]
        if distinct.size == 1:
            out = torch.full(distinct.shape, distinct.item(), dtype=dtype, device=self.device)
        elif self.device.type == "meta":
            out = torch.empty(distinct.shape, dtype=dtype, device=self.device)
        else:
            own = np.array(distinct, np.float32 if dtype is torch.bfloat16 else None, order="C")
            out = torch.from_numpy(own).to(self.device, dtype, non_blocking=self._is_cuda)
        return out if distinct.shape == array.shape else out.expand(array.shape)

    @property
    def _is_cuda(self) -> bool:
        return bool(self.device.type == "cuda")

    def to_host(self, array: Any, dtype: NumpyDType) -> Array:
        bits = array.detach().view(torch.int16) if array.dtype is torch.bfloat16 else array
        host: Array = bits.numpy(force=True)
        return host.view(dtype)

    def put(self, value: Value, like: Placed | None = None) -> Placed:
        return self.placed(self.from_host(concrete(value, "place")).contiguous(), value.dtype)

    def moved(self, x: Placed) -> Placed:
        """From another device, within PyTorch's autograd."""
        return self.placed(x.owner.release(x).to(self.device), x.dtype)

    def device_of(self, x: Placed | None) -> str:
        return str(self.device)

    def has_values(self, x: Placed) -> bool:
        return not x.array.is_meta and is_plain(x.array)

    def is_tracked(self, x: Placed) -> bool:
        return x.array.requires_grad or not is_plain(x.array)

    def takes_whole(self, primitive: AnyPrimitive) -> bool:
        return primitive in layers.LAYERS

    def takes_halves(self, primitive: AnyPrimitive) -> bool:
        return primitive in table.WITH_NUMBERS or primitive in layers.LAYERS

    def compile(self, program: Program) -> Replay:
        return Replay(self, program)

    def clipped(self, array: Any, low: int, high: int) -> Any:
        return array.clamp(low, high)

    def nonzero(self, vector: Any) -> Any:
        return vector.nonzero()[:, 0]

    def drops_checks(self) -> bool:
        return bool(torch.compiler.is_exporting())

    def verdict(self, flag: Any) -> Verdict | None:
        if not self._is_cuda:
            return None
        copy, event = flag.to("cpu", non_blocking=True), torch.cuda.Event()
        event.record(torch.cuda.current_stream(self.device))

        def passed() -> bool:
            event.synchronize()
            return bool(copy)

        return Verdict(event.query, passed)

    def asserted(self, flag: Any, fault: Fault, guarded: Arrays) -> Arrays:
        if is_transformed(flag) and not is_traced(flag):
            if not torch.func.debug_unwrap(flag).all():
                raise fault.kind(fault.summary)
        else:
            torch._assert_async(flag, fault.summary)
        return guarded

    def can_differentiate(self, operands: Sequence[Value]) -> bool:
        """Not beneath PyTorch's own autograd, since its fused kernels have no second derivative."""
        placed = [x for x in operands if type(x) is Placed]
        is_free = not any(self.is_tracked(x) or x.array.is_inference() for x in placed)
        return is_free and not torch.is_inference_mode_enabled()

    def vjp(self, f: Callable[..., Arrays], arrays: Arrays) -> tuple[Arrays, Callable[..., Arrays]]:
        leaves = [array.detach().requires_grad_() for array in arrays]
        with torch.enable_grad():
            results = f(*leaves)

        def pullback(cotangents: Arrays) -> Arrays:
            pairs = zip(results, cotangents, strict=True)
            reached = [(y, x) for y, x in pairs if x is not None and y.requires_grad]
            if not reached:
                return list(map(torch.zeros_like, leaves))
            outputs, given = zip(*reached, strict=True)
            found = torch.autograd.grad(outputs, leaves, given, True, materialize_grads=True)
            return [x.detach() for x in found]

        return [result.detach() for result in results], pullback


_engine_on = functools.cache(TorchEngine)


def wrapped(array: Any) -> Placed:
    if array.layout is not torch.strided or array.is_nested:
        raise TypeError("wrap takes a dense tensor. Convert this one with to_dense()")
    if (dtype := OUR_DTYPES.get(array.dtype)) is None:
        raise DTypeError(f"wrap: no tensor has the dtype {array.dtype}. Convert it with to(dtype)")
    shape = tuple(array.shape)
    if not all(type(size) is int for size in shape):  # A compiler then traces for these sizes.
        array = array.reshape(shape := tuple(map(int, shape)))
    return Placed(_engine_on(array.device), array, shape, dtype)


def mover(device: Any) -> Callable[[Value], Placed]:
    """A function that takes a value there. With None, one of PyTorch's stays where it is."""
    try:
        engine = _engine_on(torch.empty(0, device=device).device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(f"place: PyTorch cannot use the device {device!r}: {error}") from None

    def move(value: Value) -> Placed:
        if type(value) is not Placed or not isinstance(value.owner, TorchEngine):
            return engine.put(value)
        return value if device is None or value.owner is engine else engine.moved(value)

    return move
