"""JAX as a place. There is one, since JAX itself decides which devices and shardings may meet."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from shapely_ad._engines.foreign.derivatives import pull_composite
from shapely_ad._engines.foreign.engine import Arrays, Engine
from shapely_ad._engines.foreign.faults import Fault, Verdict
from shapely_ad._engines.foreign.routes import SHARED_ROUTES
from shapely_ad._engines.jax import assertions, control, explicit, layers, table, words
from shapely_ad._ir.dtypes import dtype_named
from shapely_ad._ir.placement import Placed
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.program import Program
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Array, NumpyDType, Value, is_known, without_repeats
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import reductions, sampling
from shapely_ad._ops.indexing import index_select
from shapely_ad._shapes.errors import DTypeError

_TURN_ON = 'Turn it on with JAX_ENABLE_X64=1, or jax.config.update("jax_enable_x64", True)'
_NARROW = f"JAX holds I64 in 32 bits while its 64-bit mode is off. {_TURN_ON}"
_TRACED = "traced"
# What takes a wide array as its first operand.
_OF_WORDS = {
    sampling.bits: words.bits,
    sampling.unit_interval: words.unit_interval,
    reductions.argsort: words.argsort,
    e.remainder: words.remainder,
    index_select: table.MOVES[index_select],
}


def _are_keys(array: Array) -> bool:
    """Whether each row is a seed and a zero, or two words as large as `split` gives."""
    if array.shape[-1:] != (2,):
        return False
    return bool(np.all((array != array.astype(np.int32)).all(-1) | (array[..., 1] == 0)))


class JaxEngine(Engine):
    routes = SHARED_ROUTES | control.ROUTES
    pull = pull_composite

    def __init__(self) -> None:
        super().__init__("jax")
        plain = table.LOWERINGS | layers.LAYERS | layers.OTHER_COMPOSITES
        self.lowerings = {p: functools.partial(self._call, p, lower) for p, lower in plain.items()}

    def _call(self, primitive: Any, lower: Any, /, *arrays: Any, **params: Any) -> Any:
        if not any(map(words.is_wide, arrays)):
            return explicit.lowered(primitive, lower, arrays, params)
        if primitive in _OF_WORDS and words.is_wide(arrays[0]):
            return _OF_WORDS[primitive](arrays[0], *map(self._narrow, arrays[1:]), **params)
        if primitive in table.MOVES and primitive is not index_select:
            return lower(*(x if x.dtype == bool else words.widened(x) for x in arrays), **params)
        return lower(*map(self._narrow, arrays), **params)

    def _narrow(self, array: Any) -> Any:
        if not words.is_wide(array):
            return array
        low, fits = words.narrowed(array)
        fault = Fault(OverflowError, f"a key's word does not fit: {_NARROW}", tuple)
        (safe,) = self.require(self.placed(fits, fits.dtype), fault, self.placed(low, low.dtype))
        return self.follow(safe).array

    def stored_dtype(self, dtype: NumpyDType) -> NumpyDType:
        stored: NumpyDType = jax.dtypes.canonicalize_dtype(dtype)
        return stored

    def need_dtype(self, dtype: NumpyDType) -> None:
        if dtype == np.float64 and not words.has_64_bits():
            raise DTypeError(f"F64 needs JAX's 64-bit mode, jax_enable_x64. {_TURN_ON}")

    def stored(self, array: Array) -> Array:
        out = array.astype(self.stored_dtype(array.dtype), copy=False)
        if out.dtype.kind == "i" and out is not array and (lost := array[out != array]).size:
            raise OverflowError(f"the value {lost[0]} does not fit: {_NARROW}")
        return out

    def arrays(self, values: Sequence[Value]) -> list[Any]:
        # The library's own sums in F64, as in an optimiser, may bring constants along.
        doubles = [is_known(x) for x in values if x.dtype == np.float64]
        if doubles and all(doubles):
            self.need_dtype(np.dtype(np.float64))
        return super().arrays(values)

    def from_host(self, array: Array) -> Any:
        distinct = without_repeats(array)
        try:
            out = jnp.array(self.stored(distinct))
        except OverflowError:
            if not _are_keys(array):
                raise
            out = words.from_host(distinct)
        return out if distinct.shape == array.shape else jnp.broadcast_to(out, array.shape)

    def to_host(self, array: Any, dtype: NumpyDType) -> Array:
        return words.to_host(array) if words.is_wide(array) else np.asarray(array, dtype)

    def put(self, value: Value, like: Placed | None = None) -> Placed:
        array = self.from_host(concrete(value, "place"))
        if like is not None and self.has_values(like) and like.array.committed:
            sharding = like.array.sharding
            if like.shape != value.shape and not sharding.is_fully_replicated:
                sharding = NamedSharding(sharding.mesh, PartitionSpec())
            array = jax.device_put(array, sharding)
        return self.placed(array, value.dtype)

    def device_of(self, x: Placed | None) -> str:
        if x is None or not self.has_values(x):
            return _TRACED
        return ",".join(map(_name_of, sorted(x.array.devices(), key=lambda device: device.id)))

    def has_values(self, x: Placed) -> bool:
        return not isinstance(x.array, jax.core.Tracer)

    def is_tracked(self, x: Placed) -> bool:
        return not self.has_values(x)

    def takes_whole(self, primitive: AnyPrimitive) -> bool:
        return primitive in layers.LAYERS

    def takes_halves(self, primitive: AnyPrimitive) -> bool:
        return primitive in layers.WITH_HALVES

    def compile(self, program: Program) -> control.Compiled:
        return control.Compiled(self, program)

    def clipped(self, array: Any, low: int, high: int) -> Any:
        return jnp.clip(self._narrow(array), low, high)

    def nonzero(self, vector: Any) -> Any:
        with jax.ensure_compile_time_eval():  # The mask is known, though a trace may be running.
            return jnp.flatnonzero(vector)

    def verdict(self, flag: Any) -> Verdict | None:
        is_on_host = all(device.platform == "cpu" for device in flag.devices())
        return None if is_on_host else Verdict(flag.is_ready, flag.item)

    def asserted(self, flag: Any, fault: Fault, guarded: Arrays) -> Arrays:
        passed = assertions.passed(flag, fault)  # It is kept only if a result depends on it.
        return [jnp.where(passed, array, jnp.zeros_like(array)) for array in guarded]

    def can_differentiate(self, operands: Sequence[Value]) -> bool:
        return True

    def vjp(self, f: Callable[..., Arrays], arrays: Arrays) -> tuple[Arrays, Callable[..., Arrays]]:
        results, pullback = jax.vjp(f, *arrays)

        def with_zeros(cotangents: Arrays) -> Arrays:
            pairs = zip(cotangents, results, strict=True)
            given = [
                jnp.zeros_like(y) if x is None else explicit.sharded_as(x, y) for x, y in pairs
            ]
            return list(pullback(given))

        return results, with_zeros


ENGINE = JaxEngine()


def wrapped(array: Any) -> Placed:
    if words.is_wide(array) and array.shape[-1:] == (2,) and not words.has_64_bits():
        return ENGINE.placed(array, np.dtype(np.int64))  # What `unwrap` gives for our keys.
    if (dtype := dtype_named(str(array.dtype))) is None:
        raise DTypeError(f"wrap: no tensor has the dtype {array.dtype}. Convert it with astype")
    return ENGINE.placed(array, dtype)


def _name_of(device: Any) -> str:
    return f"{device.platform}:{device.id}"


def _named(name: str) -> Any:
    """What `device_of` calls so. A platform alone stands for its first device."""
    found = []
    for part in name.split(","):
        platform, _, number = part.partition(":")
        try:
            devices = jax.devices(platform)
        except RuntimeError as error:
            raise ValueError(f"place: JAX cannot use the device {name!r}: {error}") from None
        matches = [device for device in devices if number in ("", str(device.id))]
        if not matches:
            known = ", ".join(map(_name_of, devices))
            raise ValueError(f"place: JAX has no device {part!r}. It has {known}")
        found.append(matches[0])
    return found[0] if len(found) == 1 else NamedSharding(Mesh(found, "all"), PartitionSpec())


def mover(device: Any) -> Callable[[Value], Placed]:
    """A function that takes a value there. With None, one of JAX's stays where it is."""
    if isinstance(device, str):
        device = None if device == _TRACED else _named(device)
    if not (device is None or isinstance(device, jax.Device | Sharding)):
        raise TypeError(f"place: a device of JAX is a name, a Device or a Sharding, not {device!r}")

    def move(value: Value) -> Placed:
        if type(value) is not Placed or value.owner is not ENGINE:
            ENGINE.need_dtype(value.dtype)
            value = ENGINE.put(value)
        if device is None:
            return value
        return ENGINE.placed(jax.device_put(value.array, device), value.dtype)

    return move
