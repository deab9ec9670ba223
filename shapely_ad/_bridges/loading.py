"""Importing an engine when it is first asked for."""

from __future__ import annotations

import functools
from types import ModuleType

from shapely_ad._interrupts import imported

# Each has the name of its package and of our extra, and the modules of ours that it needs.
ENGINES = {
    "torch": ["shapely_ad._engines.torch.engine"],
    "jax": ["shapely_ad._engines.jax.engine", "shapely_ad._bridges.pytrees"],
}


@functools.cache
def load(name: str) -> ModuleType:
    """The engine's module, which has `wrapped` and `mover`."""
    try:
        imported(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(
            f"the {name} engine needs the package {name}, which is not installed. Run "
            f'pip install {name}, or in your clone of shapely_ad: pip install ".[{name}]"',
            name=name,
        ) from None
    engine, *_ = map(imported, ENGINES[name])
    return engine
