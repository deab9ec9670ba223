"""Checking something with nothing reported, and reporting where mypy would not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mypy.types import Type

from mypy_plugin._compat.passes import AGENDA
from mypy_plugin._compat.site import Site


class Probe(NamedTuple):
    result: Type
    errors: list[str]
    open_claims: list[str]


def probe(site: Site, check: Callable[[], Type]) -> Probe:
    """What `check` gives, and what it would have reported and listed."""
    quiet = site._checker.msg.filter_errors(save_filtered_errors=True, filter_revealed_type=True)
    with AGENDA.aside(site) as visits, quiet as watcher:
        result = check()
    errors = [info.message for info in watcher.filtered_errors() if info.severity == "error"]
    return Probe(result, errors, [v.open_claim for v in visits.values() if v.open_claim])


def on_trial(site: Site, check: Callable[[], Type]) -> Type | None:
    """What `check` gives, or None if it finds an error."""
    found = probe(site, check)
    return None if found.errors else found.result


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
