"""A quick slice of `make fuzz`, and evidence that the fuzzer can find a fault."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from shapely_ad._shapes.rules import RULES

from .campaign import disagreements, report
from .generators import GENERATORS
from .programs import generate

SEED = 0
# How each construct of everyday Python shows in a program's text.
CONSTRUCTS = {
    "replace": r"sa\.replace\(",
    "dataclasses.replace": r"dataclasses\.replace\(",
    "tree_map on a container": r"tree_map\(.*\[x\d+",
    "tree_map on a module": r"tree_map\(lambda p, q: .*, v\d+, v\d+\)",
    "Protocol": r"\(Protocol\):",
    "Callable field": r"head: Callable|Head\(",
    "override": r"class p\w+\(p\w+\):",
    "mutable container": r"\.append\(|remember\(",
    "closure": r"def v\d+\(\)|= lambda:",
    "class generic in a shape": r"Scale\(",
    "one variable given two sizes": r"Gate\(",
    "Any scalar": r"\*\* -0\.5|np\.sqrt|2\*\*steps",
    "Any size": r"2 \*\* \(steps",
    "unknown shape": r"opaque\([xv]|cast\(Tensor",
    "unannotated function": r"def \w+\(p, q\)",
    "branch": r"elif flag:|if flag else",
    "assert": r"assert .*==",
    "if on a size": r"if .*(==|!=)",
    "early return": r"return$",
    "early raise": r"raise Skip",
    "divisible": r"% [23]( [=!]= 0|:)",
    "whole shapes equal": r"\.shape [=!]= \w+\.shape\b(?!\[)",
    "len": r"len\(",
    "prod": r"math\.prod",
    "power": r"\(\(.* \*\* \d,",
    "ndim": r"\.ndim",
    "window": r"(\w+) : \1 \+",
    "sa.default": r"filled\(",
    "flat Index": r"flatten\(\)\.argsort",
    "partial": r"functools\.partial",
    "alias": r"= (sa|nn)\.\w+$",
    "builtin sum": r"= sum\(",
    "stack of a comprehension": r"sa\.stack\(\[.* for [it]",
    "growing cache": r"grown\(|sa\.concat\(\(t, ",
    "unlike stages": r"for v\d+ in [(\[]nn\.Linear",
    "classmethod": r"Block\.create",
    "generic TypedDict": r"residual\(",
    "generic NamedTuple": r"Split\(|split_of\(",
    "record out of vmap": r"vmap\((stats|sample)_of",
    "union": r"biased\(|shifted\(",
    "union of layers": r"key=KEY\) if flag else",
    "recursive alias": r"first_of\(",
    "constrained dtype": r"doubled\(|Either",
}
# These need sizes or arrays that a generated callee cannot be given, so they nest in blocks alone.
OUTERMOST = {
    "NewType": r"\b(wide|deep)\b",
    "*S in the middle": r"Tensor\[F32, [^*]+, \*S, ",
    "NumPy's shape types": r"\.numpy\(\)",
    "config dataclass": r"Config\(",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.fixture(scope="module")
def programs():
    return [generate(SEED, number) for number in range(3000)]


def test_every_op_is_generated(programs):
    assert set(RULES) <= set(GENERATORS)
    assert {op for program in programs for op in program.ops} == set(GENERATORS)


@pytest.mark.parametrize("valid", [True, False])
def test_every_construct_is_written(programs, valid):
    text = "\n".join(line for p in programs if p.valid == valid for line in p.lines)
    patterns = CONSTRUCTS | OUTERMOST
    assert not [name for name, pattern in patterns.items() if not re.search(pattern, text, re.M)]


def test_every_construct_is_nested_in_another(programs):
    """In a block, or in a function that the program calls."""
    lines = (
        line
        for p in programs
        for number, line in enumerate(p.lines)
        if number < p.start or line.startswith(" " * 8)
    )
    text = "\n".join(lines)
    assert not [name for name, pattern in CONSTRUCTS.items() if not re.search(pattern, text, re.M)]


def test_a_seed_gives_the_same_program(programs):
    assert generate(SEED, 17) == programs[17] != generate(SEED + 1, 17)


def test_the_checker_agrees_with_the_running_program(folder):
    counts = Counter()
    found = [report(*pair) for pair in disagreements(SEED, range(400), folder, counts)]
    assert not found, "\n".join(found)
    assert counts["types compared"] > 5000
    assert min(counts["refused by the checker"], counts["runs that raised a shape error"]) > 50


def test_planted_faults_are_found(folder, programs):
    faults = {
        "Tensor.transpose": "wrong type",
        "sparse.CSR.astype": "wrong type",
        "nn.mse_loss": "missed error",
        "Tensor.flip": "false error",
        "Tensor.narrow": "crash",
    }
    shutil.copy(Path(__file__).with_name("planted.py"), folder)
    numbers = [n for n, program in enumerate(programs) if faults.keys() & set(program.ops)][:250]
    found = disagreements(SEED, numbers, folder, Counter(), module="planted")
    caught = {(op, disagreement.kind) for program, disagreement in found for op in program.ops}
    assert set(faults.items()) <= caught
