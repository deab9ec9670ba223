"""What mypy says of each line of many programs."""

import shutil
from collections import defaultdict
from dataclasses import dataclass, field

from tests.checker.harness import run_mypy

from . import prelude
from .programs import HEADER
from .revealed import shorten

CONFIG = """[mypy]
plugins = mypy_plugin
allow_redefinition = True
enable_error_code = shape-unchecked
"""
# Both warn of a likely mistake that runs all the same.
_HAZARDS = ("shape-broadcast", "shape-reshape")


@dataclass
class Verdict:
    """By the number of the line in its program."""

    revealed: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)
    hazards: dict = field(default_factory=dict)
    unchecked: dict = field(default_factory=dict)  # A list for each line.
    faults: dict = field(default_factory=dict)


def check(programs, folder, module="mypy"):
    """A verdict for each program. Calls with the same `folder` share mypy's cache."""
    shutil.copy(prelude.__file__, folder)
    lines, owners = list(HEADER), {}
    for program in programs:
        for number, line in enumerate(program.lines):
            lines.append(line)
            owners[len(lines)] = program.name, number
    (folder / "programs.py").write_text("\n".join(lines) + "\n")
    verdicts = defaultdict(Verdict)
    for message in run_mypy(folder, "programs.py", config=CONFIG, module=module, faulty=True):
        assert message.file == "programs.py", message
        name, number = owners[message.line]
        verdict, text = verdicts[name], f"{message.text} [{message.code}]"
        if message.text.startswith("Revealed type"):
            verdict.revealed[number] = shorten(message.text)
        elif message.code == "shape-internal":
            verdict.faults[number] = text
        elif message.code == "shape-unchecked":
            verdict.unchecked.setdefault(number, []).append(text)
        elif message.severity == "error":
            (verdict.hazards if message.code in _HAZARDS else verdict.errors)[number] = text
    return [verdicts[program.name] for program in programs]
