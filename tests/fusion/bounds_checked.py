"""Generated kernels that check every load and store, lane by lane.

They are written in LLVM's IR, which Numba's own checking does not reach. Here each address is
traced back to the array or the stack space that it was derived from, and must stay inside that one.
"""

import functools
from pathlib import Path

import numpy as np
import pytest

from shapely_ad._engines.cpu.fusion import launching, native
from shapely_ad._engines.cpu.fusion.codegen import building, sharing
from shapely_ad._engines.cpu.fusion.codegen.loops import emit_kernel
from shapely_ad._engines.cpu.fusion.codegen.memory import Pointer, lane_numbers
from shapely_ad._engines.cpu.fusion.codegen.terms import INT64, Term, literal, llvm_type, when
from shapely_ad._engines.cpu.fusion.description import LANES
from shapely_ad._engines.cpu.kernels.numba_backend import compile_cached, ir, llvm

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

    def __init__(self, builder, description, arrays, numbers):
        count = len(description.numbers)
        self.flag = Pointer(builder, numbers, INT64).at(count)
        self.sizes = {id(x): UNCHECKED["item"](self.flag.at(1 + n)) for n, x in enumerate(arrays)}
        self.sizes[id(numbers)] = literal(builder, 8 * count)

    def check(self, pointer, stride=None, mask=None):
        """Leave the kernel, unless one item is inside, or with a `stride` every lane's."""
        builder, root, itemsize = pointer.builder, origin(pointer.address), pointer.dtype.itemsize
        if isinstance(root, ir.AllocaInstr):
            size = literal(builder, root.type.pointee.get_abi_size(LAYOUT))
        else:
            size = self.sizes[id(root)]
        offset = as_integer(builder, pointer.address) - as_integer(builder, root)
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


def as_integer(builder, address):
    return Term(builder, builder.ptrtoint(address, llvm_type(INT64)), INT64)


def origin(address):
    while address.opname in ("getelementptr", "bitcast"):
        address = address.operands[0]
    return address


def emit_checked(builder, description, arrays, numbers, *range_of_steps):
    builder.function.attributes.add("optnone")  # Optimising the checks would take much longer.
    bounds = Bounds(builder, description, arrays, numbers)

    def access(pointer, name, *args):
        bounds.check(pointer, *ACCESSES[name](*args))
        return UNCHECKED[name](pointer, *args)

    with pytest.MonkeyPatch.context() as patch:
        for name in ACCESSES:
            patch.setattr(Pointer, name, functools.partialmethod(access, name))
        emit_kernel(builder, description, arrays, numbers, *range_of_steps)


def compile_apart(function, signature, identity):
    """The disk cache must never give checked code for unchecked."""
    return compile_cached(function, signature, identity + SOURCE)


@functools.cache
def compiled(description):
    """As `native.compiled`, but the kernel raises `StrayAccess` in place of making one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sharing, "emit_kernel", emit_checked)
        patch.setattr(building, "compile_cached", compile_apart)
        kernel = native.compiled.__wrapped__(description)

    def checked(arrays, numbers, start, stop, members, run):
        sizes = [x.nbytes for x in arrays]
        sizes[-1] //= members  # Each has its own part of the scratch.
        extended = np.array([*numbers, 0, *sizes], np.int64)
        kernel(arrays, extended, start, stop, members, run)
        if extended[len(numbers)]:
            raise StrayAccess

    return checked


def pytest_configure():
    """With `-p tests.fusion.bounds_checked`, every test in this process gets these kernels."""
    launching.compiled = compiled
