"""Checking something to see what comes of it, with nothing reported."""

from __future__ import annotations

from collections.abc import Callable

from mypy.errorcodes import ErrorCode
from mypy.types import Type

from mypy_plugin._compat.passes import AGENDA
from mypy_plugin._compat.site import Site


def on_trial(site: Site, check: Callable[[], Type], harmless: ErrorCode) -> Type | None:
    """What `check` gives, or None if it finds an error of any code but the harmless one."""
    quiet = site._checker.msg.filter_errors(save_filtered_errors=True, filter_revealed_type=True)
    with AGENDA.aside(site), quiet as watcher:
        result = check()
    errors = (info for info in watcher.filtered_errors() if info.severity == "error")
    return None if any(info.code != harmless for info in errors) else result
