"""Statements that ask something of a shape, though they call no op."""

from __future__ import annotations

from mypy.nodes import AssertStmt, AssignmentStmt, ListExpr, StarExpr, Statement, TupleExpr

from mypy_plugin._compat.site import Site
from mypy_plugin._flow.facts import facts_at, narrowed_type, refutation
from mypy_plugin._reporting.codes import SHAPE
from mypy_plugin._types.decode import as_spec
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_tensor
from shapely_ad._shapes.facts import assuming
from shapely_ad._shapes.proofs import at_most, equal
from shapely_ad._shapes.wording import counted, show_shape


def check_statement(site: Site, encode: Encoder, statement: Statement) -> str | None:
    """Report what must fail. Gives what is left to run time, if anything is."""
    if isinstance(statement, AssertStmt) and (why := refutation(site, statement.expr)):
        site.at(statement).report(f"this assert always fails: {why}", SHAPE)
    if isinstance(statement, AssignmentStmt) and isinstance(
        target := statement.lvalues[0], TupleExpr | ListExpr
    ):
        return _unpacking(site.at(statement.rvalue), encode, statement, target)
    return None


def _unpacking(
    site: Site, encode: Encoder, statement: AssignmentStmt, target: TupleExpr | ListExpr
) -> str | None:
    typ = site.known_type(statement.rvalue)
    if not is_tensor(typ) or not (
        shape := as_spec(narrowed_type(site, encode, statement.rvalue, typ)).shape
    ):
        return None
    count = sum(not isinstance(item, StarExpr) for item in target.items)
    with assuming(facts_at(site)):
        fits = equal(count, shape[0]) if count == len(target.items) else at_most(count, shape[0])
    problem = f"{show_shape(shape)} is unpacked into {counted(count, 'name', 'names')}"
    if not fits and isinstance(shape[0], int):
        site.report(f"{problem}, but its axis 0 is {shape[0]}. Transpose it, or use chunk", SHAPE)
    return None if fits or isinstance(shape[0], int) else f"{problem}, one for each row"
