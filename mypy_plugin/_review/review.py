"""The review of one function: each crossing is proved, reported or listed."""

from __future__ import annotations

from collections.abc import Iterator

from mypy import errorcodes
from mypy.nodes import (
    AssertTypeExpr,
    AssignmentStmt,
    CallExpr,
    ClassDef,
    Context,
    Expression,
    FuncDef,
    LambdaExpr,
    NameExpr,
    RefExpr,
    TypeInfo,
    Var,
)
from mypy.plugin import FunctionContext
from mypy.subtypes import is_same_type
from mypy.types import CallableType, Instance, TupleType, Type

from mypy_plugin._compat.messages import has_error, lines_with_errors, retract, retract_all
from mypy_plugin._compat.passes import AGENDA, Job
from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import is_subtype
from mypy_plugin._flow.conditions import Path
from mypy_plugin._flow.facts import facts_at, narrowed_type
from mypy_plugin._flow.outline import forget_outlines
from mypy_plugin._flow.variants import forget_variants, variants_of
from mypy_plugin._reporting.codes import DTYPE, INDEX, SHAPE
from mypy_plugin._reporting.guard import report_fault
from mypy_plugin._reporting.verdicts import Verdict, announce, is_counting
from mypy_plugin._review.allowances import (
    allow_comparisons_of_sizes,
    ends_unlike_stages,
    fits_behind_flags,
    is_an_empty_total,
    without_absent_sizes,
)
from mypy_plugin._review.assembly import admit_part
from mypy_plugin._review.body import Line, lines_of
from mypy_plugin._review.closures import stale_names
from mypy_plugin._review.crossings import Crossing, crossings
from mypy_plugin._review.growth import widen_container
from mypy_plugin._review.losses import Losses
from mypy_plugin._review.statements import check_statement
from mypy_plugin._solver.conformance import Conformance, Conformer
from mypy_plugin._solver.containers import is_mutable_container
from mypy_plugin._solver.functions import signature_of
from mypy_plugin._solver.spelling import Speller, claims_a_shape, is_size
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_tensor, members
from mypy_plugin._types.names import WITH_SPEC
from mypy_plugin._types.scope import mentions_shapes
from shapely_ad._shapes.facts import assuming

_MISMATCHES = (
    errorcodes.RETURN_VALUE,
    errorcodes.ASSIGNMENT,
    errorcodes.ARG_TYPE,
    errorcodes.LIST_ITEM,
    errorcodes.DICT_ITEM,
    errorcodes.TYPEDDICT_ITEM,
    errorcodes.MISC,
)
# Only mypy's checker gives these, so it gives them anew. Its analyser gives `misc` too, but once.
_FOUND_AGAIN = {*_MISMATCHES, errorcodes.ASSERT_TYPE, errorcodes.CALL_ARG} - {errorcodes.MISC}
_PLAIN = (*WITH_SPEC, "builtins.float", "builtins.bool", "builtins.str")


def review_module(encode: Encoder, ctx: FunctionContext) -> Type:
    site = Site(ctx.api, ctx.context)
    counting = is_counting(site)

    def review(job: Job) -> None:
        here = site.at(job.function or Context(1))
        try:
            if job.function is None or not job.function.is_dynamic() or site.checks_untyped_defs:
                Review(here, encode, job, lines_with_errors(here), counting).run()
        except Exception as fault:
            report_fault(here, fault)

    AGENDA.take_turn(site, review)
    encode.forget()
    forget_outlines()
    forget_variants()
    return ctx.default_return_type


class Review:
    def __init__(
        self, site: Site, encode: Encoder, job: Job, faulty: set[int], counting: bool
    ) -> None:
        self._site, self._encode, self._job, self._faulty = site, encode, job, faulty
        self._lines = lines_of(site)
        self._losses = Losses(site, encode, job.visits) if counting else None
        self._filled_on_trust: set[Var] = set()

    def run(self) -> None:
        site, lines = self._site, self._lines
        if self._job.is_outdated or self._widen_holders():
            self._job.is_outdated = True
            for visit in self._job.visits.values():
                retract(site.at(visit.node), (SHAPE, DTYPE, INDEX) if visit.failed else ())
            retract_all(site, _FOUND_AGAIN)
            return
        if self._losses is not None:
            for call, claim in _untyped_calls(site, lines):
                self._losses.blame(call)
                self._list(call, claim)
            self._losses.follow(lines)
            for name, claim in stale_names(site, lines):
                self._list(name, claim)
        for line in lines:
            for crossing in crossings(site, line, self._job.visits, self._matters):
                self._cross(crossing)
            if (left := check_statement(site, self._encode, line.statement)) is not None:
                self._list(line.statement, left)
            if self._faulty:
                self._check_asserted_types(line)
                allow_comparisons_of_sizes(site, line)
            if self._losses is not None and isinstance(line.statement, ClassDef):
                self._check_overrides_in(line.statement)
        if (method := self._job.function) is not None and method.info:
            self._check_override(method.info, method.name, method)

    def _widen_holders(self) -> bool:
        """Annotate the lists and fields that mypy has found too narrow. True if there were any."""
        site, lines, widened = self._site, self._lines, False
        for line in lines if self._faulty and self._job.function else ():
            for store in crossings(site, line, (), lambda value: value.line in self._faulty):
                if (holder := admit_part(site, store, lines)) is not None:
                    self._job.changed_fields |= {holder.name} if holder.info else set()
                    widened = True
                elif store.container is not None and not is_subtype(store.found, store.declared):
                    widened = widen_container(site, self._encode, store, lines) or widened
        return widened

    def _matters(self, value: Expression) -> bool:
        if self._losses is not None or value.line in self._faulty:
            return True
        # With no error to take back and nothing to list, only what can be called is of interest.
        typ = self._site.known_type(value)
        if isinstance(typ, TupleType):
            return not all(has_spec(item) or is_size(item) for item in typ.items)
        is_plain = isinstance(typ, Instance) and typ.type.fullname in _PLAIN
        return not (typ is None or is_plain or is_size(typ))

    def _cross(self, crossing: Crossing) -> None:
        site, declared = self._site.at(crossing.value), self._encode.canonical(crossing.declared)
        blamed = [site.at(node) for node in crossing.blamed if node.line in self._faulty]
        is_refused = any(has_error(place, _MISMATCHES) for place in blamed)
        speller, fits = Speller(self._encode), False
        if is_refused and not is_subtype(crossing.found, crossing.declared):
            fits = self._fits_on_its_paths(site, speller, crossing, declared)
        else:
            speller.respell(self._narrowed(site, crossing.value, crossing.found), declared)
        for found, wanted in speller.behaviours:
            is_callback = crossing.is_matched and isinstance(wanted, CallableType)
            if is_callback or isinstance(crossing.value, LambdaExpr):
                continue
            if (result := Conformer(site, self._encode).check(found, wanted)) is not None:
                fits = fits or (result.holds and found == crossing.found)
                self._conclude(
                    site, result, f"as {site.show(wanted)}", not is_subtype(found, wanted)
                )
        for place in blamed if is_refused and fits else ():
            retract(place, _MISMATCHES)
        if self._losses is None or crossing.is_matched or (is_refused and not fits):
            return
        holder = getattr(crossing.container, "node", None)
        if speller.trusts and isinstance(holder, Var) and holder.is_inferred:
            self._filled_on_trust.add(holder)
        is_filled = getattr(crossing.value, "node", None) in self._filled_on_trust
        if speller.trusts or (is_filled and claims_a_shape(declared)):
            self._list(site.context, f"a shape that is not known must be {site.show(declared)}")
        elif self._opens_a_container(crossing):
            self._list(site.context, f"no other shape may be put into this {site.show(declared)}")

    def _fits_on_its_paths(
        self, site: Site, speller: Speller, crossing: Crossing, declared: Type
    ) -> bool:
        spellings = list(self._respelled(site, speller, crossing, declared))
        misfits = [(typ, path) for typ, path in spellings if not is_subtype(typ, declared)]
        if not misfits:
            return True
        is_allowed = all(
            is_subtype(typ, without_absent_sizes(site, declared, path))
            or fits_behind_flags(site, self._encode, typ, declared, path)
            or (len(misfits) < len(spellings) and is_an_empty_total(site, crossing.value, typ))
            for typ, path in misfits
        ) or ends_unlike_stages(
            site, self._encode, self._lines, [t for t, _ in spellings], declared
        )
        speller.trusts = speller.trusts or is_allowed
        return is_allowed

    def _respelled(
        self, site: Site, speller: Speller, crossing: Crossing, declared: Type
    ) -> Iterator[tuple[Type, Path]]:
        """The value on each path, in the declared words as far as that path's tests allow."""
        is_whole = crossing.found == site.known_type(crossing.value)
        for variant in variants_of(site, crossing.value if is_whole else None, crossing.found):
            narrowed = self._narrowed(site, crossing.value, variant.type)
            with assuming(facts_at(site, variant.path)):
                respelled = speller.respell(narrowed, declared)
            yield respelled, variant.path

    def _narrowed(self, site: Site, value: Expression, found: Type) -> Type:
        return narrowed_type(site, self._encode, value, found) if is_tensor(found) else found

    def _opens_a_container(self, crossing: Crossing) -> bool:
        backwards = Speller(self._encode)
        for wanted in members(crossing.declared) if isinstance(crossing.value, RefExpr) else ():
            if isinstance(wanted, Instance) and is_mutable_container(wanted):
                backwards.respell(wanted, crossing.found)
        return backwards.trusts

    def _check_asserted_types(self, line: Line) -> None:
        for node in line.expressions:
            if isinstance(node, AssertTypeExpr) and node.line in self._faulty:
                site, found = self._site.at(node), self._site.known_type(node.expr)
                if found is None or not has_error(site, [errorcodes.ASSERT_TYPE]):
                    continue
                speller, crossing = Speller(self._encode), Crossing(node.expr, node.type, found)
                spellings = list(self._respelled(site, speller, crossing, node.type))
                if not speller.trusts and all(is_same_type(t, node.type) for t, _ in spellings):
                    retract(site, [errorcodes.ASSERT_TYPE])

    def _check_overrides_in(self, definition: ClassDef) -> None:
        """Those that have no review of their own: fields, and methods with no annotations."""
        for statement in definition.defs.body:
            match statement:
                case FuncDef() if statement.is_dynamic():
                    self._check_override(definition.info, statement.name, statement)
                case AssignmentStmt(lvalues=[NameExpr(name=name)]) if statement.type is not None:
                    self._check_override(definition.info, name, statement)

    def _check_override(self, owner: TypeInfo, name: str, node: Context) -> None:
        site = self._site.at(node)
        results = list(Conformer(site, self._encode).overrides(owner, name))
        if results and all(result.holds for _, result in results):
            retract(site, [errorcodes.OVERRIDE])
        for base, result in results:
            # mypy says itself where a shape is another. An unknown one is what it lets through.
            self._conclude(site, result, f'in place of "{name}" of "{base.name}"', is_refused=True)

    def _conclude(self, site: Site, result: Conformance, role: str, is_refused: bool) -> None:
        if result.failure is not None:
            announce(site, Verdict.FAILED)
            if not is_refused:
                site.report(f"this cannot serve {role}: {result.failure}", SHAPE)
        elif result.open_claim is not None:
            claim = result.open_claim.replace("left to run time: ", "")
            self._list(site.context, f"this must serve {role}: {claim}")

    def _list(self, node: Context, claim: str) -> None:
        if self._losses is not None:
            announce(self._site.at(node), Verdict.UNCHECKED)
            if node.line not in self._losses.listed_lines:
                self._losses.list_at(node, f"left to run time: {claim}")


def _untyped_calls(site: Site, lines: list[Line]) -> Iterator[tuple[CallExpr, str]]:
    for call in (node for line in lines for node in line.expressions if isinstance(node, CallExpr)):
        callee = site.known_type(call.callee)
        signature = None if callee is None else signature_of(callee)
        if signature is not None and signature.implicit and signature.name:
            types = (site.known_type(argument) for argument in call.args)
            if any(typ is not None and mentions_shapes(typ) for typ in types):
                name = signature.name.partition(" ")[0]
                yield call, f'all that "{name}" does with these tensors, as it has no annotations'
