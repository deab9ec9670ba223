"""The shape rules, a file for each family of ops. Importing this fills `RULES`."""

from shapely_ad._shapes.registry import RULES
from shapely_ad._shapes.rules import (
    contraction,
    elementwise,
    indexing,
    joining,
    layers,
    layout,
    making,
    networks,
    rearranging,
    reductions,
    reshaping,
    sampling,
    searching,
    sparse,
    subscripts,
    windows,
    writing,
)

__all__ = [
    "RULES",
    "contraction",
    "elementwise",
    "indexing",
    "joining",
    "layers",
    "layout",
    "making",
    "networks",
    "rearranging",
    "reductions",
    "reshaping",
    "sampling",
    "searching",
    "sparse",
    "subscripts",
    "windows",
    "writing",
]
