"""Replacing a file in one step."""

from __future__ import annotations

import contextlib
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is complete and on the disk."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        kind = IsADirectoryError if target.is_dir() else OSError
        raise kind(f"cannot write {os.fspath(path)}: it is not a regular file")
    if target.exists():
        # A rename asks only the folder, so the file is asked too. This does not truncate it.
        os.close(os.open(path, os.O_WRONLY))
    draft = target.with_name(f".{target.name[:32]}.{secrets.token_hex(8)}.tmp")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        reason = f"{error.strerror} (making a file in its folder)"
        raise OSError(error.errno, reason, os.fspath(path)) from None
    try:
        # A writer may put a private file in the draft's place, so the mode is read first.
        old = (target if target.exists() else draft).stat()
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        _hand_over(draft, old)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    _flush_folder(target.parent)


def _hand_over(draft: Path, old: os.stat_result) -> None:
    """Whoever could write the old file can write the new, as far as this user may arrange it."""
    draft.chmod(stat.S_IMODE(old.st_mode))
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)


def _flush_folder(folder: Path) -> None:
    """Make the new name durable, so that the caller may now delete an older file."""
    with contextlib.suppress(OSError):  # Windows and some file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
