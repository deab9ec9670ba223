"""`shapely-ad check`."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from mypy_plugin._reporting.verdicts import Verdict
from shapely_ad._shapes.wording import counted
from shapely_ad._tools.analysis.batch import Report, check_project
from shapely_ad._tools.analysis.results import Settings
from shapely_ad._tools.cli import FAILED, NOT_CHECKED, PASSED
from shapely_ad._tools.cli.formats import as_annotation, as_fields, as_text, escaped

JSON_VERSION = 1


def check(paths: Sequence[str], settings: Settings, format: str) -> int:
    with redirect_stdout(sys.stderr):  # Another plugin may print.
        report = check_project(paths, settings)
    errors = sum(problem.severity == "error" for problem in report.problems)
    if format == "json":
        print(json.dumps(_as_json(report, errors), indent=2))
    else:
        for problem in report.problems:
            print(as_annotation(problem) if format == "github" else as_text(problem))
        for warning in report.warnings:
            print(f"::warning::{escaped(warning)}" if format == "github" else f"warning: {warning}")
        print(_summary(report, errors))
    return NOT_CHECKED if report.unfinished else FAILED if errors else PASSED


def _summary(report: Report, errors: int) -> str:
    found = f"Found {counted(errors, 'error', 'errors')}" if errors else "No errors"
    if not report.files:
        return f"{found}. mypy stopped there, so shapes were not checked."
    proved, left, failed = (report.ops[verdict] for verdict in Verdict)
    partial = len(report.skipped | report.unfinished)
    return (
        f"{found} in {counted(report.files, 'file', 'files')}"
        f"{f', and {partial} not fully checked' if partial else ''}. "
        f"{counted(proved, 'tensor op', 'tensor ops')} proved, {left} left to run time"
        f"{f', {failed} failed' if failed else ''}."
    )


def _as_json(report: Report, errors: int) -> dict[str, object]:
    return {
        "version": JSON_VERSION,
        "complete": not report.unfinished,
        "diagnostics": list(map(as_fields, report.problems)),
        "warnings": report.warnings,
        "summary": {
            "files": report.files,
            "errors": errors,
            "proved": report.ops[Verdict.PROVED],
            "unchecked": report.ops[Verdict.UNCHECKED],
            "failed": report.ops[Verdict.FAILED],
        },
    }
