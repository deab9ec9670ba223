"""Reporting from a hook on an overloaded function."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mypy.errorcodes import ARG_TYPE, LIST_ITEM

from mypy_plugin._compat.site import Site


@contextmanager
def outside_overload_trial(site: Site) -> Iterator[None]:
    """Report past the filter under which mypy tries an overload, or it would reject that one."""
    watchers = site._checker.msg.errors._watchers
    on_trial = bool(watchers) and watchers[-1]._filter is True and watchers[-1]._filtered is None
    trial = [watchers.pop()] if on_trial else []
    try:
        yield
    finally:
        watchers.extend(trial)


def retract_item_errors(site: Site, function: str) -> None:
    """Take back what mypy has just said of the items given to a function that no overload fits."""
    errors = site._checker.msg.errors
    saving = (w._filtered for w in reversed(errors._watchers) if w._filtered is not None)
    reported = next(saving, errors.error_info_map.get(errors.file, []))
    while reported and (last := reported[-1]).line >= site.context.line:
        if last.code != LIST_ITEM and not (
            last.code == ARG_TYPE and f'"{function}"' in last.message
        ):
            break
        reported.pop()
