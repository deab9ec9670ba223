"""Running mutants of the examples at small sizes, and showing them to mypy.

`python -m tests.examples.trials` tries every mutation, where the test suite tries a sample.
"""

import argparse
import os
import random
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import shapely_ad as sa
from tests.checker.harness import CONFIG, OLD_MYPY, errors, run_mypy
from tests.examples.mutations import Mutation, mutations
from tests.examples.small_runs import exercise
from tests.examples.support import EXAMPLES, MODELS, source_of

SHAPE_ERROR, OTHER_ERROR, RUNS = "raise a shape or dtype error", "raise another error", "run"
REPORTED, LISTED, SILENT = "are reported", "are listed as unchecked", "pass mypy"

# Whether a length that comes from data is small enough is left to run time, and must be listed.
DECIDED_BY_DATA = ("elements, not one", "coordinates, but the tensor has only", "Correct the claim")
# mypy 2.0 takes any tensor for the index of a list.
EXCUSED = DECIDED_BY_DATA + ("only an integer scalar stands for an int",) * OLD_MYPY

# Reading these packages would take mypy longer than all the mutants do.
QUICK_CONFIG = f"""{CONFIG}enable_error_code = shape-unchecked
[mypy-huggingface_hub.*,PIL.*,networkx.*,scipy.*,sklearn.*,tokenizers.*]
follow_imports = skip
follow_imports_for_stubs = True
ignore_missing_imports = True
"""


def functions_run(name):
    names, path = set(), str(EXAMPLES / f"{name}.py")

    def note(frame, event, argument):
        if frame.f_code.co_filename == path:
            names.add(frame.f_code.co_name)

    previous = sys.gettrace()
    sys.settrace(note)
    try:
        exercise(name, source_of(name))
    finally:
        sys.settrace(previous)
    return names


def drawn(name, count=None, seed=0):
    """The mutations of an example, or at most `count` of them at random."""
    found = [(name, m) for m in mutations(source_of(name), functions_run(name))]
    return random.Random(seed).sample(found, min(count or len(found), len(found)))


def outcome(name, source):
    """Whether a mutant runs or how it fails, and the error's text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            exercise(name, source)
    except (sa.ShapeError, sa.DTypeError) as error:
        return SHAPE_ERROR, str(error)
    except Exception as error:
        return OTHER_ERROR, repr(error)
    return RUNS, ""


def verdict(found, in_original):
    """What mypy makes of a mutant, beyond what it says of the example as it is."""
    if any(error.code != "shape-unchecked" for error in found):
        return REPORTED
    return LISTED if {e.text for e in found} - {e.text for e in in_original} else SILENT


@dataclass(frozen=True)
class Trial:
    example: str
    mutation: Mutation
    verdict: str
    outcome: str
    error: str

    def __str__(self):
        return f"{self.example}.py, {self.mutation}\n    {self.verdict}, but: {self.error}"


def try_mutations(chosen, folder):
    """A trial of each mutation, and mypy's errors in the examples as they are, from one run."""
    names = dict(chosen)
    sources = {f"{name}.py": source_of(name) for name in [*names, "pretrained", "placement"]}
    sources |= {f"mutant_{i}.py": mutation.source for i, (_, mutation) in enumerate(chosen)}
    for file, source in sources.items():
        (folder / file).write_text(source, encoding="utf-8")
    found = defaultdict(list)
    for error in errors(run_mypy(folder, "--cache-dir", os.devnull, ".", config=QUICK_CONFIG)):
        found[Path(error.file).stem].append(error)
    trials = [
        Trial(name, m, verdict(found[f"mutant_{i}"], found[name]), *outcome(name, m.source))
        for i, (name, m) in enumerate(chosen)
    ]
    return trials, {name: found[name] for name in names}


def unreported(trials):
    def is_excused(trial):
        return trial.verdict == LISTED and any(words in trial.error for words in EXCUSED)

    missed = (t for t in trials if t.outcome == SHAPE_ERROR and t.verdict != REPORTED)
    return [trial for trial in missed if not is_excused(trial)]


def summary(trials):
    counts = Counter((trial.outcome, trial.verdict) for trial in trials)
    rows = (f"{count:4} {' and '.join(kind)}" for kind, count in sorted(counts.items()))
    return "\n".join([f"{len(trials):4} mutants, of which", *rows])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", default=MODELS)
    parser.add_argument("--each", type=int, help="try at most so many mutants of each example")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    chosen = [m for name in args.examples for m in drawn(name, args.each, args.seed)]
    with tempfile.TemporaryDirectory() as folder:
        trials, _ = try_mutations(chosen, Path(folder))
    print(summary(trials), *unreported(trials), sep="\n")
    sys.exit(bool(unreported(trials)))


if __name__ == "__main__":
    main()
