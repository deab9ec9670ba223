"""Hooks for semantic analysis: annotations and axis declarations."""

from __future__ import annotations

from mypy.nodes import TypeInfo
from mypy.plugin import AnalyzeTypeContext, ClassDefContext
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    NoneType,
    RawExpressionType,
    Type,
    TypeOfAny,
    UnboundType,
    get_proper_type,
)

from mypy_plugin._compat.semantic import (
    in_type_statement,
    module_being_analysed,
    variables_written_only_in,
)
from mypy_plugin._compat.types import generic_in, has_placeholder, nested_types
from mypy_plugin._hooks.defaults import record_parameters
from mypy_plugin._reporting.codes import SHAPE
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import FORMS, INT, WITH_SPEC, in_library
from mypy_plugin._types.scope import (
    uses_library,
    variables_in,
    variables_in_shapes,
)
from shapely_ad._shapes.axis import subclass_refusal


class Annotations:
    def __init__(self, encode: Encoder) -> None:
        self._encode = encode
        self._handing_back = False
        self._depth = 0

    @property
    def is_nested(self) -> bool:
        """Whether mypy is analysing the arguments of an annotation that a hook gave back."""
        return self._depth > 0

    def hands_back(self) -> bool:
        """True once, when a hook has just given its annotation back for mypy's own analysis."""
        handing_back, self._handing_back = self._handing_back, False
        return handing_back

    def generic(self, fullname: str, ctx: AnalyzeTypeContext) -> Type:
        """A class or alias that takes dims: let plain ints in, and work out the arithmetic."""
        written = ctx.type
        if in_library(fullname) or uses_library(module_being_analysed(ctx)):
            written = written.copy_modified(args=[self._literal(arg) for arg in written.args])
        analysed = self._hand_back(written, ctx)
        if _is_unfinished(analysed):
            return analysed
        if fullname in WITH_SPEC and isinstance(tensor := get_proper_type(analysed), Instance):
            for dim in tensor.args[1:]:
                _check_dim(dim, ctx)
        if not written.args:
            return analysed
        canonical = _generalised(self._encode.canonical(analysed), ctx)
        # mypy 2.0 garbles a variadic instance that is the whole target of a `type` statement.
        return self._encode.behind_alias(canonical) if in_type_statement(ctx) else canonical

    def variable(self, ctx: AnalyzeTypeContext) -> Type:
        """A type variable by itself, which may be that of a parameter with an `sa.default`."""
        record_parameters(self._encode, ctx)
        return self._hand_back(ctx.type, ctx)

    def function(self, ctx: AnalyzeTypeContext) -> Type:
        return _generalised(self._hand_back(ctx.type, ctx), ctx)

    def operator(self, name: str, ctx: AnalyzeTypeContext) -> Type:
        """`Add[A, B]` and its kin."""
        operands = [ctx.api.analyze_type(self._literal(arg)) for arg in ctx.type.args]
        if name in ("Given", "OrAny"):
            return operands[0]
        if len(operands) != 2:
            ctx.api.fail(f"{name} takes two dims, as in {name}[A, B]", ctx.context, code=SHAPE)
            return AnyType(TypeOfAny.from_error)
        form = self._encode.instance(f"{FORMS}.{name}", *operands)
        if _is_unfinished(form):
            return form
        for operand in operands:
            _check_dim(operand, ctx, may_be_negative=True)
        if name == "Div" and get_proper_type(operands[1]) == self._encode.literal(0):
            ctx.api.fail("Div divides by zero", ctx.context, code=SHAPE)
        return self._encode.canonical(form)

    def _hand_back(self, written: UnboundType, ctx: AnalyzeTypeContext) -> Type:
        self._handing_back = True
        self._depth += 1
        try:
            return ctx.api.analyze_type(written)
        finally:
            self._handing_back = False
            self._depth -= 1

    def _literal(self, written: Type) -> Type:
        if isinstance(written, RawExpressionType) and type(written.literal_value) is int:
            return self._encode.literal(written.literal_value)
        return written


def refuse_axis_subclass(base: TypeInfo, ctx: ClassDefContext) -> None:
    ctx.api.fail(subclass_refusal(ctx.cls.name, base.name), ctx.cls, code=SHAPE)


def _generalised(analysed: Type, ctx: AnalyzeTypeContext) -> Type:
    """A `Callable` parameter, made generic in the dims that nothing else in the signature has.

    mypy takes those to be fixed by the caller, but then the callee would have no tensor to call
    the function with. An activation's `*S` is meant to be fixed anew at each call.
    """
    function = get_proper_type(analysed)
    if not isinstance(function, CallableType) or not (dims := variables_in_shapes(function)):
        return analysed
    own = dims & variables_written_only_in(ctx)
    if not own or not own <= variables_in(*function.arg_types) or _is_unfinished(function):
        return analysed
    return generic_in(function, own)


def _is_unfinished(typ: Type) -> bool:
    """Whether mypy has yet to resolve a name in the type, and so will analyse it again."""
    return has_placeholder(typ) or any(isinstance(t, UnboundType) for t in nested_types(typ))


def _check_dim(dim: Type, ctx: AnalyzeTypeContext, may_be_negative: bool = False) -> None:
    match get_proper_type(dim):
        case LiteralType(value=int(size)) if size >= 0 or may_be_negative:
            return
        case Instance(type=info) if not info.mro or info.has_base(INT) or info.fallback_to_any:
            return
        case LiteralType(value=value):
            shown = repr(value)
        case Instance(type=info):
            shown = info.name
        case NoneType():
            shown = "None"
        case _:
            return
    ctx.api.fail(
        f"{shown} is not a dim. Write a size, a type variable, a subclass of sa.Axis, "
        "or int for a size that is known only at run time",
        ctx.context,
        code=SHAPE,
    )
