"""The checker, at one expression."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from mypy.argmap import ArgTypeExpander
from mypy.checker import TypeChecker
from mypy.errorcodes import ARG_TYPE, MISC, RETURN_VALUE, ErrorCode
from mypy.messages import callable_name, format_type
from mypy.nodes import (
    ARG_POS,
    ArgKind,
    ComparisonExpr,
    Context,
    Expression,
    MypyFile,
    OpExpr,
    TempNode,
)
from mypy.plugin import (
    FunctionContext,
    MethodContext,
)
from mypy.types import (
    CallableType,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    get_proper_type,
)

from mypy_plugin._compat.types import (
    any_type,
)

CallContext = FunctionContext | MethodContext


@dataclass(frozen=True)
class Argument:
    """One actual argument. `expression` is None for one that is not written out by itself."""

    type: Type
    expression: Expression | None = None
    kind: ArgKind = ARG_POS
    name: str | None = None


class Site:
    def __init__(self, api: object, context: Context) -> None:
        self._checker = cast("TypeChecker", api)
        self.context = context

    @property
    def module(self) -> MypyFile:
        return self._checker.tree

    @property
    def expected_type(self) -> ProperType | None:
        """What the surrounding code declares for this expression, as a `return` does."""
        return get_proper_type(self._checker.type_context[-1])

    @property
    def is_returned(self) -> bool:
        """Whether the expected type is that of a `return` in a `def`."""
        checker = self._checker
        if not checker.return_types or checker.expr_checker.in_lambda_expr:
            return False
        return checker.type_context[-1] is get_proper_type(checker.return_types[-1])

    @property
    def function(self) -> str:
        """The full name of the outermost function around here, or else of the module."""
        outermost = self._checker.scope.top_level_function()
        return self.module.fullname if outermost is None else outermost.fullname

    def known_type(self, expression: Expression) -> ProperType | None:
        """The type that mypy has already inferred, which costs no second inference."""
        if isinstance(expression, TempNode):
            return get_proper_type(expression.type)
        return get_proper_type(self._checker.lookup_type_or_none(expression))

    def type_of(self, expression: Expression) -> ProperType:
        return self.known_type(expression) or self.infer(expression, None)

    def infer(self, expression: Expression, expected: Type | None) -> ProperType:
        return get_proper_type(self._checker.get_expression_type(expression, expected))

    def infer_quietly(self, expression: Expression) -> ProperType:
        """The type of an expression that has been checked, as if nothing were expected of it."""
        with self._checker.msg.filter_errors(filter_revealed_type=True):
            return self.infer(expression, None)

    def show(self, typ: Type) -> str:
        return format_type(typ, self._checker.options)

    def report(self, message: str, code: ErrorCode, *, final: bool = True) -> None:
        """Report an error. Unless it is `final`, an operator may still try its other operand."""
        checker = self._checker
        # mypy rejects an overload over any error in its arguments, even over a disabled one.
        if not checker.msg.errors.is_error_code_enabled(code):
            return
        if checker.current_node_deferred or not checker.in_checked_function():
            return
        with self._outside_operator_trial(final):
            checker.fail(message, self.context, code=code)

    def is_silenced(self, code: ErrorCode) -> bool:
        """Whether the configuration or a `type: ignore` hides this code here."""
        lines = range(self.context.line, (self.context.end_line or self.context.line) + 1)
        comments = map(self.module.ignored_lines.get, lines)
        ignored = any(codes is not None and (not codes or code.code in codes) for codes in comments)
        return ignored or not self._checker.msg.errors.is_error_code_enabled(code)

    def explain_return(self, hint: str) -> None:
        """Add a note to the error that mypy is about to give for this returned value."""
        after = Context(self.context.line, self.context.column + 1)  # Messages sort by column.
        with self._outside_operator_trial(True):
            self._checker.note(hint, after, code=RETURN_VALUE)

    def retract_argument_errors(self, callee: CallableType) -> None:
        """Take back what mypy has just said of the argument types in this call."""
        errors = self._checker.msg.errors
        saving = (w._filtered for w in reversed(errors._watchers) if w._filtered is not None)
        reported = next(saving, errors.error_info_map.get(errors.file, []))
        name = callable_name(callee) or ""
        while reported and reported[-1].line >= self.context.line:
            if name not in reported[-1].message or reported[-1].code not in (ARG_TYPE, MISC):
                break
            reported.pop()

    @contextmanager
    def _outside_operator_trial(self, final: bool) -> Iterator[None]:
        """Report past the two filters under which mypy tries `a.__add__(b)`.

        Inside them, any error makes it try `b.__radd__(a)` and then give `Any`. A mere warning
        would lose the shape, and a real error would be followed by another about the `Any`.
        """
        watchers = self._checker.msg.errors._watchers
        trials = watchers[-2:] if final and self._is_operator() else []
        del watchers[len(watchers) - len(trials) :]
        try:
            yield
        finally:
            watchers.extend(trials)

    def _is_operator(self) -> bool:
        return isinstance(self.context, OpExpr | ComparisonExpr)

    def call(self, callee: Type, arguments: Sequence[Argument], name: str) -> Type:
        """Check a call that is not in the source. A plain function goes to hooks as `name`."""
        checker = self._checker.expr_checker
        nodes: list[Expression] = [TempNode(a.type, context=self.context) for a in arguments]
        kinds, names = [a.kind for a in arguments], [a.name for a in arguments]
        where = TempNode(any_type(), context=self.context)
        self._checker.type_context.append(None)
        try:
            callee = checker.transform_callee_type(name, callee, nodes, kinds, where, names)
            return checker.check_call(callee, nodes, kinds, where, names, callable_name=name)[0]
        finally:
            self._checker.type_context.pop()

    def arguments(self, ctx: CallContext, formals: Sequence[ArgKind]) -> list[list[Argument]]:
        """The arguments of each parameter, with `*tuple` and `**typed_dict` taken apart."""
        expander = ArgTypeExpander(self._checker.expr_checker.argument_infer_context())

        def argument(place: int, typ: Type, node: Expression, kind: ArgKind) -> Argument:
            if not kind.is_star():
                return Argument(typ, node)
            whole = get_proper_type(typ)
            name, formal = ctx.callee_arg_names[place], formals[place]
            item = expander.expand_actual_type(typ, kind, name, formal, allow_unpack=True)
            open_ended = formal.is_star() and not isinstance(whole, TupleType | TypedDictType)
            return Argument(item, kind=kind if open_ended else ARG_POS)

        return [
            [argument(place, *actual) for actual in zip(*actuals, strict=True)]
            for place, actuals in enumerate(
                zip(ctx.arg_types, ctx.args, ctx.arg_kinds, strict=True)
            )
        ]
