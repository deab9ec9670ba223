"""Calls of users' own functions, methods and classes.

mypy compares type arguments by their spelling, and cannot see that `H*K` is 12. So one hook
hides the shapes in a signature from it, and a second matches them itself, with the argument
types that mypy inferred in between. Each argument is inferred once, however deep calls nest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from mypy.nodes import (
    CallExpr,
    Context,
    MypyFile,
)
from mypy.plugin import FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import (
    CallableType,
    Instance,
    Overloaded,
    Type,
    UnionType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, CallContext, Site
from mypy_plugin._compat.types import (
    bindings,
    erase_typevars,
    expand_type,
    is_subtype_covariantly,
    make_simplified_union,
    map_instance_to_supertype,
)
from mypy_plugin._flow.conditions import Path
from mypy_plugin._flow.variants import forget
from mypy_plugin._hooks import rechecks
from mypy_plugin._hooks.defaults import default_of
from mypy_plugin._hooks.user_rules import UserRules, rule_of
from mypy_plugin._reporting.verdicts import FAILED, Outcome, attempt, deliver
from mypy_plugin._solver.arguments import Matcher
from mypy_plugin._solver.branches import Branches, Trial, is_vague
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.outlines import loosened
from mypy_plugin._solver.records import unknown_sizes
from mypy_plugin._solver.signatures import (
    Template,
    template_of,
    without_shapes,
)
from mypy_plugin._solver.solution import Solution
from mypy_plugin._solver.widening import widened
from mypy_plugin._types.decode import as_spec, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_tensor
from mypy_plugin._types.scope import (
    carries_sizes,
    mentions_shapes,
    names_library,
    uses_library,
    variables_in,
    variables_in_shapes,
)
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.wording import in_context


class Calls:
    def __init__(
        self, encode: Encoder, modules: Callable[[str], MypyFile | None], rules: UserRules
    ) -> None:
        self._rules = rules
        self._encode = encode
        self._modules = modules
        self._templates: dict[Context, Template] = {}

    def hide_shapes(self, ctx: FunctionSigContext | MethodSigContext) -> CallableType:
        site, signature = Site(ctx.api, ctx.context), ctx.default_signature
        if not self.is_ours(site, signature):
            return signature
        template = self._templates[ctx.context] = template_of(signature.with_unpacked_kwargs())
        return without_shapes(template, self._encode)

    def match_shapes(self, ctx: CallContext) -> Type:
        template = self._templates.pop(ctx.context, None)
        site = Site(ctx.api, ctx.context)
        if template is None:
            rechecked = rechecks.recheck(site, self._encode, ctx, partial(self.is_ours, site))
            return rechecked or self._encode.canonical(ctx.default_return_type)
        signature, matcher = template.signature, Matcher(site, self._encode, template)
        written = site.arguments(ctx, signature.arg_kinds)
        arguments = [
            actuals or self._default(signature, name)
            for actuals, name in zip(written, signature.arg_names, strict=True)
        ]
        name = (signature.name or "the function").removeprefix("__call__ of ").partition(" of ")[0]
        given = [get_proper_type(a.type) for actuals in arguments for a in actuals]
        specs = tuple(as_spec(typ) for typ in given if has_spec(typ))
        phrase = partial(in_context, name, specs)

        def rule(supposing: Site) -> Sequence[Solution]:
            try:
                solutions = matcher.solutions([[*map(supposing.supposed, a)] for a in arguments])
            except (ShapeError, DTypeError, IndexError) as error:
                if mentions_shapes(signature) or not isinstance(error, ShapeError):
                    raise type(error)(phrase(str(error))) from None
                # With no tensor in sight, sizes that disagree are just ints, as they are to mypy.
                unchecked(str(error).partition(". ")[0])
                solutions = [matcher.blank()]
            if isinstance(ctx, MethodContext) and _meets_unknown_size(ctx.type, signature.name):
                unchecked("a size of the object is int, which the arguments must fit")
            return solutions

        def run(supposing: Site, path: Path) -> list[Trial]:
            return [Trial((), attempt(site, partial(rule, supposing), path))]

        forget(site)
        branches = None
        if is_vague(specs) or any(isinstance(typ, UnionType) for typ in given):
            operands = (
                (a.expression, a.type) for actuals in written for a in actuals if a.expression
            )
            branches = Branches(site, self._encode, operands, run)
        trials = branches.trials() if branches else run(site, ())
        if FAILED in [deliver(site, trial.outcome, phrase) for trial in trials]:
            return ctx.default_return_type
        if (ruled := self._rules.result(site, name, signature, written)) is not None:
            return as_expected(site, ruled)
        declared = self._with_other_variables(template, ctx.default_return_type)
        results = [self._result(matcher, trial.outcome, declared) for trial in trials]
        if branches is not None:
            results = [self._encode.as_open_as(result, given) for result in results]
        if branches is None or len(results) == 1:
            return as_expected(site, results[0])
        return self._on_all_paths(site, branches, trials, results)

    def _result(self, matcher: Matcher, outcome: Outcome, declared: Type) -> Type:
        solutions = outcome.result if isinstance(outcome.result, list) else [matcher.blank()]
        results: list[Type] = [solution.substitute(declared) for solution in solutions]
        return make_simplified_union(results) if results[1:] else results[0]

    def _on_all_paths(
        self, site: Site, branches: Branches, trials: list[Trial], results: list[Type]
    ) -> Type:
        """A result for each path would never settle in a loop, as their join does."""
        ranks = {len(result.args) if is_tensor(result) else None for result in results}
        if len(ranks) > 1 or None in ranks:
            joined = reduce(partial(widened, self._encode), results)
            covers = all(is_subtype_covariantly(result, joined) for result in results)
            return as_expected(site, joined if covers else make_simplified_union(results))
        specs = list(map(as_value, results))
        shown = as_expected(site, self._encode.value(branches.joined(trials, specs)))
        branches.remember(shown, trials, specs)
        return shown

    def is_ours(self, site: Site, signature: CallableType) -> bool:
        if signature.param_spec():
            return False
        callee = (
            site.known_type(site.context.callee) if isinstance(site.context, CallExpr) else None
        )
        if isinstance(callee, Overloaded):  # mypy must see the shapes to pick an overload.
            return False
        if mentions_shapes(signature) or rule_of(signature):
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

    def _default(self, signature: CallableType, name: str | None) -> list[Argument]:
        default = None if name is None else default_of(signature, name, self._encode)
        return [] if default is None else [Argument(default)]

    def _with_other_variables(self, template: Template, inferred: Type) -> Type:
        """The return type, with what mypy inferred for the type variables that are not dims."""
        declared = template.signature.ret_type
        others = {variable.id for variable in template.signature.variables}
        if not others or not others & variables_in(declared):
            return declared
        loose = loosened(declared, template.unknowns, self._encode)
        found = {v.id: value for v, value in bindings(loose, inferred) if v.id in others}
        return erase_typevars(expand_type(declared, found), others)


def _meets_unknown_size(owner: Type, method: str | None) -> bool:
    """Whether a method of a `Block[int]` takes a tensor with that one size, which is not known."""
    if not isinstance(instance := get_proper_type(owner), Instance) or method is None:
        return False
    name = method.partition(" of ")[0]
    definer = instance.type.get_containing_type_info(name)
    declared = None if definer is None else get_proper_type(definer.names[name].type)
    if definer is None or not isinstance(declared, CallableType):
        return False
    unknown = unknown_sizes(map_instance_to_supertype(instance, definer))
    return bool(unknown) and any(unknown & variables_in_shapes(t) for t in declared.arg_types[1:])
