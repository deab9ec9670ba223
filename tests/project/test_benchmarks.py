"""The gradient benchmark refuses to run while an op has no case, so say so sooner."""

import runpy
from pathlib import Path

from shapely_ad._shapes.rules import RULES


def test_every_op_has_a_gradient_case_or_no_gradient():
    cases = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "gradient_cases.py")
    assert set(RULES) - cases["NO_GRADIENT"] - set(cases["CASES"]) == set()
