"""Fields and lists that are given unlike layers, as a model is put together step by step.

mypy holds each to the type of its first value. So it is annotated with the union that it needs,
and whatever reads it is checked again.
"""

from __future__ import annotations

from mypy.nodes import AssignmentStmt, CallExpr, Expression, MemberExpr, NameExpr, RefExpr, Var
from mypy.types import Instance, NoneType, ProperType, Type, get_proper_type

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import expressions_in, statements_in
from mypy_plugin._compat.types import is_subtype, make_simplified_union
from mypy_plugin._review.body import Line
from mypy_plugin._review.crossings import Crossing
from mypy_plugin._solver.containers import is_mutable_container
from mypy_plugin._solver.functions import signature_of
from mypy_plugin._types.kinds import has_spec, members
from mypy_plugin._types.names import MODULE

Definition = tuple[AssignmentStmt, RefExpr, Var]


def admit_part(site: Site, store: Crossing, lines: list[Line]) -> Var | None:
    """Widen what a value is stored in, if this function defines that. Gives its variable."""
    holder = store.container or store.target
    found = None if holder is None else _definition(holder, lines)
    if found is None or _is_read_at_top_level(site, found[1]):
        return None
    statement, target, variable = found
    declared = get_proper_type(variable.type)
    is_item = store.container is not None
    if declared is None or (is_item and not _is_container(declared)):
        return None
    old = declared.args[-1] if is_item and isinstance(declared, Instance) else declared
    # A call has been bent to the type that was expected of it.
    new = site.infer_quietly(store.value) if _is_a_whole_call(site, store) else store.found
    if is_subtype(new, old) or not _are_parts([*members(old), *members(new)], is_item):
        return None
    wider = make_simplified_union([old, new])
    if is_item and isinstance(declared, Instance):
        wider = declared.copy_modified(args=[*declared.args[:-1], wider])
    annotate((statement, target, variable), wider)
    return variable


def annotate(definition: Definition, typ: Type) -> None:
    statement, target, variable = definition
    statement.type = variable.type = typ
    target.is_inferred_def = variable.is_inferred = False


def _is_container(typ: ProperType) -> bool:
    return isinstance(typ, Instance) and is_mutable_container(typ)


def _is_a_whole_call(site: Site, store: Crossing) -> bool:
    return isinstance(store.value, CallExpr) and store.found == site.known_type(store.value)


def _definition(holder: Expression, lines: list[Line]) -> Definition | None:
    """The assignment, with no annotation written, from which mypy inferred the holder's type."""
    for statement in (line.statement for line in lines):
        if not isinstance(statement, AssignmentStmt) or statement.unanalyzed_type is not None:
            continue
        match statement.lvalues, holder:
            case [NameExpr(node=Var() as variable) as name], NameExpr() if name.is_new_def:
                if holder.node is variable:
                    return statement, name, variable
            case [MemberExpr(def_var=Var() as variable) as field], MemberExpr(expr=owner):
                if holder.name == field.name and _is_one_variable(owner, field.expr):
                    return statement, field, variable
    return None


def _is_one_variable(a: Expression, b: Expression) -> bool:
    return isinstance(a, NameExpr) and isinstance(b, NameExpr) and a.node is b.node


def _is_read_at_top_level(site: Site, target: RefExpr) -> bool:
    """mypy never checks the top level of a module again, so it would show the first type."""
    if not isinstance(target, MemberExpr):
        return False
    plain = (
        s for s in statements_in(site.module.defs) if hasattr(s, "expr") or hasattr(s, "rvalue")
    )
    parts = (part for statement in plain for part in expressions_in(statement))
    return any(isinstance(part, MemberExpr) and part.name == target.name for part in parts)


def _are_parts(types: list[ProperType], is_item: bool) -> bool:
    """Whether these are layers, with functions among them, or else the tensors of one field."""
    present = [typ for typ in types if not isinstance(typ, NoneType)]
    if not is_item and all(map(has_spec, present)):
        return True
    modules = [typ for typ in present if isinstance(typ, Instance) and typ.type.has_base(MODULE)]
    return bool(modules) and all(typ in modules or signature_of(typ) for typ in present)
