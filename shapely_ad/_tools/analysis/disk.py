"""Noticing that files and folders have changed."""

from __future__ import annotations

import os

CONFIG_NAMES = ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg")

Stamp = tuple[int, int] | None


def stamp(path: str) -> Stamp:
    """Differs once a file is written, or once an entry of a folder comes or goes."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def importable_entries(folder: str) -> frozenset[str]:
    """The names in a folder that bear on imports. Saving a file does not change them."""
    try:
        with os.scandir(folder) as entries:
            return frozenset(entry.name for entry in entries if _bears_on_imports(entry))
    except OSError:
        return frozenset()


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def _bears_on_imports(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or entry.name == "__pycache__":
        return False
    is_package = entry.name.isidentifier() and entry.is_dir()
    return is_package or entry.name.endswith((".py", ".pyi", ".dist-info"))
