"""A function's annotations, checked once for each combination of shapes."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from shapely_ad._annotations.matching import Match, Place
from shapely_ad._annotations.patterns import ANYTHING, Pattern
from shapely_ad._annotations.reading import Reader
from shapely_ad._annotations.scope import Scope, signature_of
from shapely_ad._annotations.verdicts import Verdict
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.tensor import Tensor

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
_MAX_CACHED = 1024
_RESULT = Place("the result", (0,))
_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
_KEYWORD = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD


def name_of(function: object) -> str:
    """The name under which the checker speaks of a call."""
    *owners, name = getattr(function, "__qualname__", type(function).__name__).split(".")
    return str(owners[-1] if owners and name in ("__call__", "__init__") else name)


class Signature:
    """Make one at the first call, by when the names in the annotations have been defined."""

    def __init__(
        self, function: Callable[..., object], scope: Scope, match: type[Match] = Match
    ) -> None:
        self.name, self._match = name_of(function), match
        self._signature = signature_of(function)
        self._reader = Reader()
        parameters = self._signature.parameters.values()
        for _ in range(2):
            self.result = self._read(self._signature.return_annotation, scope, _RESULT.label)
            self._patterns = {
                p.name: self._read(p.annotation, scope, f'"{p.name}"') for p in parameters
            }
        self._positional = [self._patterns[p.name].key for p in parameters if p.kind in _POSITIONAL]
        self._keywords = {p.name: self._patterns[p.name] for p in parameters if p.kind in _KEYWORD}
        by_kind = {p.kind: self._patterns[p.name] for p in parameters}
        self._more_positional = by_kind.get(inspect.Parameter.VAR_POSITIONAL, ANYTHING)
        self._more_keywords = by_kind.get(inspect.Parameter.VAR_KEYWORD, ANYTHING)
        # A default may set a size. One of another kind, such as None, is its author's business.
        self._defaults: dict[Hashable, object] = {
            p.name: p.default
            for p in parameters
            if p.default is not p.empty and self._patterns[p.name].admits(p.default)
        }
        self._verdicts: dict[Hashable, Verdict] = {}

    def _read(self, annotation: object, scope: Scope, label: str) -> Pattern:
        try:
            return self._reader.read(annotation, scope)
        except (TypeError, SyntaxError) as error:
            raise TypeError(f"{self.name}: in the annotation of {label}: {error}") from None

    def check(self, args: Args, kwargs: Kwargs) -> tuple[Verdict, Args, Kwargs]:
        """Raise unless the arguments fit. They come back with their declared axis names."""
        key: Hashable = tuple(map(operator.call, self._positional, args))
        if len(args) > len(self._positional):
            key = key, "*", *map(self._more_positional.key, args[len(self._positional) :])
        for name, x in kwargs.items():
            key = key, name, self._keywords.get(name, self._more_keywords).key(x)
        verdict = self._verdicts.get(key)
        if verdict is None:
            verdict = _kept(self._verdicts, key, self._judge(args, kwargs))
        if not verdict.is_unfinished:
            return verdict, args, kwargs
        values = self._defaults | dict(enumerate(args)) | kwargs
        verdict.finish(values)
        return verdict, tuple(map(values.get, range(len(args)))), {k: values[k] for k in kwargs}

    def check_result(self, given: Verdict, result: object) -> object:
        key = self.result.key(result)
        verdict = given.results.get(key)
        if verdict is None:
            verdict = _kept(given.results, key, given.then(self.result, result, _RESULT))
        if not verdict.is_unfinished:
            return result
        values: dict[Hashable, object] = {0: result}
        verdict.finish(values)
        return values[0]

    def _judge(self, args: Args, kwargs: Kwargs) -> Verdict:
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}() {error}") from None
        claims = list(self._claims(args, kwargs))
        specs = tuple(spec for _, value, _ in claims if (spec := _spec_of(value)))
        return Verdict(self.name, specs, self._match(self._reader.unknowns), claims)

    def _claims(self, args: Args, kwargs: Kwargs) -> Iterator[tuple[Pattern, object, Place]]:
        """Each argument with its pattern, in the order of the parameters."""
        parameters = self._signature.parameters
        values = self._defaults | dict(enumerate(args)) | kwargs
        first = 0 if next(iter(parameters), "") in ("self", "cls") else 1
        for number, (name, parameter) in enumerate(parameters.items()):
            roots: list[Hashable]
            if parameter.kind == parameter.VAR_POSITIONAL:
                roots = [*range(number, len(args))]
            elif parameter.kind == parameter.VAR_KEYWORD:
                roots = [key for key in kwargs if key not in self._keywords]
            elif parameter.kind in _POSITIONAL and number < len(args):
                roots = [number]
            else:
                roots = [name] if name in values else []
            is_nameless = parameter.kind == parameter.POSITIONAL_ONLY
            label = f"argument {number + first}" if is_nameless else f'"{name}"'
            for root in roots:
                yield self._patterns[name], values[root], Place(label, (root,))


def _spec_of(value: object) -> Spec | None:
    return value._spec if isinstance(value, Tensor) else None


def _kept(cache: dict[Hashable, Verdict], key: Hashable, verdict: Verdict) -> Verdict:
    if len(cache) >= _MAX_CACHED:
        cache.clear()
    cache[key] = verdict
    return verdict
