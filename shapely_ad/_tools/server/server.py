"""The protocol's messages."""

from __future__ import annotations

import asyncio
import os
import traceback
from collections.abc import Iterator

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from shapely_ad._tools.analysis.results import Settings
from shapely_ad._tools.server.document import Document
from shapely_ad._tools.server.places import path_of
from shapely_ad._tools.server.scheduler import Scheduler
from shapely_ad._tools.server.worker import Crash


class _Protocol(LanguageServerProtocol):
    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(
        self, params: types.DidChangeTextDocumentParams
    ) -> Iterator[object]:
        """Leave edits to `Document`: pygls would also end a line at a form feed or U+2028."""
        yield self.fm.features[types.TEXT_DOCUMENT_DID_CHANGE], (params,), None


class _Server(LanguageServer):
    def __init__(self, settings: Settings, all_errors: bool, version: str) -> None:
        super().__init__("shapely-ad", version, protocol_cls=_Protocol)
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

    async def settled(self, uri: str) -> Document | None:
        """The document, once all that it rests on has been checked."""
        if (document := self.scheduler.documents.get(uri)) is not None:
            self.scheduler.look_at_disk([document])
            await document.settled.wait()
        return document

    def checked(self, document: Document) -> None:
        diagnostics = document.diagnostics(self._all_errors)
        self.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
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
    scheduler = server.scheduler

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.start_checking()

    @server.feature(types.SHUTDOWN)
    def shutdown(params: None) -> None:
        server.was_shut_down = True

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        if (path := path_of(item.uri, server.folders())) is not None:
            scheduler.open(Document(item, path, server.workspace.position_codec))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        if (document := scheduler.documents.get(params.text_document.uri)) is not None:
            document.edit(params)
            scheduler.changed(document)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        scheduler.close(uri)
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def did_save(params: types.DidSaveTextDocumentParams) -> None:
        scheduler.look_at_disk()

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def did_change_files(params: types.DidChangeWatchedFilesParams) -> None:
        scheduler.look_at_disk()

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
        document = await server.settled(params.text_document.uri)
        return [] if document is None else document.hints(params.range)

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        document = await server.settled(params.text_document.uri)
        return None if document is None else document.hover(params.position)

    server.start_io()
    return 0 if server.was_shut_down else 1
