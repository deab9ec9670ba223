"""Counting tensor ops by what the plugin made of them."""

from __future__ import annotations

import os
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
        extent = Extent(node.line, node.column, node.end_line, node.end_column)
        self._keep((site.module.path, extent), (site.standing, verdict))

    def include(self, other: Tally, paths: Collection[str]) -> None:
        """Take in what another run found in these files."""
        for (path, extent), visit in other._visits.items():
            if (path := os.path.abspath(path)) in paths:
                self._keep((path, extent), visit)

    def count(self) -> Counter[Verdict]:
        return Counter(verdict for _, verdict in self._visits.values())

    def failures(self, path: str) -> list[Extent]:
        return [
            extent
            for (owner, extent), (_, verdict) in self._visits.items()
            if verdict is Verdict.FAILED and os.path.abspath(owner) == path
        ]

    def _keep(self, op: tuple[str, Extent], visit: tuple[Standing, Verdict]) -> None:
        self._visits[op] = max(visit, self._visits.get(op, visit))
