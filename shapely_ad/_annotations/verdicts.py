"""What is kept of a match that held, and the little that each later call must still do."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from shapely_ad._annotations.matching import MISFITS, Field, Match, Place
from shapely_ad._annotations.patterns import Pattern
from shapely_ad._shapes.dims import Dim, Shape
from shapely_ad._shapes.user_rules.calling import Specs
from shapely_ad._shapes.values import Spec
from shapely_ad._shapes.wording import in_context


class Verdict:
    """That values of some dtypes and shapes fit their patterns. Making one raises if they don't.

    A route starts with a value's key in the `values` that `finish` is given.
    """

    def __init__(
        self,
        name: str,
        specs: tuple[Spec, ...],
        match: Match,
        claims: Iterable[tuple[Pattern, object, Place]],
    ) -> None:
        self._name, self._specs, self.match = name, specs, match
        try:
            for pattern, value, place in claims:
                pattern.match(value, place, match)
            match.settle()
        except (*MISFITS, NameError) as error:
            raise type(error)(in_context(name, specs, str(error))) from None
        resolve = match.solver.equations.resolve
        self._ranges = [(place, dim, resolve(dim)) for place, dim in match.indices]
        self.is_unfinished = bool(self._ranges or match.unnamed)
        self.results: dict[Hashable, Verdict] = {}
        """Those on what the function has returned for such arguments."""
        self.derived: Specs | None = None
        """What its annotations say that it returns for them, once that has been asked."""

    def then(self, pattern: Pattern, value: object, place: Place) -> Verdict:
        """The verdict on one more value, given the dims that these have set."""
        match = self.match.fork()
        match.indices, match.unnamed = [], []
        return Verdict(self._name, self._specs, match, [(pattern, value, place)])

    def finish(self, values: dict[Hashable, Any]) -> None:
        """Check the values of each `Index`, and give plain sizes their declared names, in place."""
        for place, declared, size in self._ranges:
            tensor: Any = values
            for key in place.route:
                tensor = getattr(tensor, key) if isinstance(key, Field) else tensor[key]
            self._check_range(tensor._data, place.label, declared, size)
        for place, named in self.match.unnamed:
            first, *rest = place.route
            values[first] = _renamed(values[first], rest, named)

    def _check_range(self, data: object, label: str, declared: Dim, size: Dim) -> None:
        if not isinstance(data, np.ndarray | np.generic) or not data.size:
            return  # A transform hides the values.
        least, most = data.min(), data.max()
        if least < 0 or (isinstance(size, int) and most >= size):
            problem = (
                f"index {least if least < 0 else most} in {label} is out of range for "
                f"Index[{declared}]{f', of size {size:d}' if isinstance(size, int) else ''}"
            )
            raise IndexError(in_context(self._name, self._specs, problem))


def _renamed(value: Any, route: Sequence[Any], named: Shape | int) -> object:
    """Only tuples are rebuilt: a function may count on the identity of any other container."""
    if not route:
        return value.realize(*named) if isinstance(named, tuple) else named
    if type(value) is not tuple:
        return value
    place, *rest = route
    return (*value[:place], _renamed(value[place], rest, named), *value[place + 1 :])
