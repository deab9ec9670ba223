"""What the hooks of calls need of the checker."""

from __future__ import annotations

from mypy.nodes import NameExpr, TypeInfo
from mypy.types import CallableType

from mypy_plugin._compat.site import Site


def in_lambda(site: Site) -> bool:
    return bool(site._checker.expr_checker.in_lambda_expr)


def constructor_of(site: Site, info: TypeInfo) -> CallableType | None:
    """The signature of a class, called as a `type[...]` is: it may stand for a subclass."""
    name = NameExpr(info.name)
    name.node = info
    name.set_line(site.context)
    signature = site.infer(name, None)
    if isinstance(signature, CallableType):
        return signature.copy_modified(from_type_type=True)
    return None
