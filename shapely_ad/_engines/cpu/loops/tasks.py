"""The native functions that a loop calls. Each takes a pointer to its frame, and gives nothing."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TypeAlias

from shapely_ad._engines.cpu.fusion.description import Description
from shapely_ad._engines.cpu.kernels.compiling import compiler_lock
from shapely_ad._interrupts import uninterrupted

COPY_RANK = 3


@dataclass(frozen=True)
class Copy:
    """Its frame has a source, a target, and for each axis a length and those two's strides."""

    dtype: str
    adds: bool
    is_contiguous: bool
    # A function of the C library that each element goes through.
    function: str = ""


@dataclass(frozen=True)
class Product:
    """A stack of matrix products.

    Its frame has the two factors and the result; the count, rows, depth and columns; the three
    strides of the first factor; and those of the second, then how far apart its panels are.
    """

    dtype: str
    is_contiguous: bool


@dataclass(frozen=True)
class Driver:
    """Steps of a loop.

    Its frame has the first step and the last; the words of all frames, and their count; what to add
    to them after an even step and then after an odd one; the pairs of a task and the place of its
    frame, and their count.
    """


# A generated kernel's frame has a range of tiles, its numbers and its arrays.
Task: TypeAlias = Description | Copy | Product | Driver


@functools.cache
def address_of(task: Task) -> int:
    with uninterrupted(), compiler_lock:
        from shapely_ad._engines.cpu.loops import codegen

        return codegen.build(task)
