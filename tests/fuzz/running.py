"""Running a program at several sizes, and holding the checker's verdict against what happens."""

import contextlib
import random
import sys
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import shapely_ad as sa

from . import prelude
from .excuses import Excuses
from .programs import HEADER
from .revealed import has_type
from .sizes import LARGEST_SYMBOL
from .writing import dtype_value, words, written

_FILE = "<program>"
_LIBRARY = str(Path(sa.__file__).parent)
_NAMESPACE = {name: value for name, value in vars(prelude).items() if not name.startswith("__")}
exec("\n".join(HEADER[:-1]), _NAMESPACE)
# The parameters, here and in the prelude, whose type is a type variable.
_VARIABLES = ("n_in", "n_out", "rows", "width", "shape", "a", "b", "c", "m", "n")

# Each run draws the size of every symbol from one of these. Even sizes get past the divisions.
_RUNS = ((0, 1), (0, 1, 2, 3), (1, 2, 3), (2, 4), range(2, LARGEST_SYMBOL + 1))


@dataclass(frozen=True)
class Disagreement:
    kind: str
    line: int
    detail: str


class _Stop(BaseException):
    """Leaves a run from inside, past any handler in the library."""


def compare(program, verdict, counts):
    """The first way in which the checker is wrong about `program`, if any."""
    if verdict.faults:
        return Disagreement("crash", *min(verdict.faults.items()))
    if program.valid and (errors := verdict.errors | verdict.hazards):
        return Disagreement("false error", min(errors), errors[min(errors)])
    source = "\n".join(["from __future__ import annotations", *program.lines])
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # Such as 3[0].
        code = compile(source, _FILE, "exec")
    rng = random.Random(source)
    excuses = Excuses(program, verdict)
    for sizes in _RUNS:
        settings = _settings(rng, sizes, program.guards)
        if found := _Run(program, verdict, excuses, settings, counts).through(code):
            return found
    return None


def _settings(rng, sizes, guards):
    batch, time = rng.choices(sizes, k=2)
    settings = {
        **{name: rng.choice(sizes) for name in ("a", "b", "c", "m", "n", "u", "wide", "deep")},
        "batch": prelude.Batch(batch),
        "time": prelude.Time(time),
        "s": tuple(min(size, 3) for size in rng.choices(sizes, k=rng.randint(0, 2))),
        "real": rng.choice((sa.F32, sa.F64)),
        "flag": rng.random() < 0.5,
        "steps": rng.randint(0, 6),
    }
    for name, passing in guards.items():
        if rng.random() < 0.6:
            with contextlib.suppress(ZeroDivisionError):
                settings[name] = max(int(eval(passing, None, settings)), 0)
    return settings


def _argument(x, settings, rng):
    """A tensor of the declared type, or None if there is none at these sizes."""
    try:
        shape, into = eval(f"{written(x.shape)}, {x.into}", None, settings)
    except ZeroDivisionError:
        return None
    if min(shape, default=0) < 0 or (into is not None and into < (0 not in shape)):
        return None
    sizes = tuple(map(int, shape))
    if into is not None:
        values = rng.integers(max(into, 1), size=sizes)
    else:
        values = rng.integers(0, 2, sizes) if x.dtype == "Bool" else rng.uniform(1, 3, sizes)
    return sa.tensor(values, eval(dtype_value(x.dtype), vars(sa), settings)).realize(*shape)


def _has_negative_variable(error):
    """A documented limit: a type variable is taken to be a size, though `a - 2` may be passed."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    ours = (f for f in frames if f.f_code.co_filename in (_FILE, prelude.__file__))
    given = (frame.f_locals.get(name) for frame in ours for name in _VARIABLES)
    sizes = (size for value in given for size in (value if isinstance(value, tuple) else [value]))
    return any(isinstance(size, int) and size < 0 for size in sizes)


class _Run:
    def __init__(self, program, verdict, excuses, settings, counts):
        self.program, self.verdict, self.excuses = program, verdict, excuses
        self.settings, self.counts = settings, counts
        rng = np.random.default_rng(0)
        self.tensors = {x.name: _argument(x, settings, rng) for x in program.tensors}
        missing = {name for name, x in self.tensors.items() if x is None}
        body = range(program.start + 1, len(program.lines))
        # The run covers the lines before the first that needs an argument that cannot exist.
        self.end = next((n for n in body if missing & words(program.lines[n])), body.stop)
        self.found = None

    def through(self, code):
        namespace = _NAMESPACE | {"reveal_type": self._observe}
        exec(code, namespace)
        self.counts["runs"] += 1
        try:
            settings = {name: self.settings[name] for name in self.program.settings}
            with warnings.catch_warnings(action="ignore", category=sa.UsageWarning):
                namespace[self.program.name](**self.tensors, **settings)
            self.counts["runs to the end"] += 1
        except (_Stop, prelude.Skip):
            pass
        except Exception as error:
            self._judge(error)
        return self.found

    def _observe(self, value):
        frames = [f for f, _ in traceback.walk_stack(sys._getframe(1))]
        frames = [frame for frame in frames if frame.f_code.co_filename == _FILE]
        lines = [frame.f_lineno - 2 for frame in frames]
        if lines[-1] >= self.end:
            raise _Stop
        # A closure's dims are those of the function that it is written in.
        owner = next(frame for frame in frames if "<locals>" not in frame.f_code.co_qualname)
        revealed = self.verdict.revealed.get(lines[0], "Never")
        self.counts["types compared"] += 1
        if has_type(value, revealed, self.settings | owner.f_locals):
            return
        if self.excuses.follow_error(lines) or (revealed == "Never" and self.verdict.errors):
            pass
        elif not self.program.valid and self.excuses.follow_open_claim(lines):
            self.counts["runs excused by a listed claim that no op checks"] += 1
        else:
            title, bracket, _ = repr(value).partition("](")
            real = title + bracket[:1]
            shown = self.program.lines[lines[0]].strip()
            self._report("wrong type", lines[-1], f"{shown} gave {revealed}, but it is {real}")
        raise _Stop

    def _judge(self, error):
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno - 2 for frame in frames if frame.filename == _FILE]
        said, last = f"{type(error).__name__}: {error}", frames[-1]
        fails_guard = isinstance(error, AssertionError) and last.filename == _FILE
        if lines[0] >= self.end or fails_guard or _has_negative_variable(error):
            return
        deliberate = last.filename.startswith(_LIBRARY) and last.line.startswith("raise ")
        if isinstance(error, sa.ShapeError | sa.DTypeError):
            self.counts["runs that raised a shape error"] += 1
            # A mistake may have made false what realize claims, and realize is there to say so.
            false_claim = str(error).startswith("realize of") and not self.program.valid
            if not (false_claim or self.excuses.cover_raise(lines)):
                self._report("missed error", lines[0], said)
        elif not (
            deliberate or self._is_pythons_own(error, last) or self.excuses.follow_error(lines)
        ):
            self._report("crash", lines[0], f"{said} ({Path(last.filename).name}:{last.lineno})")

    def _is_pythons_own(self, error, frame):
        """A mistake put in may index or unpack a tuple of unknown length, and fail there.

        Or it may take the root of a negative size, which is complex.
        """
        in_mistake = frame.filename == _FILE and not self.program.valid
        return isinstance(error, ZeroDivisionError) or (
            in_mistake and (isinstance(error, IndexError | ValueError) or "'complex'" in str(error))
        )

    def _report(self, kind, line, detail):
        given = ", ".join(f"{name}={self.settings[name]!r}" for name in self.program.settings)
        self.found = Disagreement(kind, line, f"{detail}\n  with {given}")
