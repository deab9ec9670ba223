"""The generator's own idea of a dim, which shares nothing with the library's algebra.

A size is an expression together with its value at a number of large probe points. Two sizes are
equal if they agree at all of them, and one is at most another if that holds at all of them.
"""

from __future__ import annotations

import functools
import operator
import random
from dataclasses import dataclass, field, replace
from fractions import Fraction

PROBES = 12
LARGEST_SYMBOL = 4

_OPERATORS = {
    "+": ("Add", operator.add),
    "-": ("Sub", operator.sub),
    "*": ("Mul", operator.mul),
    "//": ("Div", operator.floordiv),
}


@dataclass(frozen=True)
class Size:
    """`source` gives the size as a value, and `annotation` as a type.

    It is `hidden` if the checker may know it only as `int`, and `local` if `source` needs the
    variables of a function's body. `largest` estimates it at the largest sizes that are run.
    """

    probes: tuple[int | Fraction, ...]
    source: str = field(compare=False)
    annotation: str = field(compare=False)
    largest: int = field(compare=False)
    hidden: bool = field(default=False, compare=False)
    local: bool = field(default=False, compare=False)

    def __str__(self):
        return self.source

    @property
    def literal(self):
        """The size as an int, if the checker must know it as one."""
        fixed = not self.hidden and len(set(self.probes)) == 1
        return int(self.probes[0]) if fixed else None

    @property
    def name(self):
        """The axis class, if the checker must know the size by one."""
        return next((n.annotation for n in NAMED if n == self and not self.hidden), None)

    @property
    def is_declarable(self):
        """Whether `annotation` is what the checker knows. None says that a quotient is exact."""
        return not self.hidden and not isinstance(self.probes[0], Fraction)

    @property
    def merges_back(self):
        """Whether an exact quotient has been multiplied by its divisor, as in `b * (c // b)`."""
        return all(isinstance(p, Fraction) and p.denominator == 1 for p in self.probes)

    def at_least(self, other):
        return all(map(operator.ge, self.probes, size(other).probes))

    def is_multiple_of(self, other):
        pairs = zip(self.probes, size(other).probes, strict=True)
        return all(divisor and value % divisor == 0 for value, divisor in pairs)

    def exactly_over(self, other):
        """The quotient, after an op that would have raised on a remainder."""
        return replace(self // other, probes=tuple(map(Fraction, self.probes, size(other).probes)))

    def hide(self):
        return replace(self, annotation="int", hidden=True)

    def __add__(self, other):
        return _combine("+", self, size(other))

    def __sub__(self, other):
        return _combine("-", self, size(other))

    def __mul__(self, other):
        return _combine("*", self, size(other))

    def __floordiv__(self, other):
        return _combine("//", self, size(other))


def size(value):
    return value if isinstance(value, Size) else _constant(value)


@functools.cache
def _constant(value):
    return Size((value,) * PROBES, str(value), str(value), value)


def _combine(sign, a, b):
    form, operation = _OPERATORS[sign]
    hidden = a.hidden or b.hidden
    probes = tuple(map(operation, a.probes, b.probes))
    if sign == "//" and len(set(b.probes)) > len(set(probes)) == 1 and not a.is_multiple_of(b):
        # 2 // B is 0 at every probe, yet it is no constant.
        probes = tuple(
            p + (x + y) % 3 // 2 for p, x, y in zip(probes, a.probes, b.probes, strict=True)
        )
    return Size(
        probes,
        f"({a} {sign} {b})",
        "int" if hidden else f"{form}[{a.annotation}, {b.annotation}]",
        a.largest if sign in ("-", "//") else operation(a.largest, b.largest),
        hidden,
        a.local or b.local,
    )


def _symbol(source, annotation, largest=LARGEST_SYMBOL):
    # Each remainder modulo 12 occurs once, so that floors of different things differ somewhere.
    rng = random.Random(source)
    probes = (12 * rng.randrange(10**5, 10**6) + r for r in rng.sample(range(12), PROBES))
    return Size(tuple(probes), source, annotation, largest)


def measured(source, largest):
    """A size that only the running program knows, such as `v3.shape[0]`."""
    return replace(_symbol(source, "int", largest), hidden=True, local=True)


def one_of(source, a, b):
    """A measured size that is `a` at half of the probes and `b` at the rest: ops suit both."""
    probes = a.probes[: PROBES // 2] + b.probes[PROBES // 2 :]
    return replace(measured(source, max(a.largest, b.largest)), probes=probes)


def total(sizes):
    return functools.reduce(operator.add, sizes)


def product(sizes):
    return functools.reduce(operator.mul, sizes) if sizes else size(1)


VARIABLES = (_symbol("a", "A"), _symbol("b", "B"), _symbol("c", "C"))
NAMED = (_symbol("batch", "Batch"), _symbol("time", "Time"))
NEWTYPES = (_symbol("wide", "Wide"), _symbol("deep", "Deep"))
# Each is the subject of at most one guard in a function, so no guard constrains the sizes above.
GUARDED = (_symbol("m", "M"), _symbol("n", "N"))
PLAIN_INT = _symbol("u", "int").hide()
PACK = _symbol("*s", "*S", largest=6)
ONE = size(1)
