"""A loop's body as calls of native tasks, on arrays whose places are known for every step.

A task takes a frame of 64-bit words. Those that are addresses move from one step to the next:
along a sequence or a stack, or between the two copies of the carry.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shapely_ad._engines.cpu.fusion import views
from shapely_ad._engines.cpu.fusion.codegen.loops import Fused
from shapely_ad._engines.cpu.fusion.description import LINE_ALIGNMENT
from shapely_ad._engines.cpu.fusion.groups import Group
from shapely_ad._engines.cpu.fusion.lowering import Lowered
from shapely_ad._engines.cpu.fusion.operations import Kind
from shapely_ad._engines.cpu.fusion.rewriting import rewritten
from shapely_ad._engines.cpu.fusion.scheduling import schedule, suits_kernels
from shapely_ad._engines.cpu.fusion.views import View
from shapely_ad._engines.cpu.loops.tasks import COPY_RANK, Copy, Product
from shapely_ad._engines.cpu.native.compiler import Task
from shapely_ad._engines.cpu.native.terms import LANES
from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.program import Step
from shapely_ad._ir.values import Array, Sizes, Slot, Value, elements, nbytes
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.contraction import matmul
from shapely_ad._ops.structure import Bounds, add_slices, constant, pad, strided_slice
from shapely_ad._program_ops.scanning import Loop

# A larger step is better off with threads, and does not notice the time that Python takes.
_MAX_ELEMENTS = 1 << 18
_MAX_MULTIPLICATIONS = 1 << 24
# These take one element at a time, and on more of them NumPy's vector code wins.
_OF_THE_C_LIBRARY, _MAX_ONE_BY_ONE = (e.sin, e.cos, e.tan, e.atan), 1 << 10


class Unsuited(Exception):
    """The body has a step that no task takes, or one that is too large for one thread."""


class Word(NamedTuple):
    """At step `t` it is `start + t * stride + t % 2 * flip`, plus any `buffer`'s address."""

    start: int
    buffer: int | None = None
    stride: int = 0
    flip: int = 0

    def moved(self, count: int) -> Word:
        return self._replace(start=self.start + count)


class Layout:
    """Buffers are numbered: the scratch, then the invariants, sequences, stacks and `extras`."""

    def __init__(self, loop: Loop) -> None:
        body = rewritten(loop.body)
        invariants, carry, xs = loop.split(body.inputs)
        returned, ys = body.outputs[: loop.carries], body.outputs[loop.carries :]
        sizes = [
            elements(x) for step in body.steps for x in step.results if not step.primitive.is_view
        ]
        everything = itertools.chain(
            body.inputs, body.outputs, *((*s.results, *s.operands) for s in body.steps)
        )
        if max(sizes, default=0) > _MAX_ELEMENTS or not all(map(suits_kernels, everything)):
            raise Unsuited
        self.calls: list[tuple[Task, list[Word]]] = []
        self.scratch_bytes = 0
        # Arrays that the tasks read: constants, or made from the invariants before each run.
        self.extras: list[Array | Callable[[Sequence[Array]], Array]] = []
        self.work = sum(sizes)
        self._loop, self._makers = loop, body.makers()
        self._first_extra = 1 + len(invariants) + len(xs) + len(ys)
        self._invariants = {id(x): at for at, x in enumerate(invariants)}
        self._homes = {id(x): Word(0, 1 + at) for at, x in enumerate(invariants)}
        rows = [self._rows(x, 1 + len(invariants) + at) for at, x in enumerate([*xs, *ys])]
        self._homes.update(zip(map(id, xs), rows, strict=False))
        self.carries = [self._twice(x) for x in carry]
        self._homes.update(zip(map(id, carry), self.carries, strict=True))
        targets = [home.moved(home.flip)._replace(flip=-home.flip) for home in self.carries]
        self._lay_out(schedule(body), [*returned, *ys], [*targets, *rows[len(xs) :]])

    def _lay_out(
        self, units: Sequence[Group | Step], outputs: Sequence[Value], targets: Sequence[Word]
    ) -> None:
        made = (u.results if isinstance(u, Step) else u.members for u in units)
        self._arrays = {*self._homes, *map(id, itertools.chain(*made))}
        reads = (u.operands if isinstance(u, Step) else u.reads() for u in units)
        wanted = {
            id(self._view(x).base) for x in itertools.chain(outputs, *reads) if isinstance(x, Slot)
        }
        copies = []
        for output, target in zip(outputs, targets, strict=True):
            view = self._view(output)
            if view.is_whole() and isinstance(view.base, Slot) and id(view.base) not in self._homes:
                self._homes[id(view.base)] = target  # It is computed where it belongs.
            else:
                copies.append((view, target))
        stored: set[Slot] = set()
        for unit in units:
            if isinstance(unit, Step):
                self._step(unit)
            elif results := [x for x in unit.storable() if id(x) in wanted and x not in stored]:
                stored.update(results)
                self._group(unit, results)
        for view, target in copies:
            self._copy(view, target, views.whole(Slot(view.shape, view.base.dtype)))

    def _rows(self, member: Value, buffer: int) -> Word:
        size, last = nbytes(member), self._loop.length - 1
        return Word(last * size, buffer, -size) if self._loop.reverse else Word(0, buffer, size)

    def _scratch(self, size: int) -> Word:
        start = self.scratch_bytes
        self.scratch_bytes += size + -size % LINE_ALIGNMENT
        return Word(start, 0)

    def _twice(self, x: Value) -> Word:
        first, second = self._scratch(nbytes(x)), self._scratch(nbytes(x))
        return first._replace(flip=second.start - first.start)

    def _extra(self, array: Array | Callable[[Sequence[Array]], Array]) -> Word:
        self.extras.append(array)
        return Word(0, self._first_extra + len(self.extras) - 1)

    def _home(self, x: Value) -> Word:
        if not isinstance(x, Slot):
            return self._extra(np.asarray(x))
        if id(x) not in self._homes:
            self._homes[id(x)] = self._scratch(nbytes(x))
        return self._homes[id(x)]

    def _view(self, x: Value) -> View:
        if not isinstance(x, Slot):
            return views.of_constant(x)
        if id(x) in self._arrays:
            return views.whole(x)
        return self._viewed(self._makers[id(x)])

    def _viewed(self, step: Step) -> View:
        if (view := views.after(step, self._view(step.operands[0]))) is None:
            raise Unsuited
        return view

    def _address(self, view: View) -> Word:
        return self._home(view.base).moved(view.offset * view.base.dtype.itemsize)

    def _group(self, group: Group, results: Sequence[Slot]) -> None:
        if group.has(Kind.SELECT, Kind.SCATTER):
            raise Unsuited
        lowered = Lowered(group, results, finishes=True)
        if any(map(lowered.partials, lowered.results)):
            raise Unsuited
        numbers = self._extra(np.array(lowered.numbers, np.int64))
        arrays = [
            *map(self._home, [*lowered.operands, *results]),
            self._scratch(lowered.scratch_bytes),
        ]
        self.calls.append(
            (Fused(lowered.description), [Word(0), Word(lowered.header.steps), numbers, *arrays])
        )

    def _step(self, step: Step) -> None:
        _, primitive, operands, params = step
        if not isinstance(primitive, Primitive):
            raise Unsuited
        result, sources = step.result, list(map(self._view, operands))
        home, whole = self._home(result), views.whole(result)

        def part(bounds: Bounds) -> View:
            like = strided_slice.result_slots([result], {"bounds": bounds})
            return self._viewed(Step(like, strided_slice, [result], {"bounds": bounds}))

        if primitive is matmul and is_float(result):
            self._product(sources[0], sources[1], result)
        elif primitive in _OF_THE_C_LIBRARY and elements(result) <= _MAX_ONE_BY_ONE:
            self._copy(sources[0], home, whole, function=primitive.name)
        elif primitive is pad:
            self._copy(
                self._view(constant(result.shape, result.dtype, params["fill"])), home, whole
            )
            self._copy(sources[0], home, part(params["bounds"]))
        elif primitive.places is not None:
            for at, bounds in enumerate(primitive.places(*operands, **params)):
                self._copy(sources[at], home, part(bounds), adds=primitive is add_slices and at > 0)
        else:
            self._copy(self._viewed(step), home, whole)

    def _copy(
        self, source: View, home: Word, target: View, adds: bool = False, function: str = ""
    ) -> None:
        axes = _common_axes(source, target)
        if len(axes) > COPY_RANK:
            raise Unsuited
        axes = [(1, 0, 0)] * (COPY_RANK - len(axes)) + axes
        dtype = source.base.dtype
        addresses = self._address(source), home.moved(target.offset * dtype.itemsize)
        task = Copy(dtype.name, adds, axes[-1][1:] == (1, 1) and not function, function)
        self.calls.append((task, [*addresses, *map(Word, itertools.chain(*axes))]))

    def _product(self, a: View, b: View, result: Slot) -> None:
        (rows, depth), columns, stack = a.shape[-2:], b.shape[-1], result.shape[:-2]
        self.work += elements(result) * depth // LANES
        if elements(result) * depth > _MAX_MULTIPLICATIONS:
            raise Unsuited
        a, b = a.broadcast_to((*stack, rows, depth)), b.broadcast_to((*stack, depth, columns))
        if columns == 1:  # Its transpose fills the lanes of a vector, and has the same elements.
            a, b, rows, columns = _swapped(b), _swapped(a), 1, rows
        axes = _common_axes(*(x._replace(shape=stack, strides=x.strides[:-2]) for x in (a, b)))
        if len(axes) > 1:
            raise Unsuited
        count, a_stride, b_stride = axes[0] if axes else (1, 0, 0)
        if b_stride == 0 and (packed := self._packed(b)) is not None:
            address, down, across, panel = packed, LANES, 1, LANES * depth
        else:
            address, (down, across), panel = self._address(b), b.strides[-2:], LANES * b.strides[-1]
        sizes = (
            count,
            rows,
            depth,
            columns,
            a_stride,
            *a.strides[-2:],
            b_stride,
            down,
            across,
            panel,
        )
        frame = [self._address(a), address, self._home(result), *map(Word, sizes)]
        self.calls.append((Product(result.dtype.name, is_contiguous=across == 1), frame))

    def _packed(self, b: View) -> Word | None:
        """A matrix that no step changes, in panels of `LANES` columns, which are read in order."""
        pack = partial(_panels, b.offset, b.shape[-2:], b.strides[-2:])
        if not isinstance(b.base, Slot):
            return self._extra(pack(np.asarray(b.base)))
        at = self._invariants.get(id(b.base))
        return None if at is None else self._extra(lambda invariants: pack(invariants[at]))


def _panels(offset: int, shape: Sizes, strides: Sizes, base: Array) -> Array:
    (depth, columns), byte_strides = shape, [stride * base.itemsize for stride in strides]
    wide = np.zeros((depth, columns + -columns % LANES), base.dtype)
    wide[:, :columns] = np.lib.stride_tricks.as_strided(base[offset:], shape, byte_strides)
    return wide.reshape(depth, -1, LANES).swapaxes(0, 1).ravel()


def _swapped(view: View) -> View:
    shape, strides = ((*x[:-2], x[-1], x[-2]) for x in (view.shape, view.strides))
    return view._replace(shape=shape, strides=strides)


def _common_axes(a: View, b: View) -> list[tuple[int, int, int]]:
    """The fewest axes that visit both views in step: for each, its length and the two strides."""
    axes: list[tuple[int, int, int]] = []
    for length, first, second in zip(a.shape, a.strides, b.strides, strict=True):
        if axes and axes[-1][1:] == (length * first, length * second):
            axes[-1] = (axes[-1][0] * length, first, second)
        elif length != 1:
            axes.append((length, first, second))
    return axes
