"""What is on the disk, and noticing that it has changed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

CONFIG_NAMES = ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg")
MODULE_SUFFIXES = (".py", ".pyi")

_MYPY_SECTION = re.compile(rb"^\W*\[+\s*(tool\.)?mypy\b", re.MULTILINE)

Stamp = tuple[int, ...] | None


def stamp(path: str) -> Stamp:
    """Differs once a file is written, or once an entry of a folder comes or goes."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size


def importable_entries(folder: str) -> frozenset[str]:
    """The names in a folder that bear on imports. Saving a file does not change them."""
    try:
        with os.scandir(folder) as entries:
            return frozenset(entry.name for entry in entries if _bears_on_imports(entry))
    except OSError:
        return frozenset()


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def is_notebook(path: str) -> bool:
    return path.endswith(".ipynb")


def is_package(folder: str | Path) -> bool:
    return any(os.path.isfile(os.path.join(folder, f"__init__{end}")) for end in MODULE_SUFFIXES)


def configures_mypy(path: str | Path) -> bool:
    """Whether a file of one of `CONFIG_NAMES` is meant for mypy, be it well formed or not."""
    try:
        return bool(_MYPY_SECTION.search(Path(path).read_bytes())) or str(path).endswith(".ini")
    except OSError:
        return False


class Folders:
    """What can be imported from each folder, as at the first look. `unsaved` files count too."""

    def __init__(self, unsaved: Iterable[str]) -> None:
        self._unsaved = [os.path.split(path) for path in unsaved]
        self._names: dict[str, dict[str, Literal["module", "folder"]]] = {}

    def names_in(self, folder: str) -> dict[str, Literal["module", "folder"]]:
        """A package counts as a module, and a folder with no `__init__.py` does not."""
        if folder not in self._names:
            unsaved = [name for parent, name in self._unsaved if parent == folder]
            names = self._names[folder] = {}
            for entry in sorted({*importable_entries(folder), *unsaved}):  # So x before x.py.
                stem, suffix = os.path.splitext(entry)
                if suffix in MODULE_SUFFIXES:
                    names[stem] = "module"
                elif not suffix and os.path.isdir(path := os.path.join(folder, entry)):
                    names[entry] = "module" if is_package(path) else "folder"
        return self._names[folder]


def _bears_on_imports(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or entry.name == "__pycache__":
        return False
    is_folder = entry.name.isidentifier() and os.path.isdir(entry)
    return is_folder or entry.name.endswith((*MODULE_SUFFIXES, ".dist-info"))
