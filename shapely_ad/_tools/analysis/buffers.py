"""The open files of an editor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from shapely_ad._tools.analysis.disk import Stamp, stamp
from shapely_ad._tools.analysis.messages import source_on_disk
from shapely_ad._tools.analysis.source import Source, as_saved, parse


class Buffers:
    """Each as it was when it last parsed, so that a half-typed line holds up no other file."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.saved: dict[str, bytes] = {}
        """What mypy reads."""

    def take(self, texts: Mapping[str, str], parsed: str) -> None:
        for path in self.texts.keys() - texts.keys():
            del self.texts[path], self.saved[path]
        for path, text in texts.items():
            if text != self.texts.get(path):
                with suppress(SyntaxError):
                    if path != parsed:
                        parse(text, path)
                    self.texts[path], self.saved[path] = text, as_saved(text)

    def source(self, path: str) -> Source:
        return Source(self.texts[path]) if path in self.texts else source_on_disk(path)

    def content(self, path: str) -> bytes | Stamp:
        """Differs once the file does."""
        return self.saved[path] if path in self.saved else stamp(path)

    @contextmanager
    def showing(self, path: str, text: str) -> Iterator[None]:
        """Have mypy read another text for a while."""
        whole, self.saved[path] = self.saved[path], as_saved(text)
        try:
            yield
        finally:
            self.saved[path] = whole
