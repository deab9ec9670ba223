"""Matching all the arguments of a call against its signature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mypy.types import Instance, Type, UnionType, UnpackType

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import nested_types
from mypy_plugin._solver.callbacks import match_callback
from mypy_plugin._solver.signatures import Template
from mypy_plugin._solver.solution import Solution
from mypy_plugin._solver.unify import Unifier
from mypy_plugin._types.decode import as_spec, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, members
from mypy_plugin._types.scope import mentions_shapes
from shapely_ad._shapes.dims import UNKNOWN
from shapely_ad._shapes.solving import Trouble, attempt

# The actual arguments of each parameter.
Arguments = Sequence[Sequence[Argument]]


class Matcher:
    def __init__(self, site: Site, encode: Encoder, template: Template) -> None:
        self._site = site
        self._encode = encode
        self._template = template
        self._signature = template.signature

    def solutions(self, arguments: Arguments) -> Sequence[Solution]:
        """The dims of the call: one set, unless no one set covers every member of a union."""
        branches = [self._solve(branch) for branch in self._branches(arguments)]
        if not branches:
            return [self._solve(arguments)]
        # A result for each branch would never settle in a loop, as their join does.
        joined: list[Unifier] = []
        trouble = attempt(lambda: joined.append(self._solve(arguments)))
        return joined if trouble < Trouble.REFUTED else branches

    def blank(self) -> Unifier:
        """The dims of a call of which nothing is known."""
        return Unifier(self._site, self._encode, self._template.unknowns)

    def _branches(self, arguments: Arguments) -> list[Arguments]:
        """The call with each member of a union, if no other argument can have varied with it."""
        given = [argument for actuals in arguments for argument in actuals]
        unions = [a for a in given if sum(map(mentions_shapes, members(a.type))) > 1]
        if len(unions) != 1:
            return []
        concerns, union = self.blank().concerns, unions[0]
        for declared, actuals in zip(self._signature.arg_types, arguments, strict=True):
            if concerns(declared) and any(a is not union and _varies(a.type) for a in actuals):
                return []
        return [
            [
                [replace(a, type=m, expression=None) if a is union else a for a in actuals]
                for actuals in arguments
            ]
            for m in members(union.type)
        ]

    def _solve(self, arguments: Arguments) -> Unifier:
        unifier, signature = self.blank(), self._signature
        parameters = zip(signature.arg_types, signature.arg_names, arguments, strict=True)
        for number, (declared, name, actuals) in enumerate(parameters, 1):
            label = f'"{name}"' if name else f"argument {number}"
            if isinstance(declared, UnpackType) and unifier.concerns(declared):
                unifier.match_items([declared], [self._item(a) for a in actuals], label)
            for argument in actuals:
                unifier.match(declared, argument, label)
        unifier.solve()
        while unifier.callbacks:
            match_callback(self._site, self._encode, unifier, self._template)
            unifier.solve()
        unifier.verify()
        return unifier

    def _item(self, argument: Argument) -> Type:
        if not argument.kind.is_star() or isinstance(argument.type, UnpackType):
            return argument.type
        return UnpackType(self._encode.instance("builtins.tuple", argument.type))


def _varies(typ: Type) -> bool:
    """Whether a type has a size that may differ from one branch to another."""
    return any(
        UNKNOWN in as_spec(part).shape if has_spec(part) else _is_varying_size(part)
        for part in nested_types(typ)
    )


def _is_varying_size(typ: Type) -> bool:
    return isinstance(typ, Instance | UnionType) and as_value(typ) == UNKNOWN
