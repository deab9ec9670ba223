"""Giving arguments the axis names that a function's annotations declare, and checking nothing."""

from __future__ import annotations

import contextlib
from typing import Any

from shapely_ad._annotations.matching import MISFITS, Match, Place
from shapely_ad._annotations.scope import scope_of
from shapely_ad._annotations.signature import Args, Kwargs, Signature
from shapely_ad._shapes.values import Spec


class _NamesAlone(Match):
    """Only the rank must fit."""

    def tensor(self, declared: Spec, actual: Spec, place: Place) -> None:
        super().tensor(Spec(actual.dtype, declared.shape), actual, place)

    def _verify(self) -> None:
        pass


class Namer:
    """Arguments that the annotations do not describe stay as they are, for the ops to judge."""

    def __init__(self, function: Any) -> None:
        self._signature: Signature | None = None
        with contextlib.suppress(TypeError, ValueError):  # Not every callable has a signature.
            self._signature = Signature(function, scope_of(function), _NamesAlone)

    def __call__(self, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        if self._signature is not None:
            with contextlib.suppress(*MISFITS, NameError):
                return self._signature.check(args, kwargs)[1:]
        return args, kwargs
