"""A turn for the plugin after mypy has checked a function, for which mypy has no hook.

mypy does come back to functions that it had to defer. So a made-up one joins that queue, and its
body is a call that goes to the hook for `REVIEW`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from mypy.checker import DeferredNode, TypeChecker
from mypy.checker_state import checker_state
from mypy.nodes import (
    Block,
    CallExpr,
    Context,
    Decorator,
    ExpressionStmt,
    FuncDef,
    FuncItem,
    IntExpr,
    MemberExpr,
    MypyFile,
    OverloadedFuncDef,
    TempNode,
    TypeInfo,
)
from mypy.plugin import AnalyzeTypeContext
from mypy.semanal import is_trivial_body
from mypy.types import CallableType, NoneType, Type

from mypy_plugin._compat.site import Site, Standing
from mypy_plugin._compat.syntax import Place, expressions_in

REVIEW = "<review>"


@dataclass(slots=True)
class Visit:
    """What a hook made of one expression."""

    node: Context
    standing: Standing
    open_claim: str | None
    failed: bool
    is_op: bool
    """False for a call whose signature declares what its arguments must be."""


@dataclass
class Job:
    """An outermost function to review or, with None, the rest of its module."""

    function: FuncDef | None
    classes: list[TypeInfo]
    queue: list[DeferredNode]
    visits: dict[Place, Visit] = field(default_factory=dict)
    proved: dict[Context, tuple[object, Type]] = field(default_factory=dict)
    """The operands and the result of each op that was proved outright."""
    is_aside: bool = False
    is_outdated: bool = False
    """Set by a review that has changed the function, which mypy must then check again."""
    changed_fields: set[str] = field(default_factory=set)
    """The fields whose types that review has changed, which outdates their readers too."""


class Agenda:
    def __init__(self) -> None:
        self._jobs: dict[str, dict[FuncDef | None, Job]] = {}
        self._queues: dict[Context, list[DeferredNode]] = {}
        self._reviewing: Job | None = None
        self._last_seen: tuple[object, object] = None, None
        self._is_users_code = True

    def notice(self, enter: Callable[[MypyFile, bool], bool]) -> bool:
        """Put down whatever mypy is checking just now. False within the library itself.

        `enter` hears of each new module or function, and says whether it is to be reviewed.
        """
        checker: Any = checker_state.type_checker
        if checker is None:
            return True
        function, queue = checker.tscope.function, checker.deferred_nodes
        if function is not self._last_seen[0] or queue is not self._last_seen[1]:
            self._last_seen = function, queue
            self._is_users_code = checker.tree.fullname.partition(".")[0] != "shapely_ad"
            if self._is_users_code and enter(checker.tree, function is not None):
                self._job(checker)
        return self._is_users_code

    def job_at(self, site: Site) -> Job:
        return self._job(site._checker)

    @contextmanager
    def aside(self, site: Site) -> Iterator[dict[Place, Visit]]:
        """Keep the visits of some check apart from those of the code itself."""
        job = self.job_at(site)
        own, job.visits, job.is_aside = (job.visits, job.is_aside), {}, True
        try:
            yield job.visits
        finally:
            job.visits, job.is_aside = own

    def take_turn(self, site: Site, review: Callable[[Job], None]) -> None:
        """Review each job that is ready, with the checker's scope set to it."""
        checker = site._checker
        queue = self._queues.pop(site.context)
        if not self._is_call_of(queue[-1], site.context):  # The daemon may give no further pass.
            self._join(checker, queue)
            return
        waiting = {f for deferred in checker.deferred_nodes for f in _functions(deferred.node)}
        changed: set[str] = set()
        for job in self._jobs.pop(checker.tree.fullname, {}).values():
            job.is_outdated = bool(changed) and _reads_any(job.function, changed)
            while job.function not in waiting:
                for function in _as_checked(job.function):
                    with self._within(checker, job, function):
                        review(job)
                if not job.is_outdated or job.function is None:
                    break
                self._check_again(checker, job, job.function)
            changed |= job.changed_fields
        self._last_seen = None, None

    def _check_again(self, checker: TypeChecker, job: Job, function: FuncDef) -> None:
        with self._within(checker, job, None):
            checker.tscope.function, self._reviewing = None, Job(function, job.classes, job.queue)
            checker.expr_checker.expr_cache.clear()
            with checker.tscope.function_scope(function):
                checker.check_func_item(function, name=function.name)
            job.visits, job.is_outdated = self._reviewing.visits, False

    def _job(self, checker: TypeChecker) -> Job:
        if self._reviewing is not None:
            return self._reviewing
        outermost, queue = checker.tscope.function, checker.deferred_nodes
        function = outermost if isinstance(outermost, FuncDef) else None
        jobs = self._jobs.setdefault(checker.tree.fullname, {})
        job = jobs.get(function)
        if job is None or job.queue is not queue:
            job = Job(function, list(checker.tscope.classes) if function else [], queue)
            if function is None or function.name != REVIEW:
                jobs[function] = job
                if not any(deferred.node.name == REVIEW for deferred in queue):
                    self._join(checker, queue)
        return job

    def _join(self, checker: TypeChecker, queue: list[DeferredNode]) -> None:
        fallback = checker.named_type("builtins.function")
        signature = CallableType([], [], [], NoneType(), fallback, name=REVIEW)
        call = CallExpr(TempNode(signature), [], [], [])
        call.line = 1  # For the report of a fault.
        function = FuncDef(REVIEW, [], Block([ExpressionStmt(call)]), signature)
        function.def_or_infer_vars = True  # Or else a pass over interfaces would skip its body.
        self._queues[call] = queue
        queue.append(DeferredNode(function, None))

    @staticmethod
    def _is_call_of(deferred: DeferredNode, call: Context) -> bool:
        return deferred.node.name == REVIEW and call in expressions_in(deferred.node)

    @contextmanager
    def _within(self, checker: TypeChecker, job: Job, function: FuncItem | None) -> Iterator[None]:
        """The daemon files each error under the function in scope."""
        scope, targets = checker.scope, checker.tscope
        saved = scope.stack, targets.function, targets.classes
        scope.stack = [checker.tree, *job.classes, *filter(None, [function])]
        targets.function, targets.classes = job.function, list(job.classes)
        self._reviewing = job
        try:
            yield
        finally:
            scope.stack, targets.function, targets.classes = saved
            self._reviewing = None


AGENDA = Agenda()


def _reads_any(function: FuncDef | None, fields: set[str]) -> bool:
    parts = expressions_in(function) if function else ()
    return any(isinstance(part, MemberExpr) and part.name in fields for part in parts)


def _as_checked(function: FuncDef | None) -> list[FuncItem | None]:
    """The function or, if it has constrained type variables, its copy for each value."""
    return [*dict.fromkeys(function.expanded if function else ())] or [function]


def _functions(node: FuncDef | Decorator | OverloadedFuncDef) -> Iterator[FuncDef]:
    if isinstance(node, OverloadedFuncDef):
        for item in (*node.items, *filter(None, [node.impl])):
            yield from _functions(item)
    else:
        yield node.func if isinstance(node, Decorator) else node


def make_noticeable(ctx: AnalyzeTypeContext) -> None:
    """Give a function such as `return x` a harmless statement, `(0).real`, that asks for a hook."""
    analyser = cast("Any", ctx.api).api
    function = analyser.statement
    if analyser.is_stub_file or not isinstance(function, FuncDef) or function.body in _noticeable:
        return
    _noticeable[:] = [body := function.body]
    if is_trivial_body(body) or any(isinstance(e, MemberExpr) for e in expressions_in(body)):
        return
    probe = ExpressionStmt(MemberExpr(IntExpr(0), "real"))
    for node in (probe, *expressions_in(probe)):
        node.line = function.line
    body.body.insert(0, probe)


_noticeable: list[Block] = []  # The last one alone, as a signature has many annotations.
