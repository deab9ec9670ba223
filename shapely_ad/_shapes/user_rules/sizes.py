"""The sizes that a user's rule is given by mypy, where the running code gives ints.

Such a size does an int's arithmetic. It answers a question only if the answer is the same for all
sizes, so that no `if` in a rule can make a wrong type.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from numbers import Integral
from typing import Any, NoReturn, cast

from shapely_ad._shapes.dims import Dim, Poly, Unknown
from shapely_ad._shapes.errors import Undecidable
from shapely_ad._shapes.proofs import equal, never_negative

_Method = Callable[["Symbolic", object], Any]


def _remainder(a: Dim, b: Dim) -> Dim:
    return a - a // b * b


def _arithmetic(operation: Callable[[Dim, Dim], Dim], reflected: bool = False) -> _Method:
    def method(self: Symbolic, other: object) -> Any:
        if isinstance(other, float):
            self._refuse()
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        a, b = self.dim, as_dim(other)
        return as_public(operation(b, a) if reflected else operation(a, b))

    return method


def _order(slack: Callable[[Dim], Dim]) -> _Method:
    """A comparison that holds where `slack(self - other)` is not negative."""

    def method(self: Symbolic, other: object) -> Any:
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        room = slack(self.dim - as_dim(other))
        if never_negative(room) or never_negative(-room - 1):
            return never_negative(room)
        raise Undecidable(f"the rule compares {self} with {other}")

    return method


class Symbolic:
    __slots__ = ("dim",)

    def __init__(self, dim: Poly | Unknown) -> None:
        self.dim = dim

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, True)
    __mod__, __rmod__ = _arithmetic(_remainder), _arithmetic(_remainder, True)
    __ge__, __gt__ = _order(lambda d: d), _order(lambda d: d - 1)
    __le__, __lt__ = _order(lambda d: -d), _order(lambda d: -d - 1)

    def __neg__(self) -> int:
        return as_public(-self.dim)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int | Symbolic):
            return False
        if equal(self.dim, as_dim(other)):
            return True
        difference = self.dim - as_dim(other)
        if never_negative(difference - 1) or never_negative(-difference - 1):
            return False
        raise Undecidable(f"the rule compares {self} with {other}")

    def __bool__(self) -> bool:
        return self != 0

    def __repr__(self) -> str:
        return str(self.dim)

    def _refuse(self, *_: object) -> NoReturn:
        raise Undecidable(f"the rule needs the value of {self}")

    __index__ = __float__ = __abs__ = __pow__ = __rpow__ = __truediv__ = __rtruediv__ = _refuse
    __divmod__ = __rdivmod__ = __lshift__ = __rlshift__ = __rshift__ = __and__ = _refuse

    def __hash__(self) -> int:
        self._refuse()


def as_public(dim: Dim) -> int:
    return dim if isinstance(dim, int) else cast("int", Symbolic(dim))


def as_dim(size: object) -> Dim:
    if isinstance(size, Symbolic):
        return size.dim
    if not isinstance(size, int | Integral) or isinstance(size, bool):
        raise TypeError(f"a size must be an int, not {type(size).__name__}")
    return size if isinstance(size, int) else int(size)
