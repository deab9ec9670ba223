"""Which variables of a signature are the plugin's to solve, and what mypy is shown in its place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mypy.types import (
    CallableType,
    Instance,
    Type,
    TypeVarLikeType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.types import (
    expand_type,
    fresh_variable,
    make_simplified_union,
)
from mypy_plugin._solver.outlines import loosened, outline
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_bounded_by, is_form, members
from mypy_plugin._types.names import DTYPE, INT
from mypy_plugin._types.scope import stands_for, variables_in, variables_in_shapes


@dataclass(frozen=True)
class Template:
    """A signature for one call. Its own `variables` are those that are left to mypy."""

    signature: CallableType
    unknowns: Sequence[TypeVarLikeType]


def template_of(signature: CallableType) -> Template:
    fresh = {variable.id: fresh_variable(variable) for variable in _shape_variables(signature)}
    others = [variable for variable in signature.variables if variable.id not in fresh]
    renamed = expand_type(signature, fresh).copy_modified(variables=others)
    return Template(renamed, list(fresh.values()))


def without_shapes(template: Template, encode: Encoder) -> CallableType:
    """The signature in which mypy checks all but the shapes."""
    signature, variables = template.signature, template.unknowns
    return signature.copy_modified(
        arg_types=[_hide(typ, variables, encode) for typ in signature.arg_types],
        ret_type=loosened(signature.ret_type, variables, encode),
    )


def _shape_variables(signature: CallableType) -> list[TypeVarLikeType]:
    """The signature's variables that stand for dims or dtypes, and that an argument can set."""
    if not signature.variables:
        return []
    in_shapes, in_parameters = variables_in_shapes(signature), variables_in(*signature.arg_types)
    return [
        variable
        for variable in signature.variables
        if variable.id in in_parameters
        and (
            variable.id in in_shapes or is_bounded_by(variable, INT) or stands_for(variable, DTYPE)
        )
    ]


def _hide(typ: Type, variables: Sequence[TypeVarLikeType], encode: Encoder) -> Type:
    def hide(member: Type) -> Type:
        if member in variables and stands_for(member, INT):
            assert isinstance(member, TypeVarType)
            return UnionType.make_union(member.values or [member.upper_bound])
        if is_form(member):
            return encode.instance(INT)
        return outline(member, variables, encode)

    if isinstance(typ, UnpackType):
        hidden = get_proper_type(loosened(typ.type, variables, encode))
        return hidden.args[0] if isinstance(hidden, Instance) else UnpackType(hidden)
    parts = members(typ)
    hidden_parts = [hide(member) for member in parts]
    return typ if hidden_parts == parts else make_simplified_union(hidden_parts)
