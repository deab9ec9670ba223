"""A generator for every op, and for the constructs that ops are used in."""

from . import (
    calls,
    control,
    crossings,
    facts,
    idioms,
    indexing,
    layout,
    loops,
    making,
    maths,
    measures,
    networks,
    signatures,
    sparse,
    trees,
    writing,
)
from .registry import GENERATORS, add_statement

__all__ = [
    "GENERATORS",
    "add_statement",
    "calls",
    "control",
    "crossings",
    "facts",
    "idioms",
    "indexing",
    "layout",
    "loops",
    "making",
    "maths",
    "measures",
    "networks",
    "signatures",
    "sparse",
    "trees",
    "writing",
]
