"""The name that each file has as a module.

A folder with no `__init__.py` may hold scripts, which import each other by bare names, or be
imported as a package. Only the project's imports can tell.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from shapely_ad._tools.analysis.disk import MODULE_SUFFIXES, Folders, is_package
from shapely_ad._tools.analysis.imports import Import


class Name(NamedTuple):
    module: str
    base: str
    """The folder at which the module's name starts."""

    @property
    def unit(self) -> str:
        """The path, less any suffix, of the outermost package or else of the module."""
        return os.path.join(self.base, self.module.partition(".")[0])


class Naming:
    def __init__(
        self,
        imports: Mapping[str, Sequence[Import]],
        by_mypy: Callable[[str], Name | None],
        above: Callable[[str], Iterable[str]],
        folders: Folders,
    ) -> None:
        self._by_mypy, self._above, self._folders = by_mypy, cache(above), folders
        self._packages: dict[str, str] = {}
        """The folders that are imported with no `__init__.py`, and the base of each."""
        self._members: set[str] = set()
        """The units that are imported through such a folder."""
        self._relative: set[str] = set()
        """Those that can be nothing else, as they import relatively from it."""
        names = {path: self._plain(path) for path in imports}
        for path, name in names.items():
            for each in imports[path]:
                self._note_packages(path, name, each)
        self._scripts = {
            unit for path, name in names.items() for unit in self._bare_units(name, imports[path])
        }

    def __getitem__(self, path: str) -> Name:
        name = self._plain(path)
        is_script = name.unit in self._scripts and name.unit not in self._relative
        if is_script or name.base not in self._packages or not path.endswith(MODULE_SUFFIXES):
            return name
        base = self._packages[name.base]
        return Name(".".join((*os.path.relpath(name.base, base).split(os.sep), name.module)), base)

    def _plain(self, path: str) -> Name:
        """By `__init__.py` files and mypy's configuration alone."""
        folder, file = os.path.split(path)
        stem = os.path.splitext(file)[0]
        is_hidden = is_package(os.path.join(folder, stem))
        if not file.endswith(MODULE_SUFFIXES) or is_hidden or "." in stem:  # Nothing can import it.
            return Name(re.sub(r"\W", "_", file), folder)
        if (name := self._by_mypy(path)) is not None:
            return name
        parts = [stem]  # A folder such as my-project has an __init__.py, and still is no package.
        while is_package(folder) and os.path.basename(folder).isidentifier():
            folder, package = os.path.split(folder)
            parts.insert(0, package)
        return Name(".".join(parts).removesuffix(".__init__"), folder)

    def _note_packages(self, path: str, name: Name, written: Import) -> None:
        if written.level == 0:
            for base in self._above(name.base):
                if self._follow(base, written.name):
                    break
            return
        base = path
        for _ in range(written.level + 1):
            base = os.path.dirname(base)
        if len(base) < len(name.base) and path.endswith(MODULE_SUFFIXES):
            self._relative.add(name.unit)
            self._add_member(name.unit, base)
            package = os.path.relpath(path, base).partition(os.sep)[0]
            self._follow(base, f"{package}.{written.name}")

    def _follow(self, base: str, name: str) -> bool:
        """Whether the name leads to a module or a true package from `base`."""
        folder = base
        for part in name.split("."):
            kind = self._folders.names_in(folder).get(part)
            if kind == "module" and folder != base:
                self._add_member(os.path.join(folder, part), base)
            if kind != "folder":
                return kind is not None
            folder = os.path.join(folder, part)
        return False

    def _add_member(self, unit: str, base: str) -> None:
        self._members.add(unit)
        folder = os.path.dirname(unit)
        self._packages[folder] = min(base, self._packages.get(folder, base), key=len)

    def _bare_units(self, name: Name, imports: Iterable[Import]) -> Iterator[str]:
        """The units at both ends of each import by a bare name."""
        for top in {each.top for each in imports if each.level == 0}:
            for base in self._above(name.base):
                if self._folders.names_in(base).get(top) != "module":
                    continue
                unit = os.path.join(base, top)
                if base != name.base or (unit == name.unit and is_package(unit)):
                    yield unit
                elif name.unit in self._members or top == os.path.basename(base):
                    continue  # Run as part of a package, it does not see its own folder.
                else:
                    yield from (unit, name.unit)
                break
