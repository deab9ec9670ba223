"""Regenerates what the tests compare word for word. Run it with `make snapshots`."""

import tempfile
from pathlib import Path

from tests.checker import test_bugs
from tests.project import test_public_names

if __name__ == "__main__":
    test_public_names.SNAPSHOT.write_text(test_public_names.snapshot())
    with tempfile.TemporaryDirectory() as folder:
        test_bugs.SNAPSHOT.write_text(test_bugs.snapshot(test_bugs.check_bugs(Path(folder))))
