"""A pytest plugin under which kernels are compiled with Numba's bounds checking on.

That alone would check little, as kernels read through bare pointers. So here a pointer also
carries the bounds of its array. It needs a process of its own: see `test_bounds_checked.py`.
"""

import operator
import os
import tempfile

import numba
from numba import extending, types
from numba.core import cgutils

from shapely_ad._engines.cpu.kernels import numba_backend


class Pointer(types.Type):
    def __init__(self, dtype):
        self.dtype = dtype
        super().__init__(f"Pointer({dtype})")


@extending.register_model(Pointer)
class PointerModel(extending.models.StructModel):
    def __init__(self, manager, pointer):
        data = types.CPointer(pointer.dtype)
        fields = [("data", data), ("size", types.int64), ("start", types.int64)]
        super().__init__(manager, pointer, fields)


for field in ("data", "size", "start"):
    extending.make_attribute_wrapper(Pointer, field, field)


@extending.intrinsic
def moved(typing_context, items, step):
    pointer = Pointer(items.dtype)

    def emit(context, builder, signature, args):
        make = cgutils.create_struct_proxy(pointer)
        if isinstance(items, Pointer):
            result = make(context, builder, value=args[0])
        else:
            array = context.make_array(items)(context, builder, args[0])
            result = make(context, builder)
            result.data, result.size = array.data, array.nitems
        result.start = builder.add(result.start, args[1])
        return result._getvalue()

    return pointer(items, types.int64), emit


@extending.register_jitable
def offset(pointer, step):
    at = pointer.start + numba.int64(step)
    if not 0 <= at < pointer.size:
        raise IndexError("index is out of bounds")
    return at


@extending.overload(operator.getitem)
def read(pointer, step):
    if isinstance(pointer, Pointer):
        return lambda pointer, step: pointer.data[offset(pointer, step)]
    return None


@extending.overload(operator.setitem)
def write(pointer, step, value):
    def checked(pointer, step, value):
        pointer.data[offset(pointer, step)] = value

    return checked if isinstance(pointer, Pointer) else None


def copy_items(target, source, count):
    backwards = target.start > source.start
    for k in range(count):
        at = count - 1 - k if backwards else k
        target[at] = source[at]


def zero_items(target, count):
    for k in range(count):
        target[k] = 0


CHECKED = {
    "tail": lambda array, start: moved(array, numba.int64(start)),
    "copy_items": copy_items,
    "zero_items": zero_items,
    "prefetch": lambda items: None,
    "prefetch_near": lambda items: None,
}


def pytest_configure(config):
    # Numba's cache would not tell checked code from unchecked.
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=folder.name, NUMBA_OPT="0")
    numba.core.config.reload_config()
    register_unchecked = numba_backend.register_intrinsic

    def register(function):
        if (checked := CHECKED.get(function.__name__)) is None:
            register_unchecked(function)
        else:
            extending.overload(function, strict=False)(lambda *args: checked)

    numba_backend.register_intrinsic = register
