"""What on the disk one build rests on, beside the text of its modules."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable

from shapely_ad._tools.analysis.disk import Stamp, importable_entries, stamp

CHANGED: Stamp = (0,)
"""Equals no file's stamp."""


class Watch:
    """Begins before the build does, so that it misses nothing that is written meanwhile."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._began = time.time_ns()
        self._files: dict[str, Stamp] = {}
        self._folders: dict[str, tuple[Stamp, frozenset[str] | None]] = {
            folder: (stamp(folder), importable_entries(folder)) for folder in folders
        }

    @property
    def stamps(self) -> dict[str, Stamp]:
        return self._files | {folder: seen for folder, (seen, _) in self._folders.items()}

    def as_read(self, path: str) -> Stamp:
        """The stamp of what the build found at `path`."""
        seen = stamp(path)
        return CHANGED if seen is not None and seen[0] >= self._began else seen

    def add_files(self, paths: Iterable[str]) -> None:
        for path in map(os.path.abspath, paths):
            self._files.setdefault(path, stamp(path))

    def add_folders(self, folders: Iterable[str]) -> None:
        for folder in folders:
            if folder not in self._folders:
                seen = self.as_read(folder)
                self._folders[folder] = (
                    seen,
                    None if seen == CHANGED else importable_entries(folder),
                )

    def add_places_of(self, module: str, search_path: Iterable[str]) -> None:
        """The packages in which a missing module may yet appear."""
        for folder in search_path:
            for part in module.split("."):
                if not os.path.isdir(folder := os.path.join(folder, part)):
                    break
                self.add_folders([folder])

    def has_changed(self) -> bool:
        if any(stamp(path) != seen for path, seen in self._files.items()):
            return True
        for folder, (seen, entries) in self._folders.items():
            if (now := stamp(folder)) != seen:
                if importable_entries(folder) != entries:
                    return True
                self._folders[folder] = now, entries
        return False
