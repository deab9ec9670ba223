"""The checker, at one expression."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import cast

from mypy.argmap import ArgTypeExpander
from mypy.checker import TypeChecker
from mypy.errorcodes import RETURN_VALUE, ErrorCode
from mypy.messages import format_type
from mypy.nodes import (
    ARG_POS,
    ARG_STAR,
    ARG_STAR2,
    ArgKind,
    ComparisonExpr,
    Context,
    Expression,
    FuncDef,
    FuncItem,
    LambdaExpr,
    MypyFile,
    OpExpr,
    TempNode,
)
from mypy.plugin import (
    FunctionContext,
    MethodContext,
)
from mypy.subtypes import find_member
from mypy.types import (
    AnyType,
    Instance,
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
Routine = FuncItem | MypyFile


class Standing(IntEnum):
    """How much one of mypy's visits to an expression counts. Only the highest kind does."""

    UNTYPED = 0
    TRIAL = 1
    FINAL = 2


# Never changed, but freezing would triple the cost of making one.
@dataclass(unsafe_hash=True, slots=True)
class Argument:
    """One actual argument. `expression` is None for one that is not written out by itself."""

    type: Type
    expression: Expression | None = None
    kind: ArgKind = ARG_POS
    name: str | None = None
    iterable: Expression | None = None
    """The `xs` of `*xs`, of which this is one item or, if `kind` is a star, all."""


class Site:
    def __init__(self, api: object, context: Context) -> None:
        self._checker = cast("TypeChecker", api)
        self.context = context
        self._supposed: Mapping[Expression, Type] = {}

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

    @property
    def routine(self) -> Routine:
        """The outermost function around here, or else the module."""
        routine: Routine = self._checker.tree
        for scope in self._checker.scope.stack:
            if isinstance(scope, FuncDef):
                # For each value of a constrained type variable, mypy checks a copy.
                checked = scope.expanded[-1] if scope.expanded else scope
                if checked is not scope or isinstance(routine, MypyFile):
                    routine = checked
        return routine

    @property
    def is_checked(self) -> bool:
        return self._checker.in_checked_function() and not self._checker.current_node_deferred

    @property
    def is_on_trial(self) -> bool:
        """Whether mypy would throw away an error here, as when it tries out an overload."""
        watchers = self._checker.msg.errors._watchers
        lasting = watchers[:-2] if self._is_operator() else watchers
        return any(
            w.filter_revealed_type or (w._filter is True and w._filtered is None) for w in lasting
        )

    @property
    def in_untyped_lambda(self) -> bool:
        """A lambda is first seen with untyped parameters, and again wherever it is called."""
        lambdas = (f for f in self._checker.scope.stack if isinstance(f, LambdaExpr))
        types = (get_proper_type(a.variable.type) for f in lambdas for a in f.arguments)
        return any(typ is None or isinstance(typ, AnyType) for typ in types)

    @property
    def standing(self) -> Standing:
        if self._checker.expr_checker.in_lambda_expr and self.in_untyped_lambda:
            return Standing.UNTYPED
        return Standing.TRIAL if self.is_on_trial else Standing.FINAL

    @property
    def allows_redefinition(self) -> bool:
        return self._checker.options.allow_redefinition

    @property
    def checks_untyped_defs(self) -> bool:
        return self._checker.options.check_untyped_defs

    def member(self, owner: Instance, name: str) -> ProperType | None:
        return get_proper_type(find_member(name, owner, owner, is_operator=True))

    def at(self, context: Context) -> Site:
        return Site(self._checker, context)

    def supposing(self, types: Mapping[Expression, Type]) -> Site:
        """This site, on a path along which some expressions have narrower types."""
        site = self.at(self.context)
        site._supposed = {**self._supposed, **types}
        return site

    def supposed(self, argument: Argument) -> Argument:
        if argument.expression is None or argument.expression not in self._supposed:
            return argument
        return replace(argument, type=self._supposed[argument.expression])

    def is_enabled(self, code: ErrorCode) -> bool:
        return self._checker.msg.errors.is_error_code_enabled(code)

    def known_type(self, expression: Expression) -> ProperType | None:
        """The type that mypy has already inferred, which costs no second inference."""
        if isinstance(expression, TempNode):
            return get_proper_type(expression.type)
        known = self._supposed.get(expression) or self._checker.lookup_type_or_none(expression)
        return get_proper_type(known)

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
        if not self.is_enabled(code) or not self.is_checked:
            return
        with self._outside_operator_trial(final):
            checker.fail(message, self.context, code=code)

    def is_silenced(self, code: ErrorCode) -> bool:
        """Whether the configuration or a `type: ignore` hides this code here."""
        lines = range(self.context.line, (self.context.end_line or self.context.line) + 1)
        comments = map(self.module.ignored_lines.get, lines)
        ignored = any(codes is not None and (not codes or code.code in codes) for codes in comments)
        return ignored or not self.is_enabled(code)

    def explain_return(self, hint: str) -> None:
        """Add a note to the error that mypy is about to give for this returned value."""
        after = Context(self.context.line, self.context.column + 1)  # Messages sort by column.
        with self._outside_operator_trial(True):
            self._checker.note(hint, after, code=RETURN_VALUE)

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
        where = TempNode(any_type())
        where.set_line(self.context)
        self._checker.type_context.append(None)
        try:
            callee = checker.transform_callee_type(name, callee, nodes, kinds, where, names)
            return checker.check_call(callee, nodes, kinds, where, names, callable_name=name)[0]
        finally:
            self._checker.type_context.pop()

    def arguments(self, ctx: CallContext, formals: Sequence[ArgKind]) -> list[list[Argument]]:
        """The arguments of each parameter, with `*tuple` and `**typed_dict` taken apart."""
        if not any(ARG_STAR in kinds or ARG_STAR2 in kinds for kinds in ctx.arg_kinds):
            return [[*map(Argument, *pair)] for pair in zip(ctx.arg_types, ctx.args, strict=True)]
        expander = ArgTypeExpander(self._checker.expr_checker.argument_infer_context())

        def argument(place: int, typ: Type, node: Expression, kind: ArgKind) -> Argument:
            if not kind.is_star():
                return Argument(typ, node)
            whole = get_proper_type(typ)
            name, formal = ctx.callee_arg_names[place], formals[place]
            item = expander.expand_actual_type(typ, kind, name, formal, allow_unpack=True)
            open_ended = formal.is_star() and not isinstance(whole, TupleType | TypedDictType)
            iterable = node if formal == kind == ARG_STAR else None
            return Argument(item, kind=kind if open_ended else ARG_POS, iterable=iterable)

        return [
            [argument(place, *actual) for actual in zip(*actuals, strict=True)]
            for place, actuals in enumerate(
                zip(ctx.arg_types, ctx.args, ctx.arg_kinds, strict=True)
            )
        ]
