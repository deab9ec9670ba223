"""A process that keeps mypy warm: both ends of the pipe to it."""

from __future__ import annotations

import asyncio
import faulthandler
import gc
import os
import pickle
import queue
import signal
import struct
import sys
import threading
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from shapely_ad._tools.analysis.disk import Stamp
from shapely_ad._tools.analysis.notebooks.cells import Cells
from shapely_ad._tools.analysis.results import Analysis, Blocked, Fix, Settings, SetupError, Span

if TYPE_CHECKING:
    from shapely_ad._tools.analysis.analyst import Analyst

_LENGTH = struct.Struct("<Q")
# With -P, a project's own random.py or json.py cannot stand in for Python's.
_COMMAND = sys.executable, "-P", "-c", f"from {__name__} import main; main()"


class Patience(NamedTuple):
    """The seconds after which mypy is taken to be stuck."""

    update: float = 60
    build: float = 600


class Question(NamedTuple):
    settings: Settings
    path: str
    buffers: Mapping[str, str | Cells]
    targets: Sequence[str]
    """The files that will be asked about next, which a new build should take in too."""
    fixes_at: Span | None = None
    patience: Patience = Patience()


class Crash(NamedTuple):
    summary: str
    details: str = ""


class Answer(NamedTuple):
    outcome: Analysis | SyntaxError | Blocked | SetupError | Crash
    imports: frozenset[str] | None
    """The buffers that bear on the outcome. None means that any may."""
    watched: Mapping[str, Stamp]
    """What on the disk does, as it was then."""
    fixes: Sequence[Fix] = ()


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
        process, began = self._process, time.monotonic()
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(pickle.dumps(question))
            await process.stdin.drain()
            [length] = _LENGTH.unpack(await process.stdout.readexactly(_LENGTH.size))
            answer: Answer = pickle.loads(await process.stdout.readexactly(length))
        except (OSError, EOFError):
            code, seconds = await process.wait(), time.monotonic() - began
            cause = f"its process ended with code {code}"
            if code == 1 and seconds >= question.patience.update:  # As faulthandler ends it.
                cause = f"it was stopped after {seconds:.0f} s with no answer"
            answer = Answer(Crash(cause), None, {})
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
    questions: queue.SimpleQueue[Question] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[questions], daemon=True).start()
    from shapely_ad._tools.analysis.analyst import Analyst

    def on_build() -> None:
        _allow(question.patience.build)
        gc.enable()

    question = questions.get()
    analyst = Analyst(question.settings, on_build)
    with suppress(BrokenPipeError):
        while True:
            _allow(question.patience.update)
            gc.disable()  # An update's garbage can wait for `tidy`.
            data = pickle.dumps(_answer(analyst, question))
            answers.write(_LENGTH.pack(len(data)) + data)
            answers.flush()
            faulthandler.cancel_dump_traceback_later()
            analyst.session.tidy()
            question = questions.get()
    os._exit(0)


def _listen(questions: queue.SimpleQueue[Question]) -> None:
    """On a thread of its own, so that even a busy worker ends with its server."""
    try:
        with suppress(EOFError):
            while True:
                questions.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # Freeing mypy's heap object by object would take seconds.


def _allow(seconds: float) -> None:
    """Then log the stack and exit. This needs no GIL, which compiled mypy may hold for ever."""
    faulthandler.dump_traceback_later(seconds, exit=True)


def _answer(analyst: Analyst, question: Question) -> Answer:
    _, path, buffers, targets, fixes_at, _ = question
    outcome: Analysis | SyntaxError | Blocked | SetupError | Crash
    fixes: Sequence[Fix] = ()
    try:
        if fixes_at is not None:
            fixes = analyst.fixes(path, buffers, targets, fixes_at)
        outcome = analyst.analyse(path, buffers, targets)
    except (SyntaxError, Blocked, SetupError) as error:
        outcome = error.with_traceback(None)
    except (Exception, SystemExit) as error:
        outcome = Crash(f"{type(error).__name__}: {error}", traceback.format_exc())
    return Answer(outcome, analyst.session.imported_by(path), analyst.session.watched, fixes)
