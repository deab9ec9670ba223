"""A client that speaks the protocol by hand, and so shares no mistake with the server."""

import json
import queue
import subprocess
import threading
from contextlib import contextmanager

from tests.tools.support import COMMAND

_PATIENCE_SECONDS = 300  # Only so that a hang ends the run.
EVERYWHERE = {"start": {"line": 0, "character": 0}, "end": {"line": 10**6, "character": 0}}


def position(line, character):
    return {"line": line, "character": character}


class Client:
    def __init__(self, root, *flags, capabilities=None, cwd=None):
        pipe = subprocess.PIPE
        command = [*COMMAND, "lsp", *flags]
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=cwd or root.parent)
        self.received = []
        """What the server has sent unasked."""
        self._messages, self._count, self._versions = queue.Queue(), 0, {}
        self._notebooks = {}
        self._reader = threading.Thread(target=self._read)
        self._reader.start()
        hello = {"processId": None, "rootUri": root.as_uri(), "capabilities": capabilities or {}}
        self.capabilities = self.request("initialize", hello)["capabilities"]
        self.notify("initialized", {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.stdin.close()
            self._reader.join(_PATIENCE_SECONDS)

    @contextmanager
    def working_in(self, folder):
        def change(added, removed):
            event = {"added": added, "removed": removed}
            self.notify("workspace/didChangeWorkspaceFolders", {"event": event})

        folders = [{"uri": folder.as_uri(), "name": folder.name}]
        change(folders, [])
        yield
        for uri in list(self._notebooks):
            self.close_notebook(uri)
        for uri in self._versions:
            self.close(uri)
        change([], folders)
        self.hints("file:///closed.py")
        self.received, self._versions = [], {}

    def _read(self):
        while line := self.process.stdout.readline():
            length = int(line.removeprefix(b"Content-Length: "))
            while self.process.stdout.readline().strip():
                pass
            self._messages.put(json.loads(self.process.stdout.read(length)))
        self._messages.put(None)

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait_for(self, wanted):
        while True:
            message = self._messages.get(timeout=_PATIENCE_SECONDS)
            assert message is not None, "the server has gone"
            if "method" in message:
                self.received.append(message)
                if "id" in message:
                    self._send(id=message["id"], result=None)
            if wanted(message):
                return message

    def notify(self, method, params=None):
        self._send(method=method, params=params)

    def request(self, method, params=None):
        self._count += 1
        self._send(id=self._count, method=method, params=params)
        reply = self.wait_for(lambda m: "method" not in m and m["id"] == self._count)
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, text=None):
        uri = path if isinstance(path, str) else path.as_uri()
        text = path.read_bytes().decode() if text is None else text
        self._versions[uri] = 1
        item = {"uri": uri, "languageId": "python", "version": 1, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": item})
        return uri

    def change(self, uri, text, start=None, end=None):
        document, change = self._edit(uri, text, start, end)
        params = {"textDocument": document, "contentChanges": [change]}
        self.notify("textDocument/didChange", params)

    def _edit(self, uri, text, start, end):
        self._versions[uri] += 1
        change = {"text": text}
        if start is not None:
            change["range"] = {"start": position(*start), "end": position(*end or start)}
        return {"uri": uri, "version": self._versions[uri]}, change

    def open_notebook(self, path, *texts):
        """Gives the URIs of its cells. One that starts with `md:` is Markdown."""
        cells, items = self._new_cells(path.as_uri(), texts)
        uris = self._notebooks[path.as_uri()] = [cell["document"] for cell in cells]
        notebook = {"uri": path.as_uri(), "notebookType": "jupyter-notebook", "version": 1}
        params = {"notebookDocument": {**notebook, "cells": cells}, "cellTextDocuments": items}
        self.notify("notebookDocument/didOpen", params)
        return list(uris)

    def change_cell(self, path, uri, text, start=None, end=None):
        document, change = self._edit(uri, text, start, end)
        self._change_notebook(path, textContent=[{"document": document, "changes": [change]}])

    def replace_cells(self, path, start, count, *texts):
        uris = self._notebooks[path.as_uri()]
        cells, items = self._new_cells(path.as_uri(), texts)
        closed = [{"uri": uri} for uri in uris[start : start + count]]
        uris[start : start + count] = (cell["document"] for cell in cells)
        array = {"start": start, "deleteCount": count, "cells": cells}
        self._change_notebook(
            path, structure={"array": array, "didOpen": items, "didClose": closed}
        )
        return list(uris)

    def close_notebook(self, uri):
        cells = [{"uri": cell} for cell in self._notebooks.pop(uri)]
        params = {"notebookDocument": {"uri": uri}, "cellTextDocuments": cells}
        self.notify("notebookDocument/didClose", params)

    def _new_cells(self, notebook, texts):
        cells, items = [], []
        for text in texts:
            uri = f"vscode-notebook-cell:{notebook.removeprefix('file://')}#W{len(self._versions)}"
            kind, language = (1, "markdown") if text.startswith("md:") else (2, "python")
            self._versions[uri] = 1
            cells.append({"kind": kind, "document": uri})
            items.append({"uri": uri, "languageId": language, "version": 1, "text": text})
        return cells, items

    def _change_notebook(self, path, **cells):
        notebook = {"uri": path.as_uri(), "version": self._count}
        params = {"notebookDocument": notebook, "change": {"cells": cells}}
        self.notify("notebookDocument/didChange", params)

    def fixes(self, uri, line):
        where = {"start": position(line, 0), "end": position(line, 0)}
        params = {"textDocument": {"uri": uri}, "range": where, "context": {"diagnostics": []}}
        return self.request("textDocument/codeAction", params)

    def close(self, uri):
        self.notify("textDocument/didClose", {"textDocument": {"uri": uri}})

    def hints(self, uri, within=EVERYWHERE):
        params = {"textDocument": {"uri": uri}, "range": within}
        hints = self.request("textDocument/inlayHint", params)
        return [(h["position"]["line"], h["position"]["character"], h["label"]) for h in hints]

    def labels(self, uri):
        return [label.removeprefix(": ") for _, _, label in self.hints(uri)]

    def hover(self, uri, line, character):
        params = {"textDocument": {"uri": uri}, "position": position(line, character)}
        hover = self.request("textDocument/hover", params)
        return hover and hover["contents"]["value"].removeprefix("```python\n").removesuffix(
            "\n```"
        )

    def diagnostics(self, uri):
        """The latest, which the server publishes before it answers for the same text."""
        self.hover(uri, 0, 0)
        published = self.sent("textDocument/publishDiagnostics")
        return [params for params in published if params["uri"] == uri][-1]["diagnostics"]

    def faults(self, uri):
        return [(d["range"]["start"]["line"], d.get("code")) for d in self.diagnostics(uri)]

    def sent(self, method):
        return [message.get("params") for message in self.received if message["method"] == method]
