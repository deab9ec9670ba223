"""Which hook gets which of Python's and NumPy's own functions, on sizes, scalars and arrays."""

from __future__ import annotations

from functools import partial

from mypy_plugin._hooks import sizes
from mypy_plugin._reporting.guard import Hook
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import INT


class ValueHooks:
    def __init__(self, encode: Encoder) -> None:
        arithmetic = partial(sizes.size_arithmetic, encode)
        self._functions: dict[str, Hook] = {}
        self._attributes: dict[str, Hook] = {}
        # On a type variable, mypy names a method "__mul__ of int".
        self._methods: dict[str, Hook] = {
            name: arithmetic
            for method in sizes.METHODS
            for name in (f"{INT}.{method}", f"{method} of int")
        }

    def for_function(self, fullname: str) -> Hook | None:
        return self._functions.get(fullname)

    def for_method(self, fullname: str) -> Hook | None:
        return self._methods.get(fullname)

    def for_attribute(self, fullname: str) -> Hook | None:
        return self._attributes.get(fullname)
