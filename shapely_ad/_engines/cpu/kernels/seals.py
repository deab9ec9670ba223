"""Checksums for the files of Numba's disk cache, which Numba itself loads and runs unchecked.

A seal holds one digest and then the names of the files that it covers. The digest takes in those
names, so damage to the seal breaks it too, and it need not be written in one step.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path


class Seal:
    """The seal on the files that Numba keeps in `folder` for the function called `name`."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._path = folder / f"{name}.seal"

    def is_intact(self) -> bool:
        try:
            digest, *names = self._path.read_text("utf-8").split("\n")
            return digest == _digest(self._folder / name for name in names)
        except (OSError, ValueError):  # A file is gone, or what stands for its name is none.
            return False

    def discard_files(self) -> None:
        for file in (self._path, *self._files()):
            file.unlink(missing_ok=True)

    def renew(self) -> None:
        files = self._files()
        # Another process may have discarded one, and a seal on the rest would vouch for its heir.
        if {file.suffix for file in files} == {".nbi", ".nbc"}:
            lines = _digest(files), *(file.name for file in files)
            self._path.write_text("\n".join(lines), "utf-8")

    def _files(self) -> list[Path]:
        return list(self._folder.glob(f"*.{self._name}-*.nb[ic]"))


def _digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.name.encode())
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
