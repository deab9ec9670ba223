"""The files in `cases/`: each `assert_type` holds, and errors fall just where comments say."""

import shutil

import pytest

from tests.checker.harness import CASES, disagreements, run_warm

FILES = sorted(CASES.glob("*.py"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(CASES, tmp_path_factory.mktemp("checker") / "cases")


@pytest.fixture(scope="module")
def messages(folder):
    return run_warm(folder, ".")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_errors_are_the_expected_ones(path, messages):
    assert not "\n".join(disagreements(path, messages))
