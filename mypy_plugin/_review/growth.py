"""Lists and dicts whose items change shape as a loop goes round, as a key-value cache does.

mypy widens a variable that is rebound, but a container keeps the type of its first items. So the
container is given the annotation that it needs, and its function is checked again.
"""

from __future__ import annotations

from mypy.nodes import AssignmentStmt, Expression, ForStmt, NameExpr, Var, WhileStmt
from mypy.types import Instance, TupleType, Type, get_proper_type

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import contains, expressions_in
from mypy_plugin._compat.types import is_subtype
from mypy_plugin._flow.outline import Outline, outline_of
from mypy_plugin._review.body import Line
from mypy_plugin._review.crossings import Crossing, is_mutable_container
from mypy_plugin._solver.spelling import is_size
from mypy_plugin._types.decode import as_dim, as_spec, as_spec_of
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_tensor, members
from shapely_ad._shapes.values import join_dims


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
        item = _widened(encode, item, found)
    if item == declared.args[-1] or not _varies(outline, store.value, variable, set()):
        return False
    definition.type = variable.type = declared.copy_modified(args=[*declared.args[:-1], item])
    target.is_inferred_def = variable.is_inferred = False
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


def _widened(encode: Encoder, old: Type, new: Type) -> Type:
    """`old` with `int` for each size on which the two disagree."""
    a, b = get_proper_type(old), get_proper_type(new)
    if is_subtype(b, a):
        return old
    if is_tensor(a) and is_tensor(b):
        joined = as_spec_of([as_spec(a), as_spec(b)])
        return (
            a.copy_modified(args=[a.args[0], *encode.shape(joined.shape)])
            if len(a.args) == len(b.args)
            else old
        )
    if is_size(a) and is_size(b):
        return encode.dim(join_dims(as_dim(a), as_dim(b)))
    if isinstance(a, TupleType) and isinstance(b, TupleType) and len(a.items) == len(b.items):
        return a.copy_modified(
            items=[_widened(encode, *p) for p in zip(a.items, b.items, strict=True)]
        )
    if (
        isinstance(a, Instance)
        and isinstance(b, Instance)
        and a.type is b.type
        and len(a.args) == len(b.args)
    ):
        return a.copy_modified(
            args=[_widened(encode, *p) for p in zip(a.args, b.args, strict=True)]
        )
    return old
