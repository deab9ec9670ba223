"""Fitting a result to the type that the code around it declares."""

from __future__ import annotations

from mypy.types import Instance, Type, UnionType, get_proper_type

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import any_type, is_subtype, is_subtype_covariantly
from mypy_plugin._solver.stages import among_stages
from mypy_plugin._types.decode import as_spec
from mypy_plugin._types.kinds import is_form, is_tensor, members
from mypy_plugin._types.names import MODULE
from mypy_plugin._types.scope import mentions_shapes
from shapely_ad._shapes.dims import ANY_AXES, UNKNOWN, UNKNOWN_AXES, Shape
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.proofs import equal
from shapely_ad._shapes.wording import show_shape


def as_expected(site: Site, result: Type) -> Type:
    """`result`, in the words of the declared type if only its spelling keeps it from fitting."""
    found, expected = get_proper_type(result), site.expected_type
    is_undeclared = not isinstance(expected, Instance | UnionType)
    if is_undeclared and isinstance(found, Instance) and found.type.has_base(MODULE):
        return among_stages(site, found)
    if expected is None or not isinstance(found, Instance) or not found.args:
        return result
    options = [t for t in members(expected) if isinstance(t, Instance) and t.type is found.type]
    if not options or is_subtype(found, expected):
        return result
    for wanted in options:
        if is_tensor(found) and _equal_dims(found, wanted):
            return found.copy_modified(args=[found.args[0], *wanted.args[1:]])
        # mypy 2.0 lets an unknown shape fit a known one only if the dtype is unknown too.
        is_open = is_tensor(found) and as_spec(found).shape == (ANY_AXES,)
        if is_open and is_subtype(found.args[0], wanted.args[0]):
            return found.copy_modified(args=[any_type(), *found.args[1:]])
        # `c: Config[int, int] = Config(3, 4)` is right without the plugin, and must stay so.
        if not mentions_shapes(wanted) and is_subtype_covariantly(found, wanted):
            return wanted
    returned = is_tensor(found) and len(options) == 1 and site.is_returned
    if returned and (hint := _return_hint(as_spec(found).shape, as_spec(options[0]).shape)):
        site.explain_return(hint)
    return result


def _equal_dims(found: Instance, wanted: Instance) -> bool:
    """Floor divisions have no one canonical form: `N - N // 2` is also `(N + 1) // 2`."""
    if len(found.args) != len(wanted.args) or not any(map(is_form, found.args + wanted.args)):
        return False
    pairs = zip(as_spec(found).shape, as_spec(wanted).shape, strict=True)
    return all(a == b or equal(a, b) for a, b in pairs)


def _return_hint(found: Shape, wanted: Shape) -> str | None:
    """The short form of mypy's own complaint, with the axis at fault and the fix."""
    both = f"this gives {show_shape(found)}, and the function declares {show_shape(wanted)}"
    try:
        same_shape(
            found, wanted, "the result", "the annotation", "Change the code or the annotation"
        )
    except ShapeError as error:
        return f"{both}: {error}" if len(found) == len(wanted) else str(error)
    if found != wanted and (UNKNOWN in found or UNKNOWN_AXES in found):
        return f"{both}. Claim a size that is known only at run time with realize"
    return None
