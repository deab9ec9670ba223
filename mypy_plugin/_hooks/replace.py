"""`sa.replace`: the copy has the original's class, so what it holds must suit that class."""

from __future__ import annotations

from mypy.nodes import ARG_NAMED, ARG_POS, Expression
from mypy.plugin import FunctionContext, FunctionSigContext
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    ProperType,
    Type,
    TypedDictType,
    TypeVarType,
    get_proper_type,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import any_type, make_simplified_union
from mypy_plugin._reporting.verdicts import judge
from mypy_plugin._solver.conformance import Conformer
from mypy_plugin._solver.containers import written_items
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.fitting import FIX, MISFITS, need_fit
from mypy_plugin._solver.functions import remembering_lambda
from mypy_plugin._solver.records import Record, unknown_sizes
from mypy_plugin._solver.spelling import is_behaviour
from mypy_plugin._types.decode import as_spec
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_tensor, layer_base, members
from mypy_plugin._types.names import MODULE
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.promotion import same_dtype


def free_the_original(encode: Encoder, ctx: FunctionSigContext) -> CallableType:
    """The type that is expected of the copy may have other sizes than the original's."""
    signature = ctx.default_signature
    anything = [encode.instance("builtins.object")] * len(signature.arg_types)
    return signature.copy_modified(arg_types=anything, ret_type=any_type(), variables=[])


def replace_fields(encode: Encoder, ctx: FunctionContext) -> Type:
    site = Site(ctx.api, ctx.context)
    if ctx.arg_kinds[0] != [ARG_POS]:
        return ctx.default_return_type
    original = ctx.arg_types[0][0]

    def rule() -> Type:
        changes = _changes(site, encode, ctx)
        copies = [_copy(site, encode, option, changes) for option in members(original)]
        return make_simplified_union(copies)

    result = judge(site, rule, "replace: {}".format)
    return as_expected(site, result) if isinstance(result, Type) else original


def _changes(site: Site, encode: Encoder, ctx: FunctionContext) -> dict[str, Type]:
    changes: dict[str, Type] = {}
    given = zip(ctx.arg_names[1], ctx.arg_kinds[1], ctx.arg_types[1], ctx.args[1], strict=True)
    for name, kind, typ, node in given:
        if kind == ARG_NAMED and name is not None:
            changes[name] = remembering_lambda(site, _as_written(site, typ, node), node)
        elif isinstance(unpacked := get_proper_type(typ), TypedDictType):
            changes.update(unpacked.items)
        else:
            unchecked("it is not known which fields change")
    return changes


def _as_written(site: Site, typ: Type, node: Expression) -> Type:
    """A display with the type of each of its items, where mypy has joined them."""
    items = written_items(node)
    if not items or not isinstance(display := get_proper_type(typ), Instance):
        return typ
    each = make_simplified_union([_as_written(site, site.type_of(item), item) for item in items])
    return display.copy_modified(args=[*display.args[:-1], each])


def _copy(site: Site, encode: Encoder, original: ProperType, changes: dict[str, Type]) -> Type:
    is_variable = isinstance(original, TypeVarType)
    known = get_proper_type(original.upper_bound) if isinstance(original, TypeVarType) else original
    record = Record.of(site, encode, known)
    if record is None:
        if not isinstance(original, AnyType):
            unchecked(f"the fields of {site.show(original)} are not known")
        return original
    fields = record.fields()
    for name in sorted(changes.keys() - fields.keys()):
        _refuse_unknown(record, name, [*fields], may_be_subclass=is_variable)
    changes = {name: typ for name, typ in changes.items() if name in fields}
    # A tensor is checked against the old one when the program runs, so its sizes stay.
    resizable = {
        n: typ for n, typ in changes.items() if not any(map(is_tensor, members(fields[n])))
    }
    free = record.variables_in(resizable) - record.variables_in(fields.keys() - resizable.keys())
    copy = record if is_variable or not free else record.solved_for(resizable, free)
    if (record.variables_in(resizable) - free) & unknown_sizes(record.instance):
        unchecked("a size that other fields share is int, which the new value must fit")
    declared = copy.fields()
    for name, new in changes.items():
        if not _check_behaviour(site, encode, name, declared[name], new):
            _check_field(site, name, declared[name], new)
    return original if is_variable else _without_geometry(copy, changes)


def _refuse_unknown(record: Record, name: str, fields: list[str], may_be_subclass: bool) -> None:
    info = record.instance.type
    if may_be_subclass or info.fullname == MODULE or info.is_abstract or info.fallback_to_any:
        unchecked(f'{info.name} must have a field "{name}"')
    else:
        raise TypeError(
            f'replace: {info.name} has no field "{name}". It has {", ".join(fields) or "none"}'
        )


def _check_behaviour(site: Site, encode: Encoder, name: str, declared: Type, new: Type) -> bool:
    """Check a field that is a function or a protocol with shapes. False if it is neither."""
    wanted = get_proper_type(declared)
    conformance = is_behaviour(wanted) and Conformer(site, encode).check(
        get_proper_type(new), wanted
    )
    if not conformance or not conformance.fits_otherwise:
        return False
    if conformance.failure:
        raise ShapeError(f'replace: the new value cannot serve as "{name}": {conformance.failure}')
    if conformance.open_claim:
        unchecked(f'the new value must serve as "{name}": {conformance.open_claim}')
    return True


def _check_field(site: Site, name: str, declared: Type, new: Type) -> None:
    try:
        need_fit(site, declared, new, f'"{name}"')
        if is_tensor(old := get_proper_type(declared)) and is_tensor(given := get_proper_type(new)):
            # Even where the declared type would allow a change, the running `replace` does not.
            same_shape(as_spec(given).shape, as_spec(old).shape, "the new value", name, FIX)
            same_dtype(as_spec(old).dtype, as_spec(given).dtype)
    except MISFITS as error:
        raise type(error)(f"replace: {error}") from None


def _without_geometry(copy: Record, changes: dict[str, Type]) -> Type:
    """A layer's type may record a static field, as `Conv2d` does its stride in `_Stride`."""
    if (layer := layer_base(copy.instance.type)) is None:
        return copy.type
    stale = [v for v in layer.defn.type_vars if v.name.removeprefix("_").lower() in changes]
    if not stale:
        return copy.type
    unchecked(f"the sizes that this {layer.name} gives are no longer known")
    if layer is not copy.instance.type:
        return any_type()
    return copy.with_arguments({variable.id: any_type() for variable in stale}).type
