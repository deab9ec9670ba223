"""Primitives: ops on bare arrays, each with all that transforms, files and engines know of it."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from shapely_ad._ir.dtypes import SINGLE, is_half, name_of
from shapely_ad._ir.log import is_logging, log_call
from shapely_ad._ir.parameters import Kind
from shapely_ad._ir.tracers import STAGER, Tracer, handler
from shapely_ad._ir.values import Derivative, NumpyDType, Params, Sizes, Slot, Value, elements

if TYPE_CHECKING:
    from shapely_ad._ir.program import Step

# What a step tests of its operands' values, or None if it cannot raise. Equal checks agree.
Check: TypeAlias = "Callable[[Step], Hashable]"
ResultType: TypeAlias = "tuple[Sizes, NumpyDType]"
# From the cotangents of a function's results to those of its operands.
Pullback: TypeAlias = "Callable[[Sequence[Derivative]], Sequence[Derivative]]"

PRIMITIVES: dict[str, Primitive | MultiPrimitive] = {}

# NaN and infinity are ordinary results, as in other tensor libraries, and not warnings. NumPy keeps
# that setting in a context variable, and entering a ready context is far quicker than `errstate`.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")
quiet_context = _QUIET.copy
# Small tensors never wait for a compiler, even if an op's decomposition has large steps.
_IS_IN_SMALL_OP = contextvars.ContextVar("shapely_ad_is_in_small_op", default=False)
_SMALL_OP = _QUIET.copy()
_SMALL_OP.run(_IS_IN_SMALL_OP.set, True)
_small_op_context = _SMALL_OP.copy
_stager = STAGER.get
# An op with an operand of this many elements is worth an engine's compiler and threads.
MANY_ELEMENTS = 1 << 13
# In place of an `evaluate`, until the decomposition or the host engine's kernel is put there.
_NOT_GIVEN: Any = None


_evaluate_large: Callable[[Any, Sequence[Value], Params], Any]


def set_large_evaluator(evaluate: Callable[[Any, Sequence[Value], Params], Any]) -> None:
    global _evaluate_large
    _evaluate_large = evaluate


def has_large(values: Iterable[Value]) -> bool:
    return any(elements(x) >= MANY_ELEMENTS for x in values)


def never_raises(step: Step) -> None:
    return None


def may_raise(step: Step) -> Hashable:
    """A check that no other step makes."""
    return step.results or object()


class Memory(Enum):
    """Where a result may lie, given its first operand."""

    FRESH = auto()
    # Among the operand's elements, so that no data moves.
    VIEW = auto()
    # A view of all of them, in the same order.
    SAME = auto()
    # The operand with some elements changed. `evaluate` writes into it if given `in_place=True`.
    UPDATE = auto()


@dataclass(slots=True, eq=False, repr=False)
class _Definition:
    """Rules take operands by position, and static parameters by keyword."""

    name: str
    _: KW_ONLY
    # The names and kinds of the static parameters. Graph files hold these names, and `name`.
    parameters: Mapping[str, Kind] = field(default_factory=dict)
    # Whether the operands fit. Shape rules see to that, so only steps from a file are asked.
    accepts: Callable[..., bool]
    check: Check
    memory: Memory = Memory.FRESH
    # Whether it takes floats of 16 bits as they are, as every view does. For any other primitive,
    # a call converts them to float32 and its results back, so its rules and kernels never see one.
    takes_halves: bool = False

    def _register(self: Any) -> None:
        if self.name in PRIMITIVES:
            raise ValueError(f"there is already a primitive named {self.name}")
        self.evaluate = self.evaluate or self.decompose
        self.takes_halves = self.takes_halves or self.is_view
        PRIMITIVES[self.name] = self

    def _in_single_precision(self: Any, operands: Sequence[Value], params: Params) -> list[Value]:
        def converted(x: Value, dtype: NumpyDType) -> Value:
            return PRIMITIVES["convert"].bind_all((x,), {"dtype": name_of(dtype)})[0]

        wide = [converted(x, SINGLE) if is_half(x) else x for x in operands]
        results = self.bind_all(wide, params)
        return [converted(x, operands[0].dtype) if x.dtype == SINGLE else x for x in results]

    @property
    def is_view(self) -> bool:
        return self.memory is Memory.VIEW or self.memory is Memory.SAME

    def __repr__(self) -> str:
        return self.name


@dataclass(slots=True, eq=False, repr=False)
class Primitive(_Definition):
    """An op with one result.

    With `decompose` it is a composite. It is recorded as one step, and a transform or an engine
    that has no rule for it uses that.
    """

    # The result in NumPy, run in a `quiet_context`. The host engine may put in a kernel.
    evaluate: Callable[..., Value] = _NOT_GIVEN
    _: KW_ONLY
    infer: Callable[..., ResultType]
    # `(batched, *operands)`: the op mapped over axis 0 of the operands that `batched` marks.
    batch: Callable[..., Value] | None
    # `(tangents, out, *operands)`: the result's tangent, in terms of other primitives.
    jvp: Callable[..., Derivative] | None
    # The result in terms of other primitives.
    decompose: Callable[..., Value] | None = None
    # `(position, cotangent, *operands)`: one operand's cotangent. Only primitives that a `jvp`
    # applies to tangents need it, and reverse mode follows from it.
    transpose: Callable[..., Value] | None = None
    # `(active, *operands)`: for reverse mode, a function from the result's cotangent to those of
    # the operands. It lets an engine take the backward pass whole. None leaves that to `jvp`.
    pullback: Callable[..., Callable[[Value], Sequence[Derivative]] | None] | None = None
    # In place of `transpose`, where any number of operands are laid into the result: their bounds.
    places: Callable[..., Iterable[Any]] | None = None
    # `(varies, *operands)`: whether the result is linear in the operands that `varies` marks.
    is_linear: Callable[..., bool] | None = None
    # `terms[i](tangent, out, *operands)` is operand `i`'s part of an elementwise `jvp`. It only
    # scales or masks elements, so it is its own transpose.
    terms: Sequence[Callable[..., Value] | None] = ()
    is_elementwise: bool = False
    # `(step, makers)`: a cheaper step or a value with the same bits, given the step of each slot.
    simplify: Callable[[Step, Mapping[Slot, Step]], Step | Value] | None = None

    def __post_init__(self) -> None:
        self._register()

    def __call__(self, *operands: Value, **params: Any) -> Value:
        return self.bind(operands, params)

    def bind(self, operands: Sequence[Value], params: Params) -> Value:
        """The same as a call, less the packing of arguments, which costs as much as a small op."""
        if operands[0].dtype.itemsize == 2 and not self.takes_halves:
            return self._in_single_precision(operands, params)[0]
        top, is_large = _stager(), False
        x: Any
        for x in operands:  # `handler` and `has_large`, spelled out since every op comes this way.
            if not isinstance(x, Tracer):
                if x.size >= MANY_ELEMENTS:
                    is_large = True
            elif top is None or x.owner.level > top.level:
                top = x.owner
        if top is not None:
            if top.finished:
                top.check_running()
            return top.apply(self, operands, params)
        if is_logging():
            log_call(self.name, operands, params, self.result_slots(operands, params))
        if is_large and not _IS_IN_SMALL_OP.get():
            return cast("Value", quiet_context().run(_evaluate_large, self, operands, params))
        if params:
            return _small_op_context().run(self.evaluate, *operands, **params)
        return _small_op_context().run(self.evaluate, *operands)

    def bind_all(self, operands: Sequence[Value], params: Params) -> Sequence[Value]:
        return (self.bind(operands, params),)

    def result_slots(self, operands: Sequence[Value], params: Params) -> tuple[Slot, ...]:
        return (Slot(*self.infer(*operands, **params)),)


@dataclass(slots=True, eq=False, repr=False)
class MultiPrimitive(_Definition):
    """An op with any number of results. Its parameters may be programs.

    Each rule computes the results too, since a loop finds them together with their derivatives.
    """

    evaluate: Callable[..., Sequence[Value]] = _NOT_GIVEN
    _: KW_ONLY
    infer: Callable[..., Sequence[ResultType]]
    # `(batched, *operands)`: the results, and which of them have the batch axis.
    batch: Callable[..., tuple[Sequence[Value], Sequence[bool]]] | None
    # `(tangents, *operands)`: the results and their tangents.
    jvp: Callable[..., tuple[Sequence[Value], Sequence[Derivative]]] | None
    # `(active, *operands)`: the results, which of them depend on the active operands, and a
    # pullback. Without it, reverse mode transposes what `jvp` does to the tangents.
    vjp: Callable[..., tuple[Sequence[Value], Sequence[bool], Pullback]] | None
    decompose: Callable[..., Sequence[Value]] | None = None
    # `(step, wanted)`: a step that spends nothing on the other results, and may lack them.
    prune: Callable[[Step, Sequence[bool]], Step] | None = None
    # `(operands, params)`: the same, with Python functions traced, for a step that is recorded.
    stage: Callable[[Sequence[Value], Params], tuple[Sequence[Value], Params]] | None = None

    def __post_init__(self) -> None:
        self._register()

    def __call__(self, *operands: Value, **params: Any) -> Sequence[Value]:
        return self.bind_all(operands, params)

    def bind_all(self, operands: Sequence[Value], params: Params) -> Sequence[Value]:
        if not self.takes_halves and is_half(operands[0]):
            return self._in_single_precision(operands, params)
        if (top := handler(operands)) is not None:
            return top.apply_multi(self, operands, params)
        if is_logging():
            log_call(self.name, operands, params, self.result_slots(operands, params))
        if not self.is_plain_composite:
            return self.evaluate(*operands, **params)
        if has_large(operands) and not _IS_IN_SMALL_OP.get():
            return cast("Sequence[Value]", _evaluate_large(self, operands, params))
        return _small_op_context().run(self.evaluate, *operands, **params)

    @property
    def is_plain_composite(self) -> bool:
        """The other composites hold users' functions."""
        return self.decompose is not None and self.jvp is None and self.vjp is None

    def decomposed(self, operands: Sequence[Value], params: Params) -> Sequence[Value]:
        assert self.decompose is not None, f"{self.name} lacks a rule, and is no composite"
        return self.decompose(*operands, **params)

    def result_slots(self, operands: Sequence[Value], params: Params) -> tuple[Slot, ...]:
        return tuple(Slot(*result) for result in self.infer(*operands, **params))


AnyPrimitive: TypeAlias = Primitive | MultiPrimitive
