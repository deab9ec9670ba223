"""Counting tensor ops by what the plugin made of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from mypy_plugin._compat.site import Site, Standing
from mypy_plugin._reporting.verdicts import Verdict
from shapely_ad._tools.analysis.source import Extent


class Tally:
    """One verdict for each op that is written in the source.

    mypy visits an op once for each pass of a loop, member of a union and call of a lambda: the
    worst visit counts. A trial, whose errors it throws away, counts only if there is nothing else.
    """

    def __init__(self) -> None:
        self._visits: dict[tuple[str, Extent], tuple[Standing, Verdict]] = {}

    def record(self, site: Site, verdict: Verdict) -> None:
        node = site.context
        op = site.module.fullname, Extent(node.line, node.column, node.end_line, node.end_column)
        visit = site.standing, verdict
        self._visits[op] = max(visit, self._visits.get(op, visit))

    def count(self, modules: Collection[str]) -> Counter[Verdict]:
        visits = self._visits.items()
        return Counter(verdict for (module, _), (_, verdict) in visits if module in modules)

    def failures(self, module: str) -> list[Extent]:
        return [
            extent
            for (owner, extent), (_, verdict) in self._visits.items()
            if owner == module and verdict is Verdict.FAILED
        ]
