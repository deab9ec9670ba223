"""Small projects on disk, and the command line run within them."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-P", "-m", "mypy_plugin"]
HEADER = "import shapely_ad as sa\n"
GOOD = HEADER + "x = sa.zeros((2, 3))\nx = x.T\n"
BAD = HEADER + "x = sa.zeros((2, 3))\ny = x @ x\n"


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *arguments):
        command = [*COMMAND, *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8")

    def check(self, *arguments):
        """The exit code and the JSON report."""
        result = self.run("check", "--format", "json", *arguments)
        assert result.stdout, result.stderr
        return result.returncode, json.loads(result.stdout)


def places(report):
    return [(found["path"], found["line"], found["code"]) for found in report["diagnostics"]]


def counts(report):
    return tuple(report["summary"][name] for name in ("proved", "unchecked", "failed"))
