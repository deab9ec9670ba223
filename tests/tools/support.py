"""Small projects on disk, and the command line run within them."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = [sys.executable, "-P", "-m", "mypy_plugin"]
HEADER = "import shapely_ad as sa\n"
GOOD = HEADER + "x = sa.zeros((2, 3))\nx = x.T\n"
BAD = HEADER + "x = sa.zeros((2, 3))\ny = x @ x\n"
_CODE_CELL = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *("shapely_ad._tools.cli.check", "shapely_ad._tools.cli.shapes", "pytest", __name__),
        *("mypy_plugin._plugin", "mypy_plugin._hooks.dispatch", "mypy_plugin._review.review"),
    ]
)


def _command(arguments, folder, environment, streams):
    from shapely_ad._tools.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = [entry for entry in sys.path if entry not in ("", os.curdir)]
    for number, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), number)
    sys.exit(main(arguments))


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *arguments):
        """As a process of its own, forked from one that has done the imports."""
        with tempfile.TemporaryDirectory() as name:
            streams = [os.path.join(name, stream) for stream in ("out", "err")]
            given = arguments, self.folder, dict(os.environ), streams
            process = _FORKS.Process(target=_command, args=given)
            process.start()
            process.join()
            said = (Path(stream).read_text(encoding="utf-8") for stream in streams)
            return subprocess.CompletedProcess(arguments, process.exitcode, *said)

    def notebook(self, name, *cells, **metadata):
        """A cell that starts with `md:` is Markdown."""
        listed = [
            {"cell_type": "markdown", "metadata": {}, "source": cell[3:]}
            if cell.startswith("md:")
            else {**_CODE_CELL, "source": cell.splitlines(keepends=True)}
            for cell in cells
        ]
        whole = {"cells": listed, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
        return self.write(name, json.dumps(whole, indent=1))

    def check(self, *arguments):
        """The exit code and the JSON report."""
        result = self.run("check", "--format", "json", *arguments)
        assert result.stdout, result.stderr
        return result.returncode, json.loads(result.stdout)


def places(report):
    return [(found["path"], found["line"], found["code"]) for found in report["diagnostics"]]


def counts(report):
    return tuple(report["summary"][name] for name in ("proved", "unchecked", "failed"))
