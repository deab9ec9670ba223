"""Generating, checking and running programs, a batch at a time."""

from .checking import check
from .programs import generate
from .running import compare

BATCH = 1000


def disagreements(seed, numbers, folder, counts, module="mypy"):
    """Yield each program that the checker is wrong about, and how. `counts` tallies the rest."""
    for start in range(0, len(numbers), BATCH):
        programs = [generate(seed, number) for number in numbers[start : start + BATCH]]
        for program, verdict in zip(programs, check(programs, folder, module), strict=True):
            counts["programs"] += 1
            counts["valid by construction"] += program.valid
            counts["mutated"] += not program.valid
            counts["refused by the checker"] += bool(verdict.errors)
            counts["with no error and nothing unchecked"] += not verdict.errors | verdict.unchecked
            if found := compare(program, verdict, counts):
                counts["disagreements"] += 1
                yield program, found


def report(program, found):
    excerpt = "\n".join(program.excerpt(found.line))
    return f"{program.name}: {found.kind}: {found.detail}\n{excerpt}\n"
