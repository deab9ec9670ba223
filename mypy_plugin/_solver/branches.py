"""Checking an op or a call against each shape that can reach it.

A path on which it fails is an error only if some run surely takes that path. The tests of one
function often go together in ways that no type shows, and then it is left to run time.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from mypy.nodes import Expression
from mypy.types import Instance, Type, TypeVarType

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import expressions_in
from mypy_plugin._flow.conditions import Condition, Path, are_compatible
from mypy_plugin._flow.facts import facts_at, narrowed_type
from mypy_plugin._flow.outline import outline_of
from mypy_plugin._flow.variants import (
    MAX_VARIANTS,
    Variant,
    comes_round,
    is_free,
    is_one_of_unlike_stages,
    is_plausible,
    remember,
    variants_of,
)
from mypy_plugin._reporting.verdicts import STAGES_MUST_FIT, Outcome
from mypy_plugin._types.decode import as_spec, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_tensor, layer_base, members
from mypy_plugin._types.written import size_of
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Poly, Symbol, Unknown, atoms
from shapely_ad._shapes.dtypes import DType, Float, IndexInto, Integer
from shapely_ad._shapes.facts import assuming
from shapely_ad._shapes.proofs import equal, is_named, never_negative
from shapely_ad._shapes.values import Layer, Spec, join

_ABSTRACT = DType, Float, Integer


@dataclass(slots=True)
class Trial:
    """One run of a rule, on the values that one variant of each operand gives."""

    values: tuple[object, ...]
    outcome: Outcome
    variants: tuple[Variant, ...] = ()


# Runs the rule with the types that the site supposes, under the facts of the path.
Run = Callable[[Site, Path], list[Trial]]


def is_vague(values: tuple[object, ...]) -> bool:
    """Whether any value may be the join of several, or be narrowed by a test."""
    for value in values:
        if isinstance(value, int | Poly):
            continue
        if isinstance(value, Spec):
            dtype = value.dtype
            if dtype in _ABSTRACT or is_vague(value.shape):
                return True
            value = dtype.size if isinstance(dtype, IndexInto) else None
        parts = value.arguments if isinstance(value, Layer) else value
        if is_vague(parts) if isinstance(parts, tuple) else _is_open(value):
            return True
    return False


def _is_open(value: object) -> bool:
    return isinstance(value, Unknown) and getattr(value, "symbol", None) is None


class Branches:
    def __init__(
        self, site: Site, encode: Encoder, operands: Iterable[tuple[Expression, Type]], run: Run
    ) -> None:
        self._site, self._encode, self._run = site, encode, run
        self.takes_on_trust = False
        self._options: dict[Expression, list[Variant]] = {}
        # An `int` in another operand may have varied with the branch, and so fit each time.
        self._lenient: dict[Expression, Type] = {}
        for node, typ in operands:
            if any(map(_is_shaped, members(typ))):
                found = [self._narrowed(node, v) for v in variants_of(site, node, typ)]
                if len({variant.type for variant in found}) > 1:
                    self._options[node] = found
                elif is_tensor(only := found[0].type):
                    self._site = self._site.supposing({node: only}) if only != typ else self._site
                    spec = as_spec(only)
                    if UNKNOWN in spec.shape:
                        shape = tuple(ANY if dim == UNKNOWN else dim for dim in spec.shape)
                        self._lenient[node] = encode.tensor(Spec(spec.dtype, shape))

    def trials(self) -> list[Trial]:
        """The runs to report: one for each path, a sure failure alone, or those of the join."""
        if not self._options or math.prod(map(len, self._options.values())) > MAX_VARIANTS**2:
            return self._run(self._site, ())
        combinations = itertools.product(*self._options.values())
        trials = [t for c in combinations if are_compatible(_path(c)) for t in self._on_path(c)]
        failed = [trial for trial in trials if trial.outcome.failure]
        if not failed:
            return trials or self._run(self._site, ())
        if sure := self._sure_failure(trials, failed):
            return [sure]
        passed = [trial for trial in trials if not trial.outcome.failure]
        claim = f"one branch fits only for some sizes, if it gets here: {failed[0].outcome.failure}"
        if not passed or is_one_of_unlike_stages(self._site):
            # A loop may end before it has shown every shape, so only their join is safe.
            claim = STAGES_MUST_FIT if passed else claim
            joined = self._run(self._site, ())
            passed = passed if passed and joined[0].outcome.failure else joined
        passed[0].outcome.findings["shape-unchecked"] = f"left to run time: {claim}"
        self.takes_on_trust = True
        return passed

    def joined(self, trials: list[Trial], results: list[object]) -> object:
        """What is true of every result. On the path where `n == m`, an `N` is an `M` too."""
        whole = join(results)
        specs = [result for result in results if isinstance(result, Spec)]
        if len(specs) == len(trials) > 1 and isinstance(whole, Spec) and UNKNOWN in whole.shape:
            for candidate in dict.fromkeys(specs):
                if all(map(partial(self._is_alike, candidate), trials, specs)):
                    return Spec(whole.dtype, candidate.shape)
        return whole

    def remember(self, shown: Type, trials: list[Trial], results: list[object]) -> None:
        """Keep the result of each path, for the ops that follow."""
        variants = [
            Variant(
                self._encode.tensor(result),
                _path(t.variants),
                _is_certain(t.variants),
                tuple(c for variant in t.variants for c in variant.made_under),
            )
            for t, result in zip(trials, results, strict=True)
            if isinstance(result, Spec) and t.variants
        ]
        if len(variants) == len(trials) and is_vague((as_value(shown),)):
            remember(self._site, shown, variants)

    def _narrowed(self, node: Expression, variant: Variant) -> Variant:
        if not is_tensor(variant.type):
            return variant
        return replace(variant, type=narrowed_type(self._site, self._encode, node, variant.type))

    def _on_path(self, variants: tuple[Variant, ...], lenient: bool = False) -> list[Trial]:
        types = dict(zip(self._options, (variant.type for variant in variants), strict=True))
        trials = self._run(
            self._site.supposing({**self._lenient, **types} if lenient else types), _path(variants)
        )
        return [replace(trial, variants=variants) for trial in trials]

    def _is_alike(self, wanted: Spec, trial: Trial, result: Spec) -> bool:
        with assuming(facts_at(self._site, _path(trial.variants))):
            return len(result.shape) == len(wanted.shape) and all(
                a == b or (equal(a, b) and not is_named(b))
                for a, b in zip(result.shape, wanted.shape, strict=True)
            )

    def _sure_failure(self, trials: list[Trial], failed: list[Trial]) -> Trial | None:
        if len(failed) == len(trials) and all(self._fails(t.variants) for t in failed):
            return failed[0]
        if is_one_of_unlike_stages(self._site):
            return None
        is_doubtful = any(not variant.certain for variant in failed[0].variants)
        if is_doubtful and all(t.outcome.failure for t in self._run(self._site, ())):
            return failed[0]  # Nothing speaks for this path, and the join does not fit either.
        for place, (node, siblings) in enumerate(self._options.items()):
            for variant in siblings:
                own = [trial for trial in trials if trial.variants[place] is variant]
                is_taken = (
                    is_plausible(self._site, variant.path)
                    if variant.certain
                    else comes_round(self._site, node, variant.type)
                )
                if (
                    own
                    and is_taken
                    and all(self._fails_surely(trial, place, siblings) for trial in own)
                ):
                    return own[0]
        return None

    def _fails_surely(self, trial: Trial, place: int, siblings: list[Variant]) -> bool:
        """Whether it fails even if the sizes that decided the path make the branches agree."""
        variant = trial.variants[place]
        if not trial.outcome.failure or not is_tensor(variant.type):
            return bool(trial.outcome.failure) and self._fails(trial.variants)
        spec, decides = as_spec(variant.type), self._decider(variant)
        shape = list(spec.shape)
        for other in (
            as_spec(sibling.type).shape for sibling in siblings if is_tensor(sibling.type)
        ):
            for axis, pair in enumerate(zip(spec.shape, other, strict=False)):
                if len(other) == len(shape) and _may_agree(*pair, decides):
                    shape[axis] = ANY
        lenient = replace(variant, type=self._encode.tensor(Spec(spec.dtype, tuple(shape))))
        return self._fails((*trial.variants[:place], lenient, *trial.variants[place + 1 :]))

    def _fails(self, variants: tuple[Variant, ...]) -> bool:
        return any(trial.outcome.failure for trial in self._on_path(variants, lenient=True))

    def _decider(self, variant: Variant) -> Callable[[Symbol], bool]:
        """Tells the sizes on which the tests of a variant's path may depend.

        An object may lack a layer, or skip a step, just when two of its sizes agree. What it
        computes under a plain flag has no such excuse.
        """
        parts = (part for c in variant.path for part in expressions_in(c.test))
        sizes = (size_of(self._site, part) for part in parts)
        tested = {symbol for size in sizes if size is not None for symbol in _symbols(size)}
        computed = {condition.question for condition in variant.made_under}
        has_state = any(
            not is_free(outline_of(self._site), c)
            and (c.question not in computed or _tests_none(c))
            for c in variant.path
        )
        return lambda size: size in tested or (has_state and _belongs_to_an_object(size))


def _tests_none(condition: Condition) -> bool:
    return any(getattr(part, "name", "") == "None" for part in expressions_in(condition.test))


def _may_agree(own: Dim, other: Dim, decides: Callable[[Symbol], bool]) -> bool:
    apart = _symbols(own) ^ _symbols(other)
    # Where this path has T and the one with a cache has P + T, there is no P: it is 0.
    lacks_a_part = _symbols(own) < _symbols(other) and never_negative(other - own)
    return bool(apart) and (lacks_a_part or all(map(decides, apart)))


def _symbols(dim: Dim) -> set[Symbol]:
    return {atom for atom in atoms(dim) if isinstance(atom, Symbol)}


def _belongs_to_an_object(size: Symbol) -> bool:
    """Whether it is fixed when an object is built, and so may have set that object's fields."""
    variable = size.origin
    return not size.named and (not isinstance(variable, TypeVarType) or variable.id.raw_id > 0)


def _path(variants: tuple[Variant, ...]) -> Path:
    return tuple(condition for variant in variants for condition in variant.path)


def _is_certain(variants: tuple[Variant, ...]) -> bool:
    """Two choices that were made apart may never come together."""
    choices = [{condition.question for condition in variant.path} for variant in variants]
    return all(variant.certain for variant in variants) and set().union(*choices) in choices


def _is_shaped(typ: Type) -> bool:
    return has_spec(typ) or (isinstance(typ, Instance) and layer_base(typ.type) is not None)
