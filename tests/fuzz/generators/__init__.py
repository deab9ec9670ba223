"""A generator for every op, and for the constructs that ops are used in."""

from . import calls, control, indexing, layout, making, maths, networks
from .registry import GENERATORS, add_statement

__all__ = [
    "GENERATORS",
    "add_statement",
    "calls",
    "control",
    "indexing",
    "layout",
    "making",
    "maths",
    "networks",
]
