"""Values in LLVM's IR, scalar or vector, with Python's operators."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from shapely_ad._engines.cpu.fusion.description import LANES
from shapely_ad._engines.cpu.kernels.numba_backend import cgutils, ir
from shapely_ad._ir.values import NumpyDType

BOOL, INT64 = np.dtype(np.bool_), np.dtype(np.int64)
Like: TypeAlias = "Term | float"


def llvm_type(dtype: NumpyDType, is_vector: bool = False) -> Any:
    if dtype.kind == "f":
        item = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        item = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return ir.VectorType(item, LANES) if is_vector else item


def literal(builder: Any, value: float, dtype: NumpyDType = INT64) -> Term:
    number = float(value) if dtype.kind == "f" else int(value)
    return Term(builder, llvm_type(dtype)(number), dtype)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


class Term:
    """One value, or `LANES` of them. Using an operator emits its instruction."""

    def __init__(self, builder: Any, value: Any, dtype: NumpyDType) -> None:
        self.builder = builder
        self.value = value
        self.dtype = dtype
        self.is_vector = isinstance(value.type, ir.VectorType)
        self.is_float = dtype.kind == "f"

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

    def shuffled(self, lanes: list[int]) -> Term:
        order = ir.VectorType(ir.IntType(32), LANES)(lanes)
        return self._with(self.builder.shuffle_vector(self.value, self.value, order))

    def first_lane(self) -> Term:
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
        self._element = cgutils.alloca_once(initial.builder, initial.value.type)
        self.set(initial)

    def get(self) -> Term:
        builder = self._model.builder
        return Term(builder, builder.load(self._element), self._model.dtype)

    def set(self, term: Term) -> None:
        term.builder.store(term.value, self._element)


@contextlib.contextmanager
def counting(start: Term, stop: Term, step: int = 1) -> Iterator[Term]:
    """Emit the block as the body of a loop."""
    builder, stride = start.builder, start.like(step).value
    with cgutils.for_range_slice(builder, start.value, stop.value, stride) as (position, _):
        yield Term(builder, position, INT64)


@contextlib.contextmanager
def when(condition: Term) -> Iterator[None]:
    with condition.builder.if_then(condition.value):
        yield
