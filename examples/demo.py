"""Type-check the character model, show mypy catching a planted bug, then train the model."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

# These matrices are too small to gain from threads, which only spin if another core is busy.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import char_model

MODEL = Path(char_model.__file__)
CORRECT, BUGGY = "log_probs.select(targets)", "log_probs.T.select(targets)"
CONFIG = "[mypy]\nplugins = mypy_plugin\nstrict = True\npretty = True\n"


def type_check(folder: Path, source: str) -> subprocess.CompletedProcess[str]:
    """Run mypy on `source` in a folder of its own, and print what it says."""
    (folder / "mypy.ini").write_text(CONFIG, encoding="utf-8")
    (folder / MODEL.name).write_text(source, encoding="utf-8")
    print(f"$ mypy {MODEL.name}", flush=True)
    command = [sys.executable, "-m", "mypy", MODEL.name]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    print(result.stdout + result.stderr, flush=True)
    return result


def main() -> None:
    text = char_model.text_from_command_line(__doc__)
    source = MODEL.read_text(encoding="utf-8")
    if source.count(CORRECT) != 1:
        sys.exit(f"error: cannot plant the bug: {MODEL} must have `{CORRECT}` exactly once")

    with tempfile.TemporaryDirectory() as folder:
        print("1. Type-check the model.\n")
        if type_check(Path(folder), source).returncode != 0:
            sys.exit(f"error: {MODEL} does not pass mypy")

        print(f"2. Plant a bug in a copy: `{CORRECT}` becomes `{BUGGY}`.\n")
        if "[shape]" not in type_check(Path(folder), source.replace(CORRECT, BUGGY)).stdout:
            sys.exit("error: mypy did not report the planted bug")

    print("3. Train the model.\n")
    char_model.run(text)


if __name__ == "__main__":
    main()
