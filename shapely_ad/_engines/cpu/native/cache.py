"""Object code on disk. A file holds a digest of its name and code, and then the code."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path

MAX_FILES = 2048
_SUFFIX = ".kernel"


def read(name: str) -> bytes | None:
    """None for a file that is missing, damaged or half written."""
    if (folder := _folder()) is None:
        return None
    try:
        stored = (folder / (name + _SUFFIX)).read_bytes()
    except OSError:
        return None
    code = stored[hashlib.sha256().digest_size :]
    return code if stored == _sealed(name, code) else None


def write(name: str, code: bytes) -> None:
    if (folder := _folder()) is None:
        return
    with contextlib.suppress(OSError):  # The disk is full, or another process is pruning too.
        (folder / (name + _SUFFIX)).write_bytes(_sealed(name, code))
        files = [file for file in os.listdir(folder) if file.endswith(_SUFFIX)]
        if len(files) > MAX_FILES:
            files.sort(key=lambda file: (folder / file).stat().st_mtime)
            for file in files[: len(files) - MAX_FILES * 3 // 4]:
                (folder / file).unlink()


def _sealed(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest() + code


@functools.cache
def _folder() -> Path | None:
    """The first that can be written to, in Numba's order."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = [Path(__file__).parent / "__pycache__", Path(users, "shapely_ad")]
    for folder in [Path(chosen, "shapely_ad"), *folders] if chosen else folders:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None
