"""Values in LLVM's IR, scalar or vector, with Python's operators."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from shapely_ad._engines.cpu.native.llvm import ir
from shapely_ad._ir.values import NumpyDType

# LLVM splits a vector among as many of the CPU's registers as it takes.
LANES = 16
BOOL, INT32, INT64 = np.dtype(np.bool_), np.dtype(np.int32), np.dtype(np.int64)
Like: TypeAlias = "Term | float"


def _is_float(dtype: NumpyDType) -> bool:
    """Floats of 16 bits are only moved, as integers. `halves` converts them."""
    return dtype.kind == "f" and dtype.itemsize > 2


def llvm_type(dtype: NumpyDType, is_vector: bool = False) -> Any:
    if _is_float(dtype):
        item = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        item = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return ir.VectorType(item, LANES) if is_vector else item


def literal(builder: Any, value: float, dtype: NumpyDType = INT64) -> Term:
    number = float(value) if _is_float(dtype) else int(value)
    return Term(builder, llvm_type(dtype)(number), dtype)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    function = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(result, [arg.type for arg in args]), name
    )
    return builder.call(function, args)


def stack_space(builder: Any, kind: Any) -> Any:
    """Taken where the function starts, so that no loop takes it again."""
    block = builder.block
    builder.position_at_start(builder.function.entry_basic_block)
    address = builder.alloca(kind)
    builder.position_at_end(block)
    return address


class Term:
    """One value, or `LANES` of them. Using an operator emits its instruction."""

    def __init__(self, builder: Any, value: Any, dtype: NumpyDType) -> None:
        self.builder = builder
        self.value = value
        self.dtype = dtype
        self.is_vector = isinstance(value.type, ir.VectorType)
        self.is_float = _is_float(dtype)

    @property
    def suffix(self) -> str:
        """The type as it is spelled in the names of intrinsics."""
        lanes = f"v{LANES}" if self.is_vector else ""
        return f"{lanes}{'f' if self.is_float else 'i'}{8 * self.dtype.itemsize}"

    def like(self, other: Like) -> Term:
        return other if isinstance(other, Term) else literal(self.builder, other, self.dtype)

    def spread(self) -> Term:
        """The value in every lane."""
        if self.is_vector:
            return self
        empty = llvm_type(self.dtype, True)(ir.Undefined)
        first = self.builder.insert_element(empty, self.value, ir.IntType(32)(0))
        return self._with(first).shuffled([0] * LANES)

    def shuffled(self, lanes: list[int], other: Term | None = None) -> Term:
        """The lanes of `other` are numbered after its own."""
        order = ir.VectorType(ir.IntType(32), LANES)(lanes)
        return self._with(self.builder.shuffle_vector(self.value, (other or self).value, order))

    def folded(self, combine: Callable[[Term, Term], Term]) -> Term:
        """One value from all the lanes."""
        lanes, distance = self, LANES // 2
        while distance:
            others = lanes.shuffled([distance + lane % distance for lane in range(LANES)])
            lanes, distance = combine(lanes, others), distance // 2
        return lanes._first_lane()

    def _first_lane(self) -> Term:
        return self._with(self.builder.extract_element(self.value, ir.IntType(32)(0)))

    def to(self, dtype: NumpyDType) -> Term:
        """Converted as by `astype`, for values that fit."""
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.differs(0)
        widens = dtype.itemsize > self.dtype.itemsize
        if self.dtype == BOOL:
            how = "uitofp" if dtype.kind == "f" else "zext"
        elif dtype.kind == "f":
            how = ("fpext" if widens else "fptrunc") if self.is_float else "sitofp"
        else:
            how = "fptosi" if self.is_float else "sext" if widens else "trunc"
        target = llvm_type(dtype, self.is_vector)
        return Term(self.builder, getattr(self.builder, how)(self.value, target), dtype)

    def viewed(self, kind: str) -> Term:
        """The same bits as an integer ("i") or a float ("f")."""
        dtype = np.dtype(f"{kind}{self.dtype.itemsize}")
        value = self.builder.bitcast(self.value, llvm_type(dtype, self.is_vector))
        return Term(self.builder, value, dtype)

    def intrinsic(self, name: str, *others: Like) -> Term:
        first, *rest = _aligned(self, *map(self.like, others))
        values = [x.value for x in (first, *rest)]
        return self._with(
            call(self.builder, f"llvm.{name}.{first.suffix}", values[0].type, *values)
        )

    def at_most(self, other: Like) -> Term:
        """A NaN gives `other`, as it does in `at_least`."""
        return (self < other).choose(self, other)

    def at_least(self, other: Like) -> Term:
        return (self > other).choose(self, other)

    def choose(self, if_true: Like, if_false: Like) -> Term:
        model = if_true if isinstance(if_true, Term) else if_false
        assert isinstance(model, Term)
        terms = _aligned(self, model.like(if_true), model.like(if_false))
        return model._with(self.builder.select(*(x.value for x in terms)))

    def equals(self, other: Like) -> Term:
        return self._compare("==", other)

    def differs(self, other: Like) -> Term:
        return self._compare("!=", other)

    def is_nan(self) -> Term:
        return self.differs(self)

    def _with(self, value: Any) -> Term:
        return Term(self.builder, value, self.dtype)

    def _binary(self, on_ints: str, on_floats: str, other: Like) -> Term:
        a, b = _aligned(self, self.like(other))
        emit = getattr(self.builder, on_floats if self.is_float else on_ints)
        return self._with(emit(a.value, b.value))

    def _compare(self, relation: str, other: Like) -> Term:
        a, b = _aligned(self, self.like(other))
        on_floats = self.builder.fcmp_unordered if relation == "!=" else self.builder.fcmp_ordered
        emit = on_floats if self.is_float else self.builder.icmp_signed
        return Term(self.builder, emit(relation, a.value, b.value), BOOL)

    def __add__(self, other: Like) -> Term:
        return self._binary("add", "fadd", other)

    def __sub__(self, other: Like) -> Term:
        return self._binary("sub", "fsub", other)

    def __mul__(self, other: Like) -> Term:
        return self._binary("mul", "fmul", other)

    def __truediv__(self, other: Like) -> Term:
        """For integers, which must not be negative, this floors."""
        return self._binary("udiv", "fdiv", other)

    def __mod__(self, other: Like) -> Term:
        return self._binary("urem", "", other)

    def __and__(self, other: Like) -> Term:
        return self._binary("and_", "", other)

    def __or__(self, other: Like) -> Term:
        return self._binary("or_", "", other)

    def __lshift__(self, other: Like) -> Term:
        return self._binary("shl", "", other)

    def __rshift__(self, other: Like) -> Term:
        return self._binary("ashr", "", other)

    def __lt__(self, other: Like) -> Term:
        return self._compare("<", other)

    def __le__(self, other: Like) -> Term:
        return self._compare("<=", other)

    def __gt__(self, other: Like) -> Term:
        return self._compare(">", other)

    def __ge__(self, other: Like) -> Term:
        return self._compare(">=", other)

    def __neg__(self) -> Term:
        return self._with(self.builder.fneg(self.value)) if self.is_float else self.like(0) - self

    def __invert__(self) -> Term:
        return self._binary("xor", "", 1)


def _aligned(*terms: Term) -> list[Term]:
    return [x.spread() for x in terms] if any(x.is_vector for x in terms) else list(terms)


class Variable:
    """A value that changes in a loop."""

    def __init__(self, initial: Term) -> None:
        self._model = initial
        self._element = stack_space(initial.builder, initial.value.type)
        self.set(initial)

    def get(self) -> Term:
        builder = self._model.builder
        return Term(builder, builder.load(self._element), self._model.dtype)

    def set(self, term: Term) -> None:
        term.builder.store(term.value, self._element)


@contextlib.contextmanager
def repeating(builder: Any, goes_on: Callable[[], Term]) -> Iterator[None]:
    """Emit the block as the body of a `while` loop."""
    test, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(goes_on().value, body, end)
    builder.position_at_end(body)
    yield
    builder.branch(test)
    builder.position_at_end(end)


@contextlib.contextmanager
def counting(start: Term | int, stop: Term, step: Term | int = 1) -> Iterator[Term]:
    """Emit the block as the body of a `for` loop."""
    position = Variable(stop.like(start))
    with repeating(stop.builder, lambda: position.get() < stop):
        current = position.get()
        yield current
        position.set(current + step)


@contextlib.contextmanager
def when(condition: Term) -> Iterator[None]:
    with condition.builder.if_then(condition.value):
        yield
