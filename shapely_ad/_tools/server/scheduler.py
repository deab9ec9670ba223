"""Keeping every open document checked: one at a time, the last edited first."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Protocol

from shapely_ad._tools.analysis.results import Fix, Settings, Span
from shapely_ad._tools.server.document import Document
from shapely_ad._tools.server.places import Project, project_of
from shapely_ad._tools.server.worker import Answer, Crash, Question, Worker

# Looking at the disk needs nothing of the client, and takes about a millisecond.
_POLL_SECONDS = 1.0
# Each holds a whole build of mypy's.
_MOST_WORKERS = 4


class Listener(Protocol):
    def checked(self, document: Document) -> None: ...
    def crashed(self, document: Document, crash: Crash) -> None: ...


class Scheduler:
    def __init__(
        self, settings: Settings, listener: Listener, workspace: Callable[[], Iterable[str]]
    ) -> None:
        self._settings, self._listener, self._workspace = settings, listener, workspace
        self.documents: dict[str, Document] = {}
        self._projects: dict[Document, Project] = {}
        self._workers: dict[Project, Worker] = {}
        """From the least recently used."""
        self._waiting: list[Document] = []
        self._wake = asyncio.Event()
        self._turn = asyncio.Lock()

    def open(self, document: Document) -> None:
        self.close(document.uri)
        self.documents[document.uri] = document
        self.changed(document)

    def close(self, uri: str) -> None:
        if (document := self.documents.pop(uri, None)) is not None:
            self._projects.pop(document, None)
            self._waiting = [other for other in self._waiting if other is not document]
            document.settled.set()
            self._queue_importers(document)

    def changed(self, document: Document) -> None:
        self._queue(document)
        self._waiting.remove(document)
        self._waiting.insert(0, document)
        self._queue_importers(document)

    def look_at_disk(self, documents: Iterable[Document] | None = None) -> None:
        for document in self.documents.values() if documents is None else documents:
            if document.settled.is_set() and document.is_behind_the_disk():
                self._queue(document)

    async def fixes(self, document: Document, at: Span) -> Sequence[Fix]:
        # A client may cancel the request, but a worker's answer must be read to its end.
        project = project_of(document.path, self._workspace())
        return (await asyncio.shield(self._ask(project, document, [], at))).fixes

    async def run(self) -> None:
        try:
            while True:
                while self._waiting:
                    await self._check(self._waiting.pop(0))
                self._wake.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await self._wake.wait()
                if not self._waiting:
                    self.look_at_disk()
        finally:
            for worker in list(self._workers.values()):
                await worker.stop()

    def _queue(self, document: Document) -> None:
        document.settled.clear()
        if document not in self._waiting:
            self._waiting.append(document)
        self._wake.set()

    def _queue_importers(self, edited: Document) -> None:
        for document in self.documents.values():
            # One that is being checked may turn out to import it.
            if not document.settled.is_set() or document.depends_on(edited.path):
                self._queue(document)

    async def _check(self, document: Document) -> None:
        project = self._projects[document] = project_of(document.path, self._workspace())
        targets = [
            other.path
            for other, its_project in self._projects.items()
            if its_project == project and not other.has_crashed
        ]
        answer = await self._ask(project, document, targets)
        if isinstance(answer.outcome, Crash) and not document.has_crashed:
            self._listener.crashed(document, answer.outcome)
            answer = await self._ask(project, document, [])  # The fault may be in the old state.
        if self.documents.get(document.uri) is document:
            document.accept(answer)
            if document not in self._waiting:
                self._listener.checked(document)
                document.settled.set()

    async def _ask(
        self, project: Project, document: Document, targets: list[str], fixes_at: Span | None = None
    ) -> Answer:
        async with self._turn:
            worker = self._workers[project] = self._workers.pop(project, Worker(project.root))
            if len(self._workers) > _MOST_WORKERS:
                await self._workers.pop(next(iter(self._workers))).stop()
            buffers = {other.path: other.content for other in (*self.documents.values(), document)}
            return await worker.ask(
                Question(self._settings, document.path, buffers, targets, fixes_at)
            )
