"""Following the client's files and notebooks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from shapely_ad._tools.server.buffer import Buffer
from shapely_ad._tools.server.document import Document
from shapely_ad._tools.server.places import path_of
from shapely_ad._tools.server.scheduler import Scheduler

NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])]
)


class Protocol(LanguageServerProtocol):
    """Leaves edits to `Buffer`: pygls would also end a line at a form feed or U+2028."""

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: Any) -> Iterator[object]:
        yield self.fm.features[types.TEXT_DOCUMENT_DID_CHANGE], (params,), None

    @lsp_method(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
    def lsp_notebook_document__did_change(self, params: Any) -> Iterator[object]:
        yield self.fm.features[types.NOTEBOOK_DOCUMENT_DID_CHANGE], (params,), None


def follow_documents(
    server: LanguageServer, scheduler: Scheduler, folders: Callable[[], Iterable[str]]
) -> None:
    open_cells: dict[str, Buffer] = {}

    def buffer(item: types.TextDocumentItem) -> Buffer:
        return Buffer(item, server.workspace.position_codec)

    def clear(uris: Iterable[str]) -> None:
        for uri in uris:
            server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def close_cells(closed: Iterable[types.TextDocumentIdentifier]) -> None:
        clear(each.uri for each in closed if open_cells.pop(each.uri, None))

    def cells(
        listed: Iterable[types.NotebookCell], opened: Iterable[types.TextDocumentItem]
    ) -> list[Buffer]:
        open_cells.update((item.uri, buffer(item)) for item in opened)
        found = []
        for cell in listed:  # One that is not code keeps its place, as changes count cells.
            is_code = cell.kind == types.NotebookCellKind.Code and cell.document in open_cells
            blank = types.TextDocumentItem(cell.document, "markdown", 0, "")
            found.append(open_cells[cell.document] if is_code else buffer(blank))
        return found

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        if (path := path_of(item.uri, folders())) is not None:
            scheduler.open(Document(item.uri, path, [buffer(item)], is_notebook=False))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        if (document := scheduler.documents.get(params.text_document.uri)) is not None:
            document.buffers[0].edit(params.text_document.version, params.content_changes)
            document.take_edits()
            scheduler.changed(document)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        scheduler.close(params.text_document.uri)
        clear([params.text_document.uri])

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)
    def did_open_notebook(params: types.DidOpenNotebookDocumentParams) -> None:
        notebook = params.notebook_document
        if (path := path_of(notebook.uri, folders())) is not None:
            buffers = cells(notebook.cells, params.cell_text_documents)
            # Jupytext opens x.py as a notebook, whose cells must not stand in for that module.
            path = f"{path.removesuffix('.ipynb')}.ipynb"
            scheduler.open(Document(notebook.uri, path, buffers, is_notebook=True))

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
    def did_change_notebook(params: types.DidChangeNotebookDocumentParams) -> None:
        document = scheduler.documents.get(params.notebook_document.uri)
        changes = params.change.cells
        if document is None or changes is None or not (changes.structure or changes.text_content):
            return  # Running a cell changes only its metadata.
        if structure := changes.structure:
            close_cells(structure.did_close or ())
            added = cells(structure.array.cells or (), structure.did_open or ())
            start, count = structure.array.start, structure.array.delete_count
            document.buffers[start : start + count] = added
        for content in changes.text_content or ():
            if cell := open_cells.get(content.document.uri):
                cell.edit(content.document.version, content.changes)
        document.take_edits()
        scheduler.changed(document)

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
    def did_close_notebook(params: types.DidCloseNotebookDocumentParams) -> None:
        scheduler.close(params.notebook_document.uri)
        close_cells(params.cell_text_documents)

    def look_at_disk(params: object) -> None:
        scheduler.look_at_disk()

    for method in (types.TEXT_DOCUMENT_DID_SAVE, types.WORKSPACE_DID_CHANGE_WATCHED_FILES):
        server.feature(method)(look_at_disk)
