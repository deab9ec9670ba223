"""Solving for the dtypes, packs and dims of one call, from the tensors that it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from enum import IntEnum

from shapely_ad._shapes.dims import (
    ANY,
    ANY_AXES,
    UNKNOWN,
    UNKNOWN_AXES,
    Pack,
    Shape,
    Symbol,
    symbol,
)
from shapely_ad._shapes.dtypes import (
    AnyDType,
    DType,
    DTypeVar,
    Element,
    IndexInto,
    decay,
    show_dtype,
    upper_bound,
)
from shapely_ad._shapes.equations import Equation, Equations
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import Code, explore, unchecked
from shapely_ad._shapes.values import Spec, join_dtypes, pack_position
from shapely_ad._shapes.wording import counted, show_shape


class Trouble(IntEnum):
    """How a match that is only tried would fare, from best to worst."""

    NONE = 0
    UNCHECKED = 1
    REFUTED = 2
    MISSHAPEN = 3  # Not even the ranks and dtypes agree.


def attempt(match: Callable[[], object]) -> Trouble:
    """Run a match, and report nothing of it."""
    findings: dict[Code, str] = {}
    try:
        explore(match, findings)
    except (ShapeError, DTypeError, IndexError):
        return Trouble.REFUTED
    return Trouble.UNCHECKED if findings else Trouble.NONE


class SpecSolver:
    def __init__(self, unknowns: Iterable[Symbol]) -> None:
        self.unknowns = frozenset(unknowns)
        self.equations = Equations(set(self.unknowns))
        self.packs: dict[Symbol, Shape] = {}
        self.dtypes: dict[Symbol, Element] = {}
        # The packs that have met a tensor of any shape, and in which argument.
        self._trusted: list[tuple[Symbol, str]] = []

    def fork(self) -> SpecSolver:
        """A copy in which to try a match."""
        forked = copy(self)
        forked.equations, forked._trusted = self.equations.fork(), list(self._trusted)
        forked.packs, forked.dtypes = dict(self.packs), dict(self.dtypes)
        return forked

    def has_value(self, unknown: Symbol) -> bool:
        return unknown in self.equations.values or unknown in self.packs or unknown in self.dtypes

    def verify(self) -> None:
        self.equations.verify()
        met = [pack for pack, _ in self._trusted]
        for pack, label in self._trusted:
            if pack in self.packs or pack not in self.unknowns or met.count(pack) > 1:
                unchecked(f"{label} must have the axes *{pack}")

    def match_tensor(self, declared: Spec, actual: Spec, label: str) -> None:
        self.match_shape(declared.shape, actual.shape, label)
        self.match_dtype(declared.dtype, actual.dtype, label)

    def match_dtype(self, declared: Element, actual: Element, label: str) -> None:
        if isinstance(declared, DTypeVar) and declared.symbol in self.unknowns:
            self._bind_dtype(declared, actual, label)
        elif actual is AnyDType or declared is AnyDType:
            if declared not in (AnyDType, DType):
                unchecked(f"{label} must be {show_dtype(declared)}")
            if isinstance(declared, IndexInto):
                self.equations.add(Equation(declared.size, ANY, label))
        elif isinstance(declared, IndexInto) and isinstance(actual, IndexInto):
            size = actual.size
            self.equations.add(Equation(declared.size, size, label, " as its Index", IndexError))
        elif declared != actual and not (
            isinstance(declared, type) and issubclass(upper_bound(actual), declared)
        ):
            raise _wrong_dtype(declared, actual, label)

    def _bind_dtype(self, variable: DTypeVar, actual: Element, label: str) -> None:
        if actual is AnyDType:
            return
        if not issubclass(upper_bound(actual), variable.bound):
            raise _wrong_dtype(variable.bound, actual, label)
        earlier = self.dtypes.setdefault(variable.symbol, actual)
        if decay(earlier) != decay(actual):
            raise _wrong_dtype(decay(earlier), actual, label)
        self.dtypes[variable.symbol] = join_dtypes(earlier, actual)

    def match_shape(self, declared: Shape, actual: Shape, label: str) -> None:
        pack = pack_position(declared)
        gap = None if pack is None else declared[pack]
        if ANY_AXES in actual:
            if len(declared) != 1 or not isinstance(gap, Pack):
                unchecked(f"{label} must be {show_shape(declared)}")
            elif gap.symbol is not None:
                self._trusted.append((gap.symbol, label))
            for dim in declared:
                self.equations.add(Equation(dim, ANY, label))
            return
        if (
            pack is not None
            and isinstance(gap, Pack)
            and (gap.symbol is None or gap.symbol in self.unknowns)
        ):
            end = len(actual) - (len(declared) - pack - 1)
            middle = actual[pack:end] if end >= pack else None
            if middle is None or pack_position(actual[:pack] + actual[end:]) is not None:
                raise _wrong_rank(declared, actual, label)
            declared = declared[:pack] + self._pack_dims(gap, middle, label) + declared[pack + 1 :]
        if len(declared) != len(actual):
            raise _wrong_rank(declared, actual, label)
        for place, (formal, dim) in enumerate(zip(declared, actual, strict=True)):
            if (isinstance(formal, Pack) or isinstance(dim, Pack)) and formal != dim:
                raise _wrong_rank(declared, actual, label)
            self.equations.add(Equation(formal, dim, label, f" at axis {place}"))

    def _pack_dims(self, pack: Pack, found: Shape, label: str) -> Shape:
        """What a pack stands for: an unknown for each axis that its first use found."""
        if pack.symbol is None:
            return tuple(dim if isinstance(dim, Pack) else UNKNOWN for dim in found)
        if pack.symbol not in self.packs:
            names = [Symbol(f"{pack.symbol}[{i}]", pack.symbol.scope) for i in range(len(found))]
            self.equations.unknowns.update(names)
            self.packs[pack.symbol] = tuple(
                dim if isinstance(dim, Pack) else symbol(name)
                for dim, name in zip(found, names, strict=True)
            )
        elif UNKNOWN_AXES in found:
            unchecked(f"{label} must have the axes {pack}")
        return self.packs[pack.symbol]


def _wrong_rank(declared: Shape, actual: Shape, label: str) -> ShapeError:
    if UNKNOWN_AXES in actual:
        fix = "Its rank is known only at run time: claim its shape with realize"
    elif pack_position(actual) is None and pack_position(declared) is None:
        fix = f"Give it {counted(len(declared), 'axis', 'axes')}, not {len(actual)}"
    else:
        fix = "Check the number of axes"
    return ShapeError(
        f"{label} is {show_shape(actual)} where the signature has {show_shape(declared)}. {fix}"
    )


def _wrong_dtype(declared: Element, actual: Element, label: str) -> DTypeError:
    if isinstance(declared, IndexInto):
        fix = "Check its range with sa.indices"
    elif isinstance(actual, type) and issubclass(upper_bound(declared), actual):
        fix = "Claim its dtype with realize(..., dtype=...)"
    else:
        fix = "Convert it with astype"
    return DTypeError(
        f"{label} is {show_dtype(actual)} where the signature has {show_dtype(declared)}. {fix}"
    )
