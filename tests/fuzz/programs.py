"""Whole programs: valid ones, and ones with a mistake or two put in."""

import random
import re
from dataclasses import dataclass

from .derivation import Derivation
from .generators import add_statement
from .writing import DTYPES, Function, Value, dtype_value, words

HEADER = [
    "import contextlib, dataclasses, functools, math",
    "from collections.abc import Callable",
    "from typing import Literal, Protocol, cast",
    "import numpy as np",
    "import shapely_ad as sa",
    "from shapely_ad import F32, F64, I32, I64, Add, Bool, Div, Index, Mul, Sub, Tensor, nn",
    "from shapely_ad import sparse",
    "from prelude import *",
]

_GUARD = re.compile(r" +(assert |raise |return$)")
_SIZES = (
    "a",
    "b",
    "c",
    "batch",
    "time",
    "wide",
    "u",
    "0",
    "1",
    "2",
    "3",
    "(a - 1)",
    "(b // 2)",
    "(a - b)",
)
_AXES = ("Batch", "Time", "0", "1", "-1", "-2")
_TOKEN = re.compile(
    r"(?<![\w.\"])(?:[xv]\d+|[abcu]|batch|time|wide|deep|Batch|Time|\d(?!\.)|[FI]32|[FI]64)(?![\w=])"
)


@dataclass(frozen=True)
class Program:
    """The last function of `lines` is `name`. It takes `tensors` and then `settings`.

    `guards` gives, for each setting that a guard tests, an expression that would pass.
    """

    name: str
    lines: list[str]
    tensors: list[Value]
    settings: list[str]
    guards: dict[str, str]
    valid: bool
    ops: list[str]

    @property
    def start(self):
        """The number of the line that defines `name`."""
        return max(n for n, line in enumerate(self.lines) if line.startswith("def "))

    def excerpt(self, number):
        """The line of this number, with only the lines and parameters that it depends on."""
        derivation, first = Derivation(self.lines), self._top_of(number)
        guards = [n for n in range(first, number) if _GUARD.match(self.lines[n])]
        kept = derivation.sources([number, *guards])
        for n in list(kept):
            kept.update(self._headers_of(n))
        others = {self._top_of(n) for n in kept} - {first}
        used = words(" ".join(self.lines[n] for n in kept if n > first))
        header = re.sub(
            r"(x\d+): Tensor.*?\](, (?=\w+: )|(?=\) ->))",
            lambda found: found[0] if found[1] in used else "",
            self.lines[first],
        )
        shown = (n for n in range(len(self.lines)) if n in kept or self._top_of(n) in others)
        return [header if n == first else self.lines[n] for n in shown]

    def _headers_of(self, number):
        for above in reversed(range(number)):
            if _indent(self.lines[above]) < _indent(self.lines[number]):
                yield (number := above)

    def _top_of(self, number):
        return min(self._headers_of(number), default=number)


def _indent(line):
    return len(line) - len(line.lstrip())


def generate(seed, number):
    rng = random.Random(f"{seed} {number}")
    f = Function(f"p{number}", rng)
    length, valid = rng.randint(2, 7), rng.random() < 0.55
    mistakes = () if valid else rng.sample(range(length), rng.choice((1, 1, 2)))
    ops = []
    for step in range(length):
        start, earlier = len(f.lines), [x.name for x in f.pool]
        f.blunder = step in mistakes and rng.random() < 0.5
        drew_wrong = f.blunder
        ops.append(add_statement(f))
        if step in mistakes and (f.blunder or not drew_wrong):
            _mistype(f, start, earlier)
        f.blunder = False
    guards = {symbol.source: passing.source for symbol, passing in f.guards.items()}
    return Program(f.name, f.source(), f.parameters, f.settings(), guards, valid, ops)


def _mistype(f, start, tensors):
    """Change one variable, size, axis or dtype in the lines from `start` on."""
    places = [
        (number, token)
        for number in range(start, len(f.lines))
        # A claim is the user's word, and a false one may give a name two sizes.
        if " = " in f.lines[number] and ".realize(" not in f.lines[number]
        for token in _TOKEN.finditer(f.lines[number], f.lines[number].index(" = "))
    ]
    if not places:
        return
    number, token = f.rng.choice(places)
    if token[0][0] in "xv":
        options = tensors or [token[0]]
    elif token[0][0] in "FI":
        options = [dtype_value(dtype) for dtype in DTYPES]
    else:
        options = _AXES if token[0] in _AXES and f.chance(0.6) else _SIZES
    line = f.lines[number]
    f.lines[number] = line[: token.start()] + f.rng.choice(options) + line[token.end() :]
