"""The dtypes and shapes of a function's result, found without calling it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeAlias

from shapely_ad._annotations.patterns import Dense, Items, Pattern, Undefined
from shapely_ad._annotations.scope import scope_of
from shapely_ad._annotations.shape_rule import attached_rule
from shapely_ad._annotations.signature import Args, Kwargs, Signature
from shapely_ad._shapes.dims import Dim, Pack
from shapely_ad._shapes.dtypes import CONCRETE, DTypeVar, decay, show_dtype
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.solving import SpecSolver
from shapely_ad._shapes.user_rules.calling import Specs
from shapely_ad._shapes.values import Spec

Deriver: TypeAlias = Callable[[Args, Kwargs], Specs]


def result_specs(function: Callable[..., object]) -> Deriver:
    """A function from `(args, kwargs)` to the spec of `function`'s result, or a tuple of such.

    It checks the arguments as `checked` does. The result comes from the attached shape rule, or
    else from the annotations, and it is a `TypeError` if they leave any of it open. Call this as
    the function is decorated, while the scopes of its annotations can still be read.
    """
    signature_of = functools.cache(functools.partial(Signature, function, scope_of(function)))
    rule = attached_rule(function)

    def derive(args: Args, kwargs: Kwargs) -> Specs:
        signature = signature_of()
        verdict, args, kwargs = signature.check(args, kwargs)
        if rule is not None:
            return rule(args, kwargs)
        if verdict.derived is None:
            verdict.derived = _derived(signature.name, signature.result, verdict.match.solver)
        return verdict.derived

    return derive


def _derived(name: str, pattern: Pattern, solver: SpecSolver) -> Specs:
    if isinstance(pattern, Items):
        return tuple(_derived(name, item, solver) for item in pattern.items)
    if isinstance(pattern, Undefined):
        raise NameError(f"{name}: cannot read {pattern.text}, its result's type: {pattern.reason}")
    if not isinstance(pattern, Dense):
        raise _left_open(name, "it must be declared a Tensor[...], or a tuple of a fixed number")
    declared = decay(pattern.declared.dtype)
    dtype = solver.dtypes.get(declared.symbol) if isinstance(declared, DTypeVar) else declared
    if dtype is None or dtype not in CONCRETE:
        raise _left_open(name, f"its dtype is {show_dtype(declared)}, which no argument sets")
    shape: list[Dim] = []
    for dim in pattern.declared.shape:
        found = solver.packs.get(dim.symbol) if isinstance(dim, Pack) and dim.symbol else None
        for size in map(solver.equations.resolve, (dim,) if found is None else found):
            if not isinstance(size, int):
                raise _left_open(name, f"its shape has {dim}, which no argument sets")
            if size < 0:
                raise ShapeError(f"{name}: the result has {dim}, which would be {size:d} here")
            shape.append(size)
    return Spec(dtype, tuple(shape))


def _left_open(name: str, reason: str) -> TypeError:
    return TypeError(
        f"{name}: the annotations do not determine the result: {reason}. "
        "Declare it in terms of the arguments, or attach a rule with sa.shape_rule"
    )
