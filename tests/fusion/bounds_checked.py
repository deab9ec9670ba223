"""Generated kernels that check every load and store, lane by lane.

They are written in LLVM's IR, which Numba's own checking does not reach. Here each address is
traced back to the array or the stack space that it was derived from, and must stay inside that one.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding as llvm
from llvmlite import ir

from shapely_ad._engines.cpu.fusion import launching
from shapely_ad._engines.cpu.fusion.codegen.loops import emit_kernel
from shapely_ad._engines.cpu.fusion.description import Description
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import Pointer, lane_numbers, task_arguments
from shapely_ad._engines.cpu.native.terms import LANES, Term, literal, when

LAYOUT = llvm.create_target_data("")
SOURCE = Path(__file__).read_text()
UNCHECKED = dict(vars(Pointer))
# From the arguments of each way to reach memory, to the stride and the mask of its lanes.
ACCESSES = {
    "item": lambda: (),
    "set_item": lambda term: (),
    "vector": lambda mask: (1, mask),
    "strided_vector": lambda stride, mask: (stride, mask),
    "set_vector": lambda term, mask: (1, mask),
}


class StrayAccess(Exception):
    """No `IndexError`, which the library and its tests expect of a bad index."""


class Bounds:
    """Of one kernel, whose numbers are followed by a flag, and each array's bytes."""

    def __init__(self, description, arrays, numbers):
        count = len(description.numbers)
        self.flag = numbers.at(count)
        self.sizes = {id(x.address): self.flag.at(1 + n).item() for n, x in enumerate(arrays)}
        self.sizes[id(numbers.address)] = literal(numbers.builder, 8 * count)

    def check(self, pointer, stride=None, mask=None):
        """Leave the kernel, unless one item is inside, or with a `stride` every lane's."""
        builder, root, itemsize = pointer.builder, origin(pointer.address), pointer.dtype.itemsize
        if isinstance(root, ir.AllocaInstr):
            size = literal(builder, root.type.pointee.get_abi_size(LAYOUT))
        else:
            size = self.sizes[id(root)]
        offset = pointer.as_word() - pointer._replace(address=root).as_word()
        if stride is not None:
            offset = lane_numbers(builder) * stride * itemsize + offset
        strays = (offset < 0) | (offset + itemsize > size)
        if stride is not None:
            strays = strays if mask is None else strays & mask
            bits = builder.bitcast(strays.value, ir.IntType(LANES))
            strays = Term(builder, bits, np.dtype(f"i{LANES // 8}")).differs(0)
        with when(strays):
            UNCHECKED["set_item"](self.flag, literal(builder, 1))
            builder.ret_void()


def origin(address):
    while address.opname in ("getelementptr", "bitcast"):
        address = address.operands[0]
    return address


@dataclass(frozen=True)
class Checked:
    description: Description
    # It is part of the name in the disk cache, which must never give code with other checks.
    source: str

    def emit(self, frame):
        for attribute in ("noinline", "optnone"):  # Optimising the checks would take much longer.
            frame.builder.function.attributes.add(attribute)
        start, stop, numbers, arrays = task_arguments(
            frame, *map(np.dtype, self.description.dtypes)
        )
        bounds = Bounds(self.description, arrays, numbers)

        def access(pointer, name, *args):
            bounds.check(pointer, *ACCESSES[name](*args))
            return UNCHECKED[name](pointer, *args)

        with pytest.MonkeyPatch.context() as patch:
            for name in ACCESSES:
                patch.setattr(Pointer, name, functools.partialmethod(access, name))
            emit_kernel(self.description, arrays, numbers, start, stop)


class CheckedLaunch(Launch):
    """Raises `StrayAccess` in place of making one."""

    def __init__(self, task, *arguments):
        super().__init__(task := Checked(task.description, SOURCE), *arguments)
        self.task, self.arguments = task, arguments

    def run(self, arrays, steps=None):
        numbers, *others = self.arguments
        extended = [*numbers, 0, *(x.nbytes for x in arrays), self._scratch_bytes]
        launch = Launch(self.task, extended, *others)
        launch.run(arrays, steps)
        if launch._numbers[len(numbers)]:
            raise StrayAccess


def pytest_configure():
    """With `-p tests.fusion.bounds_checked`, every test in this process gets these kernels."""
    launching.Launch = CheckedLaunch
