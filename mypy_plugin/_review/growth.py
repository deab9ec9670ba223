"""Lists and dicts whose items change shape as a loop goes round, as a key-value cache does.

mypy widens a variable that is rebound, but a container keeps the type of its first items. So the
container is given the annotation that it needs, and its function is checked again.
"""

from __future__ import annotations

from mypy.nodes import AssignmentStmt, Expression, ForStmt, NameExpr, Var, WhileStmt
from mypy.types import Instance, get_proper_type

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import contains, expressions_in
from mypy_plugin._flow.outline import Outline, outline_of
from mypy_plugin._review.assembly import annotate
from mypy_plugin._review.body import Line
from mypy_plugin._review.crossings import Crossing
from mypy_plugin._solver.containers import is_mutable_container
from mypy_plugin._solver.widening import widened
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import members


def widen_container(site: Site, encode: Encoder, store: Crossing, lines: list[Line]) -> bool:
    """Annotate the container of a store that mypy has refused, if that is all it takes."""
    name = store.container
    if not isinstance(name, NameExpr) or not isinstance(variable := name.node, Var):
        return False
    outline, declared = outline_of(site), get_proper_type(variable.type)
    bindings = outline.bindings_of.get(variable, [])
    if (
        len(bindings) != 1
        or not isinstance(declared, Instance)
        or not is_mutable_container(declared)
    ):
        return False
    target, statements = bindings[0].target, [line.statement for line in lines]
    definitions = (s for s in statements if isinstance(s, AssignmentStmt) and s.lvalues == [target])
    definition = next((s for s in definitions if s.unanalyzed_type is None), None)
    loops = (s for s in statements if isinstance(s, ForStmt | WhileStmt) and contains(s, name))
    if definition is None or all(contains(loop, target) for loop in loops):
        return False
    item = declared.args[-1]
    for found in members(store.found):
        item = widened(encode, item, found)
    if item == declared.args[-1] or not _varies(outline, store.value, variable, set()):
        return False
    wider = declared.copy_modified(args=[*declared.args[:-1], item])
    annotate((definition, target, variable), wider)
    return True


def _varies(outline: Outline, value: Expression, container: Var, seen: set[object]) -> bool:
    """Whether a value comes from the container itself, or from an earlier pass of a loop."""
    for name in expressions_in(value):
        if not isinstance(name, NameExpr):
            continue
        if name.node is container:
            return True
        for reach in outline.reaches(name):
            if not reach.certain:
                return True
            if (binding := reach.binding) is not None and binding not in seen:
                seen.add(binding)
                source = binding.source
                if _varies(
                    outline,
                    source if isinstance(source, Expression) else source.rvalue,
                    container,
                    seen,
                ):
                    return True
    return False
