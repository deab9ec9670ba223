"""Check random programs with mypy, run them, and print where the two disagree."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .campaign import disagreements, report


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--programs", type=int, default=1000, help="how many to try")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="where to start: 17 repeats p17")
    options = parser.parse_args()
    numbers = range(options.first, options.first + options.programs)
    counts = Counter(disagreements=0)
    with tempfile.TemporaryDirectory() as folder:
        for program, found in disagreements(options.seed, numbers, Path(folder), counts):
            print(report(program, found), flush=True)
    for what in [*list(counts)[1:], "disagreements"]:
        print(f"{counts[what]:>9,} {what}")
    return 1 if counts["disagreements"] else 0


if __name__ == "__main__":
    sys.exit(main())
