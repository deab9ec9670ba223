"""The language server, driven through its protocol as an editor drives it."""

import faulthandler
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

EVERYWHERE = {"start": {"line": 0, "character": 0}, "end": {"line": 10**6, "character": 0}}
COMMAND = [sys.executable, "-P", "-m", "mypy_plugin"]
HANG_SECONDS = 300


class Server:
    def __init__(self, process: subprocess.Popen[bytes], root: Path) -> None:
        self._process, self._version = process, 0
        self.diagnostics: dict[str, list[Any]] = {}
        self._request(
            "initialize", {"processId": None, "rootUri": root.as_uri(), "capabilities": {}}
        )
        self._send(method="initialized", params={})

    def open(self, file: Path, text: str) -> None:
        item = {"uri": file.as_uri(), "languageId": "python", "version": 0, "text": text}
        self._send(method="textDocument/didOpen", params={"textDocument": item})

    def change(self, file: Path, text: str) -> None:
        self._version += 1
        document = {"uri": file.as_uri(), "version": self._version}
        change = {"textDocument": document, "contentChanges": [{"text": text}]}
        self._send(method="textDocument/didChange", params=change)

    def close(self, file: Path) -> None:
        self._send(method="textDocument/didClose", params={"textDocument": {"uri": file.as_uri()}})

    def hints(self, file: Path) -> Any:
        """The server publishes the diagnostics first."""
        params = {"textDocument": {"uri": file.as_uri()}, "range": EVERYWHERE}
        return self._request("textDocument/inlayHint", params)

    def megabytes(self) -> float:
        """What the server and the processes that it runs mypy in hold in memory."""
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
        rows = (list(map(int, line.split())) for line in table.splitlines())
        return sum(size for *family, size in rows if self._process.pid in family) / 1024

    def _send(self, **message: object) -> None:
        assert self._process.stdin is not None
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def _request(self, method: str, params: object) -> Any:
        assert self._process.stdout is not None
        self._version += 1
        self._send(id=self._version, method=method, params=params)
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        while True:
            length = int(self._process.stdout.readline().removeprefix(b"Content-Length: "))
            while self._process.stdout.readline().strip():
                pass
            message = json.loads(self._process.stdout.read(length))
            if "method" not in message:
                faulthandler.cancel_dump_traceback_later()
                return message["result"]
            if message["method"] == "window/logMessage":  # Of a crash, or a worker that was stuck.
                sys.exit(f"the server says: {message['params']['message']}")
            if message["method"] == "textDocument/publishDiagnostics":
                self.diagnostics[message["params"]["uri"]] = message["params"]["diagnostics"]


@contextmanager
def running_server(root: Path, *flags: str) -> Iterator[Server]:
    command, pipe = [*COMMAND, "lsp", *flags], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=root) as process:
        yield Server(process, root)
