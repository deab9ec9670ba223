"""Whether a function or an object does what a `Callable`, a protocol or a base class declares.

A layer's signature says nothing of its shapes, and mypy does no arithmetic on the others. So the
value is called with what the declaration would pass it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from mypy.nodes import ARG_NAMED, TypeInfo
from mypy.types import CallableType, Instance, ProperType, Type

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.trials import probe
from mypy_plugin._compat.types import (
    fill_typevars,
    is_subtype,
    map_instance_to_supertype,
    nested_types,
)
from mypy_plugin._flow.facts import facts_at
from mypy_plugin._solver.functions import apply, signature_of
from mypy_plugin._solver.outlines import loosened
from mypy_plugin._solver.spelling import Speller, claims_a_shape
from mypy_plugin._types.decode import as_spec, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, layer_base
from mypy_plugin._types.scope import mentions_shapes
from shapely_ad._shapes.dims import UNKNOWN, UNKNOWN_AXES
from shapely_ad._shapes.dtypes import show_dtype
from shapely_ad._shapes.facts import assuming
from shapely_ad._shapes.values import Spec
from shapely_ad._shapes.wording import show_shape

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__replace__")


@dataclass(frozen=True)
class Conformance:
    failure: str | None = None
    open_claim: str | None = None
    fits_otherwise: bool = True
    """Whether mypy accepts all of it but the shapes."""

    @property
    def holds(self) -> bool:
        return self.failure is None and self.fits_otherwise


class Conformer:
    def __init__(self, site: Site, encode: Encoder) -> None:
        self._site, self._encode = site, encode

    def check(self, found: ProperType, wanted: ProperType) -> Conformance | None:
        """None if the declaration has no shapes in it."""
        results, others_fit = [], True
        for own, declared in self._members(found, wanted):
            if own is None or declared is None:
                others_fit = False
            elif isinstance(declared, CallableType) and mentions_shapes(declared):
                results.append(self._as_function(own, declared))
            elif mentions_shapes(declared):
                results.append(self._as_value(own, declared))
            else:
                others_fit = others_fit and is_subtype(own, declared)
        if not results:
            return None
        return Conformance(
            next((result.failure for result in results if result.failure), None),
            next((result.open_claim for result in results if result.open_claim), None),
            others_fit and all(result.fits_otherwise for result in results),
        )

    def overrides(self, info: TypeInfo, name: str) -> Iterator[tuple[TypeInfo, Conformance]]:
        """How a method or a field keeps to the one of each base class that it replaces."""
        for base in info.mro[1:] if name not in _CONSTRUCTORS else ():
            if name not in base.names:
                continue
            owner = fill_typevars(info)
            if not isinstance(owner, Instance):
                return
            inherited = map_instance_to_supertype(owner, base)
            own, declared = (self._site.member(t, name) for t in (owner, inherited))
            if own is None or declared is None:
                continue
            if name == "__call__" and layer_base(base) is base and isinstance(own, CallableType):
                yield base, self._as_layer(own, inherited)
            elif isinstance(declared, CallableType) and mentions_shapes(declared):
                yield base, self._as_function(own, declared)
            elif mentions_shapes(declared):
                yield base, self._as_value(own, declared)

    def _members(
        self, found: ProperType, wanted: ProperType
    ) -> Iterator[tuple[ProperType | None, ProperType | None]]:
        if not isinstance(wanted, Instance):
            yield found, wanted
            return
        for name in wanted.type.protocol_members:
            own = self._site.member(found, name) if isinstance(found, Instance) else None
            yield found if name == "__call__" else own, self._site.member(wanted, name)

    def _as_function(self, own: ProperType, declared: CallableType) -> Conformance:
        signature = signature_of(own)
        if signature is None:
            return Conformance(fits_otherwise=is_subtype(own, declared))
        if any(kind.is_star() for kind in declared.arg_kinds):
            is_open = claims_a_shape(declared.ret_type) and not claims_a_shape(signature.ret_type)
            claim = "it is not known with which arguments it is called" if is_open else None
            return Conformance(None, claim, is_subtype(own, declared))
        parameters = zip(
            map(self._encode.canonical, declared.arg_types),
            declared.arg_kinds,
            declared.arg_names,
            strict=True,
        )
        arguments = [
            Argument(typ, None, ARG_NAMED, name) if kind.is_named() else Argument(typ)
            for typ, kind, name in parameters
        ]
        fits = is_subtype(*(loosened(f, f.variables, self._encode) for f in (signature, declared)))
        result = self._call(own, arguments, declared.ret_type)
        return replace(result, fits_otherwise=fits and result.fits_otherwise)

    def _as_layer(self, own: CallableType, layer: Instance) -> Conformance:
        """A subclass may well change what its layer gives. It is then no stand-in for it."""
        result = self._call(layer, [Argument(typ) for typ in own.arg_types[:1]], own.ret_type)
        if result.failure is None and claims_a_shape(own.ret_type):
            return Conformance(None, result.open_claim, fits_otherwise=False)
        claim = "it must give the layer's own shape wherever it is typed as that layer"
        return Conformance(None, claim, fits_otherwise=False)

    def _call(self, function: Type, arguments: list[Argument], wanted: Type) -> Conformance:
        site, encode = self._site, self._encode
        result, errors, claims = probe(
            site, lambda: apply(site, encode, Argument(function), arguments)
        )
        if errors:
            return Conformance(errors[0])
        found = self._as_value(result, wanted)
        return replace(found, open_claim=next(iter(claims), found.open_claim))

    def _as_value(self, result: Type, declared: Type) -> Conformance:
        speller, wanted = Speller(self._encode), self._encode.canonical(declared)
        result = self._encode.canonical(result)
        with assuming(facts_at(self._site)):
            fits = is_subtype(speller.respell(result, wanted), wanted)
        mismatch = f"it gives {self._shown(result)} where {self._shown(wanted)} is declared"
        if fits or not mentions_shapes(wanted):
            return Conformance(None, mismatch if speller.trusts else None)
        if _has_open_sizes(result):
            return Conformance(None, mismatch, is_subtype(result, declared))
        return Conformance(mismatch)

    def _shown(self, typ: Type) -> str:
        if isinstance(value := as_value(typ), Spec):
            return f"{show_dtype(value.dtype)} {show_shape(value.shape)}"
        return self._site.show(typ)


def _has_open_sizes(typ: Type) -> bool:
    shapes = (as_spec(part).shape for part in nested_types(typ) if has_spec(part))
    return any(UNKNOWN in shape or UNKNOWN_AXES in shape for shape in shapes)
