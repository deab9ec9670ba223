"""Calls of users' own functions, methods and classes.

mypy compares type arguments by their spelling, and cannot see that `H*K` is 12. So one hook
hides the shapes in a signature from it, and a second matches them itself, with the argument
types that mypy inferred in between. Each argument is inferred once, however deep calls nest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mypy.nodes import ARG_POS, CallExpr, Context, LambdaExpr, MypyFile, SuperExpr
from mypy.plugin import FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import (
    CallableType,
    Instance,
    Overloaded,
    Type,
    TypeVarId,
    TypeVarLikeType,
    TypeVarType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, CallContext, Site
from mypy_plugin._compat.types import (
    any_type,
    bindings,
    erase_typevars,
    expand_type,
    fill_typevars,
    fresh_variable,
    make_simplified_union,
    map_instance_to_supertype,
    nested_types,
)
from mypy_plugin._hooks.annotations import default_of
from mypy_plugin._reporting.verdicts import FAILED, judge
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.functions import apply, signature_of
from mypy_plugin._solver.unify import Callback, Unifier, loosened
from mypy_plugin._types.decode import as_dim, as_spec
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_bounded_by, is_form, is_tensor, members
from mypy_plugin._types.names import DTYPE, INT, in_library
from mypy_plugin._types.scope import carries_sizes, mentions_shapes, names_library, uses_library
from shapely_ad._shapes.dims import UNKNOWN
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.wording import in_context


@dataclass(frozen=True)
class _Hidden:
    """A signature as it was before its shapes were hidden."""

    signature: CallableType
    variables: Sequence[TypeVarLikeType]


class Calls:
    def __init__(self, encode: Encoder, modules: Callable[[str], MypyFile | None]) -> None:
        self._encode = encode
        self._modules = modules
        self._hidden: dict[Context, _Hidden] = {}

    def hide_shapes(self, ctx: FunctionSigContext | MethodSigContext) -> CallableType:
        site, signature = Site(ctx.api, ctx.context), ctx.default_signature
        if not self._is_ours(site, signature):
            return signature
        fresh = {v.id: fresh_variable(v) for v in _shape_variables(signature)}
        others = [variable for variable in signature.variables if variable.id not in fresh]
        renamed = expand_type(signature, fresh)
        hidden = self._hidden[ctx.context] = _Hidden(
            renamed.copy_modified(variables=others), list(fresh.values())
        )
        return renamed.copy_modified(
            arg_types=[self._hide(typ, hidden.variables) for typ in renamed.arg_types],
            ret_type=loosened(renamed.ret_type, hidden.variables, self._encode),
            variables=others,
        )

    def match_shapes(self, ctx: CallContext) -> Type:
        hidden = self._hidden.pop(ctx.context, None)
        site = Site(ctx.api, ctx.context)
        if hidden is None:
            return self._through_super(site) or self._encode.canonical(ctx.default_return_type)
        signature = hidden.signature
        unifier = Unifier(site, self._encode, hidden.variables)
        arguments = site.arguments(ctx, signature.arg_kinds)
        name = (signature.name or "the function").removeprefix("__call__ of ").partition(" of ")[0]
        given = [get_proper_type(a.type) for actuals in arguments for a in actuals]
        specs = tuple(as_spec(typ) for typ in given if has_spec(typ))

        def rule() -> None:
            try:
                self._match(site, unifier, signature, arguments)
                if isinstance(ctx, MethodContext) and _meets_unknown_size(ctx.type, signature):
                    unchecked("a size of the object is int, which the arguments must fit")
            except (ShapeError, DTypeError, IndexError) as error:
                raise type(error)(in_context(name, specs, str(error))) from None

        if not mentions_shapes(signature):
            # With no tensor at stake, sizes that disagree are just ints, as they are to mypy.
            try:
                rule()
            except ShapeError:
                return Unifier(site, self._encode, hidden.variables).substitute(signature.ret_type)
        elif judge(site, rule, lambda problem: in_context(name, specs, problem)) is FAILED:
            return ctx.default_return_type
        result = unifier.substitute(self._with_other_variables(hidden, ctx.default_return_type))
        return as_expected(site, result)

    def _through_super(self, site: Site) -> Type | None:
        """Check `super().method(x)` afresh, as mypy gave no chance to hide its shapes."""
        call = site.context
        if not isinstance(call, CallExpr) or not isinstance(call.callee, SuperExpr):
            return None
        info, name = call.callee.info, call.callee.name
        signature = site.infer(call.callee, None)
        if (
            info is None
            or not isinstance(signature, CallableType)
            or not self._is_ours(site, signature)
        ):
            return None
        site.retract_argument_errors(signature)
        callee: Type = signature
        base = next((base for base in info.mro[1:] if name in base.names), None)
        if base is not None and name == "__call__" and in_library(base.fullname):
            own = fill_typevars(info)
            assert isinstance(own, Instance)
            callee = map_instance_to_supertype(own, base)
        written = zip(call.args, call.arg_kinds, call.arg_names, strict=True)
        arguments = [Argument(site.type_of(node), None, kind, key) for node, kind, key in written]
        return as_expected(site, apply(site, self._encode, Argument(callee), arguments))

    def _is_ours(self, site: Site, signature: CallableType) -> bool:
        if in_library(site.module.fullname) or signature.param_spec() or signature.unpack_kwargs:
            return False
        callee = (
            site.known_type(site.context.callee) if isinstance(site.context, CallExpr) else None
        )
        if isinstance(callee, Overloaded):  # mypy must see the shapes to pick an overload.
            return False
        if mentions_shapes(signature):
            return True
        return carries_sizes(signature) and (
            uses_library(site.module) or self._is_model_class(signature)
        )

    def _is_model_class(self, signature: CallableType) -> bool:
        """Whether this builds a class from a module that uses the library."""
        if not signature.is_type_obj():
            return False
        module = self._modules(signature.type_object().module_name)
        return module is not None and names_library(module)

    def _hide(self, typ: Type, variables: Sequence[TypeVarLikeType]) -> Type:
        def hide(member: Type) -> Type:
            if member in variables and is_bounded_by(member, INT):
                assert isinstance(member, TypeVarType)
                return member.upper_bound
            if is_form(member):
                return self._encode.instance(INT)
            return loosened(member, variables, self._encode)

        if isinstance(typ, UnpackType):
            hidden = get_proper_type(loosened(typ.type, variables, self._encode))
            return hidden.args[0] if isinstance(hidden, Instance) else UnpackType(hidden)
        parts = members(typ)
        hidden_parts = [hide(member) for member in parts]
        return typ if hidden_parts == parts else make_simplified_union(hidden_parts)

    def _match(
        self, site: Site, unifier: Unifier, signature: CallableType, arguments: list[list[Argument]]
    ) -> None:
        parameters = zip(signature.arg_types, signature.arg_names, arguments, strict=True)
        for number, (declared, name, actuals) in enumerate(parameters, 1):
            label = f'"{name}"' if name else f"argument {number}"
            if isinstance(declared, UnpackType) and unifier.concerns(declared):
                unifier.match_items([declared], [self._item(a) for a in actuals], label)
            for argument in actuals or self._default(signature, name):
                unifier.match(declared, argument, label)
        unifier.equations.solve()
        others = {variable.id for variable in signature.variables}
        while unifier.callbacks:
            self._match_callback(site, unifier, unifier.callbacks.pop(0), others)
            unifier.equations.solve()
        unifier.equations.verify()
        unifier.check_bounds()

    def _item(self, argument: Argument) -> Type:
        if not argument.kind.is_star() or isinstance(argument.type, UnpackType):
            return argument.type
        return UnpackType(self._encode.instance("builtins.tuple", argument.type))

    def _default(self, signature: CallableType, name: str | None) -> list[Argument]:
        if name is None or not signature.is_type_obj():
            return []
        default = default_of(signature.type_object(), name, self._encode)
        return [] if default is None else [Argument(default)]

    def _match_callback(
        self, site: Site, unifier: Unifier, callback: Callback, others: set[TypeVarId]
    ) -> None:
        """Call the function with what the callee will pass it, and match what it returns."""
        declared, function = callback.declared, callback.argument
        own = signature_of(function.type)
        if own is not None and (own.variables or isinstance(function.expression, LambdaExpr)):
            own = None
        if own is not None:
            for formal, actual in zip(declared.arg_types, own.arg_types, strict=False):
                if not unifier.is_settled(formal):
                    unifier.match(formal, Argument(actual), callback.label)
            unifier.equations.solve()
        positional = all(kind == ARG_POS for kind in declared.arg_kinds)
        if positional and all(map(unifier.is_settled, declared.arg_types)):
            types = (erase_typevars(unifier.substitute(t), others) for t in declared.arg_types)
            result = apply(site, self._encode, function, [Argument(t) for t in types])
        else:
            result = any_type() if own is None else own.ret_type
        unifier.match(declared.ret_type, Argument(result), f"the result of {callback.label}")

    def _with_other_variables(self, hidden: _Hidden, inferred: Type) -> Type:
        """The return type, with what mypy inferred for the type variables that are not dims."""
        declared = hidden.signature.ret_type
        others = {variable.id for variable in hidden.signature.variables}
        if not any(
            isinstance(t, TypeVarLikeType) and t.id in others for t in nested_types(declared)
        ):
            return declared
        template = loosened(declared, hidden.variables, self._encode)
        found = {v.id: value for v, value in bindings(template, inferred) if v.id in others}
        return erase_typevars(expand_type(declared, found), others)


def _meets_unknown_size(owner: Type, signature: CallableType) -> bool:
    """In the methods of a `Block[int]`, a parameter's `int` may stand for that one size."""
    if not isinstance(instance := get_proper_type(owner), Instance):
        return False
    pairs = zip(instance.type.defn.type_vars, instance.args, strict=False)
    if not any(
        is_bounded_by(variable, INT) and as_dim(size) == UNKNOWN for variable, size in pairs
    ):
        return False
    parts = (part for typ in signature.arg_types for part in nested_types(typ))
    return any(is_tensor(part) and UNKNOWN in as_spec(part).shape for part in parts)


def _shape_variables(signature: CallableType) -> list[TypeVarLikeType]:
    """The signature's variables that stand for dims or dtypes, and that an argument can set."""
    parts = [part for typ in signature.arg_types for part in nested_types(typ)]
    shapes = [part for part in (*parts, *nested_types(signature.ret_type)) if is_tensor(part)]
    in_shapes = {
        t.id for shape in shapes for t in nested_types(shape) if isinstance(t, TypeVarLikeType)
    }
    in_parameters = {part.id for part in parts if isinstance(part, TypeVarLikeType)}
    return [
        variable
        for variable in signature.variables
        if variable.id in in_parameters
        and not (isinstance(variable, TypeVarType) and variable.values)
        and (
            variable.id in in_shapes
            or is_bounded_by(variable, INT)
            or is_bounded_by(variable, DTYPE)
        )
    ]
