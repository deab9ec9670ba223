"""The graph file's version, limits and checksum. `docs/graphs.md` describes its contents."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

import numpy as np

from shapely_ad._ir.values import Array

KIND, VERSION = "graph", 2
CHECKSUM = "sha256"

MAX_STEPS = 250_000
MAX_NESTING = 64
MAX_PROGRAM_NESTING = 16


def checksum(description: str, constants: Mapping[str, Array]) -> Array:
    """Catches damage that leaves a valid graph, such as a flipped bit in a weight."""
    digest = hashlib.sha256(description.encode())
    for name in sorted(constants):
        array = constants[name]
        digest.update(f"\n{name} {array.dtype.name} {','.join(map(str, array.shape))}\n".encode())
        digest.update(
            np.ascontiguousarray(array.view(f"u{array.itemsize}"), f"<u{array.itemsize}")
            .ravel()
            .data
        )
    return np.frombuffer(digest.digest(), np.uint8)
