"""The language server under edits to examples/gpt2.py: its latency, and its memory over time.

An edit is timed from its notification until both its diagnostics and its hints have arrived. mypy's
daemon, without the plugin, gets the same edits in turn, and is timed from its socket.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mypy.dmypy.client import request

SOURCE = (Path(__file__).parents[1] / "examples" / "gpt2.py").read_text(encoding="utf-8")
CONFIG = "[mypy]\nstrict = True\nallow_redefinition = True\nignore_missing_imports = True\n"
HUB_STUB = "def hf_hub_download(repo_id: str, filename: str) -> str: ...\n"
EVERYWHERE = {"start": {"line": 0, "character": 0}, "end": {"line": 10**6, "character": 0}}
# A fast typist's pause between keys.
PAUSE_SECONDS = 0.1


class Edit(NamedTuple):
    text: str
    size: int
    """No other edit has this size, and a fresh answer must show it."""
    is_wrong: bool


# What to replace, and with what. The first of each kind is a shape bug.
EDITS = {
    "within a function": [
        (
            "        mixed = ",
            "        spare = sa.zeros(({n},))\n        x + spare\n        mixed = ",
        ),
        ("        return self.norm(", "        sa.zeros(({n},))\n        return self.norm("),
        ("    state = ", "    spare = sa.zeros(({n},))\n    state = "),
    ],
    "to fields and signatures": [
        ("4 * width, key", "{n} * width, key"),
        ("        self.norm = ", "        self.spare = sa.zeros(({n},))\n        self.norm = "),
        ("def loss(", "def f{n}() -> None:\n    sa.zeros(({n},))\n\n\ndef loss("),
    ],
}
_sizes = itertools.count(10_000)


def make_edit(kind: str) -> Edit:
    size = next(_sizes)
    old, new = EDITS[kind][size % 3]
    if SOURCE.count(old) != 1:
        sys.exit(f"examples/gpt2.py should have {old!r} once")
    return Edit(SOURCE.replace(old, new.format(n=size)), size, is_wrong=size % 3 == 0)


class Server:
    def __init__(self, process: subprocess.Popen[bytes], file: Path) -> None:
        self._process, self._uri, self._version = process, file.as_uri(), 0
        self._diagnostics: list[Any] = []
        hello: dict[str, object] = {
            "processId": None,
            "rootUri": file.parent.as_uri(),
            "capabilities": {},
        }
        self._request("initialize", hello)
        self._send(method="initialized", params={})

    def open(self) -> float:
        start = time.perf_counter()
        item = {"uri": self._uri, "languageId": "python", "version": 0, "text": SOURCE}
        self._send(method="textDocument/didOpen", params={"textDocument": item})
        if not self._hints():
            sys.exit(f"the server gave no hints: {self._diagnostics}")
        return time.perf_counter() - start

    def apply(self, edit: Edit) -> float:
        self._version += 1
        document = {"uri": self._uri, "version": self._version}
        change = {"textDocument": document, "contentChanges": [{"text": edit.text}]}
        start = time.perf_counter()
        self._send(method="textDocument/didChange", params=change)
        hints = self._hints()
        seconds = time.perf_counter() - start
        is_fresh = any(str(edit.size) in hint["label"] for hint in hints)
        if not is_fresh or bool(self._diagnostics) != edit.is_wrong:
            sys.exit(f"a wrong answer to edit {edit.size}: {self._diagnostics}")
        return seconds

    def megabytes(self) -> float:
        """What the server and the processes that it runs mypy in hold in memory."""
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
        rows = (list(map(int, line.split())) for line in table.splitlines())
        return sum(size for *family, size in rows if self._process.pid in family) / 1024

    def _hints(self) -> Any:
        params = {"textDocument": {"uri": self._uri}, "range": EVERYWHERE}
        return self._request("textDocument/inlayHint", params)

    def _send(self, **message: object) -> None:
        assert self._process.stdin is not None
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def _request(self, method: str, params: object) -> Any:
        assert self._process.stdout is not None
        self._send(id=0, method=method, params=params)
        while True:
            length = int(self._process.stdout.readline().removeprefix(b"Content-Length: "))
            while self._process.stdout.readline().strip():
                pass
            message = json.loads(self._process.stdout.read(length))
            if "method" not in message:
                return message["result"]
            if message["method"] != "textDocument/publishDiagnostics":
                sys.exit(f"the server says: {message['params']}")
            self._diagnostics = message["params"]["diagnostics"]


class Daemon:
    def __init__(self, file: Path) -> None:
        self._file, self._status = file, str(file.parent / ".dmypy.json")

    def apply(self, edit: Edit) -> float:
        self._file.write_text(edit.text, encoding="utf-8")
        os.utime(self._file, (edit.size, edit.size))  # It compares whole seconds.
        start = time.perf_counter()
        reply = request(self._status, "recheck", export_types=False)
        seconds = time.perf_counter() - start
        if reply.get("status") not in (0, 1):
            sys.exit(f"mypy's daemon says: {reply}")
        return seconds


def make_project(folder: Path, stub_hub: bool) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "mypy.ini").write_text(CONFIG)
    if stub_hub:
        (folder / "huggingface_hub.pyi").write_text(HUB_STUB)
    (folder / "gpt2.py").write_text(SOURCE, encoding="utf-8")
    return folder / "gpt2.py"


@contextmanager
def running_server(file: Path) -> Iterator[Server]:
    command, pipe = [sys.executable, "-P", "-m", "mypy_plugin", "lsp"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=file.parent) as process:
        yield Server(process, file)


@contextmanager
def running_daemon(file: Path) -> Iterator[Daemon]:
    dmypy = [sys.executable, "-m", "mypy.dmypy"]
    try:
        subprocess.run([*dmypy, "run", file.name], cwd=file.parent, capture_output=True)
        yield Daemon(file)
    finally:
        subprocess.run([*dmypy, "stop"], cwd=file.parent, capture_output=True)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def measure_latency(server: Server, daemon: Daemon, kind: str, edits: int) -> None:
    print(f"\nEdits {kind}")
    ours, theirs = [], []
    for edit in map(make_edit, [kind] * edits):
        ours.append(server.apply(edit))
        time.sleep(PAUSE_SECONDS)
        theirs.append(daemon.apply(edit))
    for name, times in (("shapely-ad lsp", ours), ("dmypy, no plugin", theirs)):
        median, slow = statistics.median(times), statistics.quantiles(times, n=10)[-1]
        print(f"{name:18} median {1e3 * median:4.0f} ms, 90th percentile {1e3 * slow:4.0f} ms")
    median = statistics.median(ours)
    ratio = median / statistics.median(theirs)
    print(f"under 300 ms: {verdict(median < 0.3)}")
    print(f"{ratio:.2f}x the daemon's time, under 1.5x: {verdict(ratio < 1.5)}", flush=True)


def measure_memory(server: Server, edits: int) -> None:
    sizes, times = [server.megabytes()], []
    for count in range(1, edits + 1):
        times.append(server.apply(make_edit(list(EDITS)[count // 10 % 2])))
        if count % max(1, edits // 5) == 0:
            sizes.append(server.megabytes())
    print(f"\nMiB over {edits} more edits: {', '.join(f'{size:.0f}' for size in sizes)}")
    growth = sizes[-1] / sizes[0] - 1
    print(f"growth {growth:+.1%}, under 5%: {verdict(growth < 0.05)}")
    print(f"median with no pause between edits: {1e3 * statistics.median(times):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timed-edits", type=int, default=60, metavar="N")
    parser.add_argument("--memory-edits", type=int, default=1000, metavar="N")
    parser.add_argument(
        "--stub-hub",
        action="store_true",
        help="hide huggingface_hub, which leads mypy into PyTorch and JAX where they are installed."
        " The daemon gains most, as it looks at every module on each edit",
    )
    args = parser.parse_args()
    if args.timed_edits < 2 or args.memory_edits < 0:
        parser.error("time at least 2 edits, and give no negative count")
    with tempfile.TemporaryDirectory() as folder:
        file = make_project(Path(folder, "server"), args.stub_hub)
        with running_server(file) as server:
            print(f"first hints, with no cache: {server.open():.1f} s", flush=True)
        with running_server(file) as server:
            print(f"first hints, with a cache: {server.open():.1f} s", flush=True)
            with running_daemon(make_project(Path(folder, "daemon"), args.stub_hub)) as daemon:
                for kind in EDITS:
                    measure_latency(server, daemon, kind, args.timed_edits)
            if args.memory_edits:
                measure_memory(server, args.memory_edits)


if __name__ == "__main__":
    main()
