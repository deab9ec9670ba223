"""A plugin of the tools' own, which keeps mypy's cache and its updates true to the disk."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress

from mypy.fscache import FileSystemCache
from mypy.nodes import MypyFile
from mypy.options import Options
from mypy.plugin import Plugin, ReportConfigContext

from mypy_plugin._types.names import in_library
from shapely_ad._tools.analysis.disk import is_installed
from shapely_ad._tools.analysis.imports import Import, imports_in


class Outgrown(Exception):
    """An update has met a module that its build lacks, and left that build unusable."""


class Overseer(Plugin):
    def __init__(
        self,
        options: Options,
        files: FileSystemCache,
        folders: Sequence[str],
        recheck: Collection[str],
    ) -> None:
        super().__init__(options)
        self._files, self._folders, self._stale = files, folders, recheck
        self._keys: dict[str, str] = {}
        self.modules: Collection[str] | None = None
        """Once set, no other module may be loaded."""

    def report_config_data(self, ctx: ReportConfigContext) -> str:
        # The next run finds the cache as it was.
        return "stale" if ctx.is_check and ctx.id in self._stale else self._key(ctx.id, ctx.path)

    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        """mypy asks this of each module that it has just parsed."""
        if self.modules is None:
            self._key(file.fullname, file.path)  # Now, as the disk may change before it is stored.
        elif file.fullname not in self.modules:
            # An update would load it with no cache, and never end if it was once missing.
            raise Outgrown(file.fullname)
        return []

    def _key(self, module: str, path: str) -> str:
        """What the cache of a module rests on, and mypy overlooks.

        It would miss an edit that keeps a file's size within one second, replay the errors of one
        train.py for another with the same text, and not see that `from a import b` has come to
        mean a module.
        """
        if module not in self._keys:
            self._keys[module] = ""
            if not is_installed(path) and not in_library(module):
                with suppress(OSError):  # mypy reports that, unless this is a namespace's folder.
                    text, whole = (
                        self._files.read(path).decode(errors="replace"),
                        os.path.abspath(path),
                    )
                    found = [each.name for each in imports_in(text) if self._exists(each, whole)]
                    self._keys[module] = " ".join((whole, self._files.hash_digest(path), *found))
        return self._keys[module]

    def _exists(self, imported: Import, importer: str) -> bool:
        parts = imported.name.split(".")
        if imported.level:
            folders = [os.path.normpath(os.path.join(importer, *[os.pardir] * imported.level))]
        else:
            folders = [f for f in self._folders if self._files.isdir(os.path.join(f, parts[0]))]
        stems = (os.path.join(folder, *parts) for folder in folders)
        return any(self._files.exists(stem + end) for stem in stems for end in ("", ".py", ".pyi"))
