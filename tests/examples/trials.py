"""Running mutants of the examples at small sizes, and showing them to mypy.

`python -m tests.examples.trials` tries every mutation, where the test suite tries a sample.
"""

import contextlib
import functools
import io
import os
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from sklearn.datasets import load_breast_cancer, load_digits

import shapely_ad as sa
from tests.checker.harness import CONFIG, OLD_MYPY, errors, run_mypy
from tests.examples.mutations import Mutation, mutations
from tests.examples.support import EXAMPLES, MODELS, load, source_of

SHAPE_ERROR, OTHER_ERROR, RUNS = "raise a shape or dtype error", "raise another error", "run"
REPORTED, LISTED, SILENT = "are reported", "are listed as unchecked", "pass mypy"

# Whether a length that comes from data is small enough is left to run time, and must be listed.
DECIDED_BY_DATA = ("elements, not one", "coordinates, but the tensor has only")
# mypy 2.0 takes any tensor for the index of a list.
EXCUSED = DECIDED_BY_DATA + ("only an integer scalar stands for an int",) * OLD_MYPY

# Reading these packages would take mypy longer than all the mutants do.
QUICK_CONFIG = f"""{CONFIG}enable_error_code = shape-unchecked
[mypy-huggingface_hub.*,networkx.*,sklearn.*,tokenizers.*]
follow_imports = skip
follow_imports_for_stubs = True
ignore_missing_imports = True
"""


@functools.cache
def small_data():
    digits, tumours = load_digits(), load_breast_cancer()
    few_digits = SimpleNamespace(images=digits.images[:33], target=digits.target[:33])
    return few_digits, SimpleNamespace(data=tumours.data[::47, :6], target=tumours.target[::47])


def exercise(name, source):
    """Run all of an example's tensor code for a step or two, at sizes that differ pairwise."""
    example, (digits, tumours) = load(name, source), small_data()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        if name == "char_model":
            example.MAX_STEPS, example.SAMPLE_LENGTH = 1, 2
            example.run("the quick brown fox jumps over the lazy dog. " * 5)
        elif name == "digits_cnn":
            example.load_digits = lambda: digits
            example.run(Path(folder, "checkpoint"), epochs=1)
        elif name == "gpt2":
            config = example.Config(vocab=11, context=7, heads=3, head_width=6, depth=2)
            example.generate(example.train(config, [*range(11)] * 3, steps=1), [1, 2, 3, 4], 2)
        else:
            example.load_breast_cancer = lambda: tumours
            example.run(steps=1)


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


def all_mutations():
    return [(name, m) for name in MODELS for m in mutations(source_of(name), functions_run(name))]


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
    sources = {f"{name}.py": source_of(name) for name in MODELS}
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
    return trials, {name: found[name] for name in MODELS}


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
    with tempfile.TemporaryDirectory() as folder:
        trials, _ = try_mutations(all_mutations(), Path(folder))
    print(summary(trials), *unreported(trials), sep="\n")
    sys.exit(bool(unreported(trials)))


if __name__ == "__main__":
    main()
