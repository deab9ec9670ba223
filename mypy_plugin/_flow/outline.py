"""One pass over a function's syntax: the path to each expression, and the bindings of each name."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache

from mypy.nodes import (
    AssertStmt,
    AssignmentExpr,
    AssignmentStmt,
    Block,
    ClassDef,
    ConditionalExpr,
    Context,
    Decorator,
    DictionaryComprehension,
    Expression,
    ExpressionStmt,
    ForStmt,
    FuncDef,
    FuncItem,
    GeneratorExpr,
    IfStmt,
    LambdaExpr,
    ListExpr,
    MatchStmt,
    MypyFile,
    NameExpr,
    OperatorAssignmentStmt,
    OpExpr,
    StarExpr,
    Statement,
    TryStmt,
    TupleExpr,
    WhileStmt,
    WithStmt,
)
from mypy.types import CallableType, Type

from mypy_plugin._compat.site import Routine, Site
from mypy_plugin._compat.syntax import (
    Place,
    contains,
    expressions_in,
    first_statement,
    place_of,
    statements_in,
)
from mypy_plugin._flow.bindings import (
    ON_ENTRY,
    Binding,
    Reach,
    State,
    assignments_in,
    doubted,
    leaves_the_block,
    merge,
)
from mypy_plugin._flow.conditions import Condition, Path, tested


class Outline:
    def __init__(self, routine: Routine) -> None:
        self._paths: dict[Place, Path] = {}
        self._reaches: dict[NameExpr, tuple[Reach, ...]] = {}
        self._bindings: dict[NameExpr, Binding] = {}
        self._loops: list[ForStmt | WhileStmt] = []
        self._is_module = isinstance(routine, MypyFile)
        self.parameters: dict[object, Type | None] = {}
        self.bindings_of: dict[object, list[Binding]] = defaultdict(list)
        if isinstance(routine, MypyFile):
            self._walk(routine.defs, State((), {}))
        else:
            self._function(routine, State((), {}))

    def path_to(self, node: Context) -> Path:
        return self._paths.get(place_of(node), ())

    def reaches(self, name: NameExpr) -> tuple[Reach, ...]:
        """The same tuple for two uses with no binding between them."""
        return self._reaches.get(name, ON_ENTRY)

    def version(self, name: NameExpr) -> Hashable:
        return name.node, id(self.reaches(name))

    def only_binding(self, name: NameExpr) -> Binding | None:
        reaches = self.reaches(name)
        return reaches[0].binding if len(reaches) == 1 else None

    def plain_loop_around(self, node: Context) -> Statement | None:
        """The innermost loop around `node`, if every pass of it runs the same statements."""
        loop = next((loop for loop in reversed(self._loops) if contains(loop, node)), None)
        inner = statements_in(loop.body.body) if loop is not None else ()
        is_plain = all(
            isinstance(s, AssignmentStmt | OperatorAssignmentStmt | ExpressionStmt) for s in inner
        )
        return loop if is_plain else None

    def _function(self, function: FuncItem, outer: State) -> None:
        # Not the variables' own types, which mypy widens as they are rebound.
        declared = function.type.arg_types if isinstance(function.type, CallableType) else []
        for argument, typ in itertools.zip_longest(function.arguments, declared):
            self.parameters[argument.variable] = None if argument.kind.is_star() else typ
        self._walk(function.body.body, State(outer.path, {}))

    def _walk(self, statements: Sequence[Statement] | Block | None, state: State) -> State:
        if isinstance(statements, Block):
            state.live = state.live and not statements.is_unreachable
            statements = statements.body
        for statement in statements or ():
            state = self._statement(statement, state)
        return state

    def _statement(self, node: Statement, state: State) -> State:
        match node:
            case AssignmentStmt():
                self._read(node.rvalue, state)
                for target in node.lvalues:
                    self._bind(target, node.rvalue, state)
            case OperatorAssignmentStmt():
                self._paths[place_of(node)] = state.path
                self._read(node, state)
                self._bind(node.lvalue, node, state)
            case AssertStmt():
                self._read(node, state)
                state.path += (tested(node.expr, True, node, self.version),)
                state.live = state.live and getattr(node.expr, "fullname", "") != "builtins.False"
            case IfStmt():
                return merge(state, self._arms(node, node, state))
            case MatchStmt():
                return self._match(node, state)
            case ForStmt() | WhileStmt():
                return self._loop(node, state)
            case TryStmt():
                return self._try(node, state)
            case WithStmt():
                for manager, alias in zip(node.expr, node.target, strict=True):
                    self._read(manager, state)
                    self._bind(alias, manager, state, whole=False)
                # The manager may swallow a failed assert.
                return replace(self._walk(node.body, state.fork()), path=state.path)
            case FuncDef() | Decorator():
                if not self._is_module:
                    self._function(node.func if isinstance(node, Decorator) else node, state)
            case ClassDef():
                self._walk(node.defs, state.fork())
            case _:
                self._read(node, state)
                state.live = state.live and not leaves_the_block(node)
        return state

    def _read(self, node: Statement | Expression, state: State) -> None:
        parts = expressions_in(node)
        for part in parts:
            self._paths[place_of(part)] = state.path
            if isinstance(part, NameExpr):
                self._reaches[part] = state.names.get(part.node, ON_ENTRY)
        for part in parts:
            match part:
                case AssignmentExpr():
                    self._bind(part.target, part.value, state)
                    self._reread(part.target, parts)
                case ConditionalExpr():
                    self._guard([part.if_expr], part.cond, True, part)
                    self._guard([part.else_expr], part.cond, False, part)
                case OpExpr(op="and" | "or"):
                    self._guard([part.right], part.left, part.op == "and", part)
                case GeneratorExpr() | DictionaryComprehension():
                    self._comprehension(part)
                case LambdaExpr():
                    self.parameters.update((argument.variable, None) for argument in part.arguments)

    def _reread(self, target: NameExpr, parts: list[Expression]) -> None:
        """Within the statement of a `:=`, a use may come before or after it."""
        for name in parts:
            if isinstance(name, NameExpr) and name.node is target.node:
                self._reaches[name] = doubted([*self.reaches(name), Reach(self._bindings[target])])

    def _guard(self, arms: list[Expression], test: Expression, outcome: bool, by: Context) -> None:
        condition = tested(test, outcome, by, self.version)
        for place in {place_of(part) for arm in arms for part in expressions_in(arm)}:
            self._paths[place] += (condition,)

    def _comprehension(self, node: GeneratorExpr | DictionaryComprehension) -> None:
        own = State((), {})
        for target, sequence in zip(node.indices, node.sequences, strict=True):
            self._bind(target, sequence, own, whole=False, iterates=True)
        for name in expressions_in(node):
            if isinstance(name, NameExpr) and name.node in own.names:
                self._reaches[name] = own.names[name.node]
        items = [node.left_expr] if isinstance(node, GeneratorExpr) else [node.key, node.value]
        for test in (test for tests in node.condlists for test in tests):
            self._guard([item for item in items if item], test, True, test)

    def _bind(
        self,
        target: Expression | None,
        source: Expression | OperatorAssignmentStmt,
        state: State,
        whole: bool = True,
        item: int | None = None,
        iterates: bool = False,
    ) -> None:
        if isinstance(target, NameExpr):
            if target not in self._bindings:
                self._bindings[target] = Binding(target, source, whole, item, iterates)
                self.bindings_of[target.node].append(self._bindings[target])
            state.names[target.node] = (Reach(self._bindings[target]),)
        elif isinstance(target, TupleExpr | ListExpr):
            count = len(target.items)
            star = next((i for i, t in enumerate(target.items) if isinstance(t, StarExpr)), count)
            written = source.items if whole and isinstance(source, TupleExpr) else []
            paired = star == count == len(written) and StarExpr not in map(type, written)
            for place, part in enumerate(target.items):
                if paired:
                    self._bind(part, written[place], state)
                elif isinstance(part, StarExpr):
                    self._bind(part.expr, source, state, False, None, iterates)
                else:
                    number = place if place < star else place - count
                    self._bind(part, source, state, False, number if whole else None, iterates)
        elif target is not None:
            self._read(target, state)

    def _arms(self, node: IfStmt, chain: IfStmt, state: State) -> list[State]:
        [test], [body] = node.expr, node.body
        self._read(test, state)
        taken = self._walk(body, state.fork(tested(test, True, chain, self.version)))
        other = state.fork(tested(test, False, chain, self.version))
        match node.else_body:
            case Block(body=[IfStmt() as following]):
                return [taken, *self._arms(following, chain, other)]
            case None if node is not chain:  # The tests may well have covered every case.
                other.names = {**other.names, **self._changed_in(chain, other, with_new=False)}
        return [taken, self._walk(node.else_body, other)]

    def _match(self, node: MatchStmt, state: State) -> State:
        self._read(node.subject, state)
        arms = []
        for number, (guard, body) in enumerate(zip(node.guards, node.bodies, strict=True)):
            arm = state.fork(Condition(node.subject, number, node, node, number))
            if guard is not None:
                self._read(guard, arm)
            arms.append(self._walk(body, arm))
        unmatched = state.fork()
        unmatched.names.update(self._changed_in(node, state, with_new=False))
        return merge(state, [*arms, unmatched])

    def _loop(self, node: ForStmt | WhileStmt, state: State) -> State:
        if isinstance(node, ForStmt):
            self._read(node.expr, state)
        self._loops.append(node)
        carried = self._changed_in(node, state)
        inside = state.fork()
        for name, reaches in carried.items():
            first = state.names.get(name, ON_ENTRY)  # The first pass is sure to see these.
            inside.names[name] = (*first, *(reach for reach in reaches if reach.binding))
        if isinstance(node, ForStmt):
            self._bind(node.index, node.expr, inside, whole=False, iterates=True)
        else:
            self._read(node.expr, inside)
            inside.path += (tested(node.expr, True, node, self.version),)
        self._walk(node.body, inside)
        state.names.update(carried)
        self._walk(node.else_body, state.fork())
        return state

    def _try(self, node: TryStmt, state: State) -> State:
        interrupted = state.fork()
        interrupted.names.update(self._changed_in(node, state))
        arms = [self._walk(node.else_body, self._walk(node.body, state.fork()))]
        arms += [self._walk(handler, interrupted.fork()) for handler in node.handlers]
        after = merge(state, arms)
        if node.finally_body is not None:
            self._walk(node.finally_body, interrupted)
            after.names.update(self._changed_in(node.finally_body, after))
        return after

    def _changed_in(
        self, node: Statement, state: State, with_new: bool = True
    ) -> dict[object, tuple[Reach, ...]]:
        """For each name that `node` binds, all that it may be somewhere within, or just after."""
        found: dict[object, list[Reach]] = defaultdict(list)
        for target, source, iterates in assignments_in(node):
            bound = State((), {})
            self._bind(target, source, bound, whole=not iterates, iterates=iterates)
            for name, reaches in bound.names.items():
                found[name].extend(reaches if with_new else ())
        return {
            name: doubted([*state.names.get(name, ON_ENTRY), *new]) for name, new in found.items()
        }


def outline_of(site: Site) -> Outline:
    routine = site.routine
    return _outline(routine, first_statement(routine))


def module_outline(site: Site) -> Outline:
    return _outline(site.module, first_statement(site.module))


@lru_cache(maxsize=4)
def _outline(routine: Routine, version: Statement | None) -> Outline:
    return Outline(routine)


forget_outlines = _outline.cache_clear
