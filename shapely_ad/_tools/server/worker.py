"""A process that keeps mypy warm: both ends of the pipe to it."""

from __future__ import annotations

import asyncio
import os
import pickle
import signal
import struct
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from shapely_ad._tools.analysis.disk import Stamp
from shapely_ad._tools.analysis.results import Analysis, Blocked, Settings, SetupError

_LENGTH = struct.Struct("<Q")
# With -P, a project's own random.py or json.py cannot stand in for Python's.
_COMMAND = sys.executable, "-P", "-c", f"from {__name__} import main; main()"


class Question(NamedTuple):
    settings: Settings
    path: str
    buffers: Mapping[str, str]
    targets: Sequence[str]
    """The files that will be asked about next, which a new build should take in too."""


class Crash(NamedTuple):
    summary: str
    details: str = ""


class Answer(NamedTuple):
    outcome: Analysis | SyntaxError | Blocked | SetupError | Crash
    imports: frozenset[str] | None
    """The buffers that bear on the outcome. None means that any may."""
    watched: Mapping[str, Stamp]
    """What on the disk does, as it was then."""


class Worker:
    """Starts when it is first asked, and again after a crash."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._process: asyncio.subprocess.Process | None = None

    async def ask(self, question: Question) -> Answer:
        if self._process is None:
            pipe = asyncio.subprocess.PIPE
            try:
                self._process = await asyncio.create_subprocess_exec(
                    *_COMMAND, stdin=pipe, stdout=pipe, cwd=self._folder
                )
            except OSError as error:
                return Answer(SetupError(f"cannot start mypy: {error}"), None, {})
        process = self._process
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(pickle.dumps(question))
            await process.stdin.drain()
            [length] = _LENGTH.unpack(await process.stdout.readexactly(_LENGTH.size))
            answer: Answer = pickle.loads(await process.stdout.readexactly(length))
        except (OSError, EOFError):
            answer = Answer(Crash(f"its process ended with code {await process.wait()}"), None, {})
        if isinstance(answer.outcome, Crash):
            await self.stop()
        return answer

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


def main() -> None:
    """Answer questions until the server closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Another plugin may print.
    from shapely_ad._tools.analysis.session import Session

    session = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            settings, path, buffers, targets = pickle.load(sys.stdin.buffer)
            session = session or Session(settings)
            outcome: Analysis | SyntaxError | Blocked | SetupError | Crash
            try:
                outcome = session.analyse(path, buffers, targets)
            except (SyntaxError, Blocked, SetupError) as error:
                outcome = error.with_traceback(None)
            except (Exception, SystemExit) as error:
                outcome = Crash(f"{type(error).__name__}: {error}", traceback.format_exc())
            data = pickle.dumps(Answer(outcome, session.imported_by(path), session.watched))
            answers.write(_LENGTH.pack(len(data)) + data)
            answers.flush()
            session.tidy()
    os._exit(0)  # Freeing mypy's heap object by object would take seconds.
