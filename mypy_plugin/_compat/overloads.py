"""Reporting from a hook on an overloaded function."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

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
