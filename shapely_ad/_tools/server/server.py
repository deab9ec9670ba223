"""The protocol's messages."""

from __future__ import annotations

import asyncio
import os
import traceback

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from shapely_ad._tools.analysis.results import Settings
from shapely_ad._tools.server.document import Document
from shapely_ad._tools.server.scheduler import Scheduler
from shapely_ad._tools.server.synchronisation import NOTEBOOKS, Protocol, follow_documents
from shapely_ad._tools.server.view import View
from shapely_ad._tools.server.worker import Crash

_QUICK_FIX = types.CodeActionKind.QuickFix


class _Server(LanguageServer):
    def __init__(self, settings: Settings, all_errors: bool, version: str) -> None:
        super().__init__(
            "shapely-ad", version, protocol_cls=Protocol, notebook_document_sync=NOTEBOOKS
        )
        self.scheduler = Scheduler(settings, self, self.folders)
        self.was_shut_down = False
        self._all_errors = all_errors
        self._task: asyncio.Task[None] | None = None

    def folders(self) -> list[str]:
        uris = [folder.uri for folder in self.workspace.folders.values()]
        return uris or [uri for uri in [self.workspace.root_uri] if uri]

    def start_checking(self) -> None:
        self._task = asyncio.create_task(self.scheduler.run())
        self._task.add_done_callback(_die_if_failed)

    async def settled(self, uri: str) -> View | None:
        """The file or cell, once all that it rests on has been checked."""
        if (view := self._view(uri)) is not None:
            self.scheduler.look_at_disk([view.document])
            await view.document.settled.wait()
        return self._view(uri)

    def _view(self, uri: str) -> View | None:
        documents = self.scheduler.documents.values()
        return next((View(d, b) for d in documents for b in d.buffers if b.uri == uri), None)

    def hover_format(self) -> types.MarkupKind:
        documents = self.client_capabilities.text_document
        preferred = documents and documents.hover and documents.hover.content_format
        return preferred[0] if preferred else types.MarkupKind.Markdown

    def checked(self, document: Document) -> None:
        for buffer in document.buffers:
            diagnostics = View(document, buffer).diagnostics(self._all_errors)
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(buffer.uri, diagnostics, buffer.version)
            )
        # A client asks again by itself only after an edit to the same document.
        workspace = self.client_capabilities.workspace
        can_refresh = workspace and workspace.inlay_hint and workspace.inlay_hint.refresh_support
        if can_refresh and document.has_outdated_hints():
            self.workspace_inlay_hint_refresh(None)

    def crashed(self, document: Document, crash: Crash) -> None:
        name = os.path.basename(document.path)
        message = f"shapely-ad: mypy crashed on {name} ({crash.summary}), and is starting again."
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))
        log = f"{message}\n{crash.details}".rstrip()
        self.window_log_message(types.LogMessageParams(types.MessageType.Error, log))


def _die_if_failed(task: asyncio.Task[None]) -> None:
    """A client restarts a server that has died, but would wait for ever on one that is idle."""
    if not task.cancelled() and (error := task.exception()) is not None:
        traceback.print_exception(error)
        os._exit(2)


def serve(settings: Settings, all_errors: bool, version: str) -> int:
    """Serve one client on standard input and output, and give the exit code."""
    server = _Server(settings, all_errors, version)
    follow_documents(server, server.scheduler, server.folders)

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.start_checking()

    @server.feature(types.SHUTDOWN)
    def shutdown(params: None) -> None:
        server.was_shut_down = True

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
        view = await server.settled(params.text_document.uri)
        return [] if view is None else view.hints(params.range)

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        view = await server.settled(params.text_document.uri)
        return None if view is None else view.hover(params.position, server.hover_format())

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([_QUICK_FIX]))
    async def quick_fixes(params: types.CodeActionParams) -> list[types.CodeAction]:
        if _QUICK_FIX not in (params.context.only or [_QUICK_FIX]):
            return []
        view = await server.settled(params.text_document.uri)
        if view is None or (span := view.span_to_fix(params.range)) is None:
            return []
        revision = view.document.revision
        fixes = await server.scheduler.fixes(view.document, span)
        return list(map(view.action, fixes)) if view.document.revision == revision else []

    server.start_io()
    return 0 if server.was_shut_down else 1
