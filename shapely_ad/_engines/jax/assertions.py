"""Failing inside compiled code, which XLA can do only by calling back into Python."""

# mypy: allow-untyped-decorators

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap

from shapely_ad._engines.foreign.faults import Fault


def passed(flag: Any, fault: Fault) -> Any:
    """True, or else the computation fails. Python is called only then."""
    kind, summary = fault.kind, fault.summary  # The rest of the fault holds tracers.

    def fail(*_: object) -> None:
        raise kind(summary)

    def fail_on_each_device(flag: Any) -> Any:
        # If one device failed alone, the others would wait for it at their next collective.
        jax.debug.callback(fail, flag, partitioned=True)
        return flag

    def fail_here(flag: Any) -> Any:
        return jax.pure_callback(fail, jax.ShapeDtypeStruct((), np.bool_))

    @custom_vmap
    def check(flag: Any) -> Any:
        otherwise = fail_here if jax.device_count() == 1 else fail_on_each_device
        return lax.cond(flag, lambda flag: flag, otherwise, flag)

    # Batched, a branch would become a selection, and both of its sides would run.
    check.def_vmap(lambda size, is_batched, flags: (check(jnp.all(flags)), False))
    return check(flag)
