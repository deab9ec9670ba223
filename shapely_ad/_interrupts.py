"""Putting off Ctrl-C and its kin, over work that cannot be left half done.

Python runs a signal's handler between any two calls of the main thread, and the handler may raise.
Masking the signal would not help, since any other thread can receive it on the main one's behalf.
"""

import contextlib
import functools
import importlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType

# Those by which users, schedulers and timers stop a program. Each system has some of them.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


class Hold:
    """From `begin` to `end`, the handlers of signals wait. It is used once."""

    def __init__(self) -> None:
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
        self._arrived: dict[int, FrameType | None] = {}
        self._is_on = False

    def begin(self) -> None:
        if self._is_on or threading.current_thread() is not threading.main_thread():
            return
        for number in _SIGNALS:
            if callable(handler := signal.getsignal(number)):
                self._handlers[number] = handler
                signal.signal(number, self._receive)
        self._is_on = True

    def end(self) -> None:
        try:
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
        finally:
            self._is_on = False
            self._deliver()

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self._is_on:
            self._arrived[number] = frame
        else:  # Also if another signal cut `end` short, and so left this method as the handler.
            self._handlers[number](number, frame)

    def _deliver(self) -> None:
        if self._arrived:
            number, frame = self._arrived.popitem()
            try:
                self._handlers[number](number, frame)
            finally:
                self._deliver()


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """A block that Ctrl-C does not stop. It takes effect when the block ends."""
    hold = Hold()
    try:
        hold.begin()
        yield
    finally:
        hold.end()


@functools.cache
def imported(name: str) -> ModuleType:
    """A module that is imported on first use. Half an import would leave it broken for good."""
    with uninterrupted():
        return importlib.import_module(name)
