"""Each common bug gets one error, in the words that the running op would use."""

from pathlib import Path

import pytest

import shapely_ad as sa
from tests.checker.bugs import BUGS, HEADER
from tests.checker.harness import errors, run_warm

SNAPSHOT = Path(__file__).with_name("bug_messages.txt")
KINDS = {
    "wrong": lambda bug, name: bug.function(name, bug.wrong),
    "right": lambda bug, name: bug.function(name, bug.right),
    "literal": lambda bug, name: bug.function(name, bug.wrong, literal=True),
}
EXCEPTIONS = {
    "shape": sa.ShapeError,
    "shape-dtype": sa.DTypeError,
    "shape-index": IndexError,
}
each_bug = pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)


def check_bugs(folder):
    """mypy's messages by kind of function and bug."""
    for kind, write in KINDS.items():
        functions = (write(bug, f"case_{number}") for number, bug in enumerate(BUGS))
        (folder / f"{kind}.py").write_text(HEADER + "".join(functions))
    found = {(kind, bug): [] for kind in KINDS for bug in BUGS}
    for message in run_warm(folder, "."):
        bug = BUGS[message.line - HEADER.count("\n") - 1]
        found[Path(message.file).stem, bug].append(message)
    return found


def snapshot(found):
    def entry(bug):
        said = (f"  {m.severity} [{m.code or '-'}]: {m.text}\n" for m in found["wrong", bug])
        return f"{bug.name}\n  {bug.wrong}  with {bug.inputs}\n{''.join(said)}"

    return "\n".join(map(entry, BUGS))


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return check_bugs(tmp_path_factory.mktemp("bugs"))


@each_bug
def test_the_bug_is_one_error_and_its_fix_is_none(bug, found):
    assert len(errors(found["wrong", bug])) == 1
    assert found["right", bug] == []
    bug.run(bug.right)


@each_bug
def test_the_running_op_says_what_the_checker_says(bug, found):
    raising = [m for m in errors(found["literal", bug]) if m.code in EXCEPTIONS]
    if not raising or "Index[" in bug.inputs:  # Only the checker can see these.
        bug.run(bug.wrong)
        return
    with pytest.raises(EXCEPTIONS[raising[0].code]) as raised:
        bug.run(bug.wrong)
    assert str(raised.value) == raising[0].text


def test_messages_match_the_snapshot(found):
    assert snapshot(found) == SNAPSHOT.read_text(), "If this is meant, run: make snapshots"
