"""Running real mypy on source files, and reading what it says."""

import atexit
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

OLD_MYPY = tuple(map(int, version("mypy").split(".")[:2])) < (2, 5)
OLD_NUMPY = tuple(map(int, version("numpy").split(".")[:2])) < (2, 4)
CASES = Path(__file__).parent / "cases"
CONFIG = "[mypy]\nplugins = mypy_plugin\nallow_redefinition = True\nstrict = True\n"

_LINE = re.compile(r"^(.+?\.py):(\d+): (error|note): (.*?)(?:  \[([\w-]+)\])?$", re.M)


@dataclass(frozen=True)
class Message:
    file: str
    line: int
    severity: str
    text: str
    code: str


def run_mypy(folder, *arguments, config=CONFIG, module="mypy", faulty=False):
    """mypy's messages for a run in `folder`, in which only a `faulty` hook may fail."""
    (folder / "mypy.ini").write_text(config)
    command = [sys.executable, "-m", module, *arguments]
    environment = {key: value for key, value in os.environ.items() if key != "MYPYPATH"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode in (0, 1) and not result.stderr, result.stdout + result.stderr
    assert faulty or "[shape-internal]" not in result.stdout, result.stdout
    return [Message(f, int(n), *rest) for f, n, *rest in _LINE.findall(result.stdout)]


def run_warm(folder, *arguments):
    """As `run_mypy`, with the library read from a cache, which saves most of a short run."""
    if not (folder / ".mypy_cache").exists():
        shutil.copytree(_library_cache(), folder / ".mypy_cache")
    return run_mypy(folder, *arguments)


@functools.cache
def _library_cache():
    folder = Path(tempfile.mkdtemp(prefix="warm-mypy-"))
    atexit.register(shutil.rmtree, folder)
    assert run_mypy(folder, "-c", "import shapely_ad") == []
    return folder / ".mypy_cache"


def errors(messages):
    return [message for message in messages if message.severity == "error"]


def disagreements(path, messages):
    """Where the errors differ from the file's comments, each `# E: code words of the message`.

    A line with `# new mypy` depends on inference that mypy 2.0 lacks, and one with `# new numpy` on
    stubs that NumPy 2.1 lacks.
    """
    found = [message for message in errors(messages) if Path(message.file).name == path.name]
    problems = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if ("# new mypy" in line and OLD_MYPY) or ("# new numpy" in line and OLD_NUMPY):
            continue
        here = [message for message in found if message.line == number]
        code, _, words = line.partition("# E: ")[2].partition(" ")
        agrees = len(here) == 1 and here[0].code == code and words in here[0].text
        if (here or code) and not agrees:
            said = "".join(f"\n    [{m.code}] {m.text}" for m in here) or "\n    no error"
            problems.append(f"{path.name}:{number}: {line.strip()}{said}")
    return problems
