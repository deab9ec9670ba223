"""Checking an op against each shape that can reach it.

A path on which the op fails is an error only if some run surely takes it. The tests of one
function often go together in ways that no type shows, and then the op is left to run time.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from mypy.nodes import Expression
from mypy.types import Instance, Type, TypeVarType

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import expressions_in
from mypy_plugin._flow.conditions import Path, are_compatible
from mypy_plugin._flow.facts import facts_at, narrowed_type
from mypy_plugin._flow.outline import outline_of
from mypy_plugin._flow.variants import (
    MAX_VARIANTS,
    Variant,
    is_free,
    is_one_of_unlike_stages,
    is_plausible,
    remember,
    variants_of,
)
from mypy_plugin._hooks.operands import Operands
from mypy_plugin._reporting.verdicts import Outcome, attempt
from mypy_plugin._types.decode import as_spec, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_tensor, layer_base, members
from mypy_plugin._types.written import size_of
from shapely_ad._shapes.dims import UNKNOWN, Dim, Poly, Symbol, Unknown, atoms, substitute
from shapely_ad._shapes.dtypes import DType, Float, IndexInto, Integer
from shapely_ad._shapes.facts import assuming
from shapely_ad._shapes.proofs import equal, is_named, never_negative
from shapely_ad._shapes.registry import Rule
from shapely_ad._shapes.rules import RULES
from shapely_ad._shapes.values import Layer, Spec, join


@dataclass
class Trial:
    """One run of an op's rule, on the values that one variant of each operand gives."""

    values: tuple[object, ...]
    outcome: Outcome
    variants: tuple[Variant, ...] = ()

    @staticmethod
    def run(
        site: Site, rule: Rule, values: tuple[object, ...], variants: tuple[Variant, ...] = ()
    ) -> Trial:
        return Trial(values, attempt(site, lambda: rule(*values), _path(variants)), variants)


def is_vague(value: object) -> bool:
    """Whether a value may be the join of several, or be narrowed by a test."""
    if isinstance(value, Spec):
        if isinstance(dtype := value.dtype, IndexInto):
            return is_vague((dtype.size, *value.shape))
        return dtype in (DType, Float, Integer) or is_vague(value.shape)
    if isinstance(value, tuple):
        return any(is_vague(item) for item in value if not isinstance(item, int | Poly))
    if isinstance(value, Layer):
        return is_vague(value.arguments)
    return isinstance(value, Unknown) and getattr(value, "symbol", None) is None


class Branches:
    def __init__(self, site: Site, encode: Encoder, operands: Operands) -> None:
        self._site, self._encode, self._operands = site, encode, operands
        self._rule = RULES[operands.op]
        self._options: dict[Expression, list[Variant]] = {}
        for node, typ in operands.written(site):
            if any(map(_is_shaped, members(typ))):
                found = [self._narrowed(node, v) for v in variants_of(site, node, typ)]
                if len({variant.type for variant in found}) > 1:
                    self._options[node] = found
                elif found[0].type != typ and is_tensor(found[0].type):
                    self._site = self._site.supposing({node: found[0].type})

    def trials(self) -> list[Trial]:
        """The runs to report: one for each path, a sure failure alone, or those of the join."""
        site, rule = self._site, self._rule
        trials = list(self._on_each_path())
        failed = [trial for trial in trials if trial.outcome.failure]
        if trials and not failed:
            return trials
        if failed and (sure := self._sure_failure(trials, failed)):
            return [sure]
        blurred = [Trial.run(site, rule, values) for values in self._operands.values(site)]
        if failed and not blurred[0].outcome.failure:
            claim = (
                f"left to run time: no run may take the path on which {failed[0].outcome.failure}"
            )
            blurred[0].outcome.findings["shape-unchecked"] = claim
        return blurred

    def joined(self, trials: list[Trial]) -> object:
        """What is true of every result. On the path where `n == m`, an `N` is an `M` too."""
        results = [trial.outcome.result for trial in trials]
        whole = join(results)
        if len(trials) > 1 and isinstance(whole, Spec) and UNKNOWN in whole.shape:
            for result in dict.fromkeys(results):
                assert isinstance(result, Spec)
                if all(self._has_shape(trial, result) for trial in trials):
                    return Spec(whole.dtype, result.shape)
        return whole

    def remember(self, shown: Type, trials: list[Trial]) -> None:
        """Keep the result of each path, for the ops that follow."""
        results = [trial.outcome.result for trial in trials]
        if all(isinstance(r, Spec) for r in results) and is_vague(join(results)):
            variants = [
                Variant(self._encode.tensor(result), _path(t.variants), _is_certain(t.variants))
                for t, result in zip(trials, results, strict=True)
                if isinstance(result, Spec) and t.variants
            ]
            if variants and as_value(shown) == join(results):
                remember(self._site, shown, variants)

    def _narrowed(self, node: Expression, variant: Variant) -> Variant:
        if not is_tensor(variant.type):
            return variant
        return replace(variant, type=narrowed_type(self._site, self._encode, node, variant.type))

    def _on_each_path(self) -> Iterator[Trial]:
        if not self._options or math.prod(map(len, self._options.values())) > MAX_VARIANTS**2:
            return
        for variants in itertools.product(*self._options.values()):
            if are_compatible(_path(variants)):
                types = dict(zip(self._options, (v.type for v in variants), strict=True))
                for values in self._operands.values(self._site.supposing(types)):
                    yield Trial.run(self._site, self._rule, values, variants)

    def _has_shape(self, trial: Trial, wanted: Spec) -> bool:
        result = trial.outcome.result
        assert isinstance(result, Spec)
        with assuming(facts_at(self._site, _path(trial.variants))):
            return len(result.shape) == len(wanted.shape) and all(
                a == b or (equal(a, b) and not is_named(b))
                for a, b in zip(result.shape, wanted.shape, strict=True)
            )

    def _sure_failure(self, trials: list[Trial], failed: list[Trial]) -> Trial | None:
        if len(failed) == len(trials):
            return failed[0]
        if is_one_of_unlike_stages(self._site):
            return None
        for place, variants in enumerate(self._options.values()):
            for variant in variants:
                own = [trial for trial in trials if trial.variants[place] is variant]
                if (
                    own
                    and variant.certain
                    and is_plausible(self._site, variant.path)
                    and all(self._fails_surely(trial, place, variants) for trial in own)
                ):
                    return own[0]
        return None

    def _fails_surely(self, trial: Trial, place: int, siblings: list[Variant]) -> bool:
        """Whether it fails whatever the sizes are that may have decided the path."""
        if not trial.outcome.failure:
            return False
        variant, outline = trial.variants[place], outline_of(self._site)
        tested = (size_of(self._site, e) for c in variant.path for e in expressions_in(c.test))
        open_sizes = {atom for size in tested if size is not None for atom in _symbols(size)}
        open_sizes.update(_extra_lengths(variant, siblings))
        if not all(is_free(outline, condition) for condition in variant.path):
            open_sizes.update(s for s in _symbols(trial.values) if _belongs_to_an_object(s))
        values = _without(trial.values, dict.fromkeys(open_sizes, UNKNOWN))
        return bool(Trial.run(self._site, self._rule, values).outcome.failure)


def _path(variants: tuple[Variant, ...]) -> Path:
    return tuple(condition for variant in variants for condition in variant.path)


def _is_certain(variants: tuple[Variant, ...]) -> bool:
    """Two choices that were made apart may never come together."""
    choices = [{condition.question for condition in variant.path} for variant in variants]
    return all(variant.certain for variant in variants) and set().union(*choices) in choices


def _is_shaped(typ: Type) -> bool:
    return has_spec(typ) or (isinstance(typ, Instance) and layer_base(typ.type) is not None)


def _extra_lengths(variant: Variant, siblings: list[Variant]) -> Iterator[Symbol]:
    """The `P` of `P + T` on another path, where this one has `T`: without a cache, it is 0."""
    if not is_tensor(variant.type):
        return
    own = as_spec(variant.type).shape
    for other in (as_spec(s.type).shape for s in siblings if is_tensor(s.type)):
        for short, long in zip(own, other, strict=False):
            if len(own) == len(other) and never_negative(long - short):
                yield from set(_symbols(long)) - set(_symbols(short))


def _belongs_to_an_object(size: Symbol) -> bool:
    """Whether it is fixed when an object is built, and so may have set that object's fields."""
    variable = size.origin
    return not size.named and (not isinstance(variable, TypeVarType) or variable.id.raw_id > 0)


def _symbols(value: object) -> Iterator[Symbol]:
    if isinstance(value, Poly):
        yield from (atom for atom in atoms(value) if isinstance(atom, Symbol))
    elif isinstance(value, Spec):
        yield from _symbols((value.dtype, *value.shape))
    elif isinstance(value, IndexInto):
        yield from _symbols(value.size)
    elif isinstance(value, Layer | tuple):
        for item in value.arguments if isinstance(value, Layer) else value:
            yield from _symbols(item)


def _without(value: object, sizes: dict[Symbol, Dim]) -> Any:
    if isinstance(value, Spec):
        return type(value)(_without(value.dtype, sizes), _without(value.shape, sizes))
    if isinstance(value, IndexInto):
        return replace(value, size=substitute(value.size, sizes))
    if isinstance(value, Layer):
        return Layer(_without(value.arguments, sizes))
    if isinstance(value, tuple):
        return tuple(_without(item, sizes) for item in value)
    return substitute(value, sizes) if isinstance(value, Poly) else value
