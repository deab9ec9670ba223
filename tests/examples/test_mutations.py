"""Mistakes planted in the examples: mypy must report each that raises a shape error."""

import pytest

from tests.examples.mutations import RULES
from tests.examples.support import MODELS, TUTORIALS, source_of
from tests.examples.trials import SHAPE_ERROR, drawn, try_mutations, unreported

# Each is about the length of the user's text or prompt, or of a data set.
LEFT_TO_RUN_TIME = {
    "char_model": {
        "text[:-1]": "N must be at least 1",
        "pairs.shape[0]": "N-1 must be at least 0",
        "seen[:CONTEXT]": "int must be at least 8",
    },
    "digits_cnn": {},
    "gpt2": {"self.positions[": "C must be at least T", "[:, -1]": "int must be at least 1"},
    "graph_net": {"sa.indices(pairs": "the list must not be empty"},
    "second_order": {"top_k(5": "5 must be at most Example"},
    "mixture_of_experts": {"top_k(TOP": "Top must be at most Expert"},
    "recommender": dict.fromkeys((".at[:, 0]", "[:, 0].mean"), "Candidate must be at least 1"),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A sample, for speed. `python -m tests.examples.trials` tries them all."""
    chosen = [m for name in MODELS for m in drawn(name, 30 if name in TUTORIALS else 8)]
    return try_mutations(chosen, tmp_path_factory.mktemp("mutants"))


@pytest.mark.parametrize("name", LEFT_TO_RUN_TIME)
def test_only_sizes_that_depend_on_data_are_left_to_run_time(name, results):
    found, expected = results[1][name], LEFT_TO_RUN_TIME[name]
    assert len(found) == len(expected), found
    lines = source_of(name).splitlines()
    for error, (code, words) in zip(found, expected.items(), strict=True):
        assert error.code == "shape-unchecked" and words in error.text
        assert code in lines[error.line - 1]


def test_the_mutants_cover_every_rule_and_most_examples(results):
    broken = [trial for trial in results[0] if trial.outcome == SHAPE_ERROR]
    assert len(broken) >= 100
    assert {trial.example for trial in results[0]} == set(MODELS)
    assert len({trial.example for trial in broken}) >= len(MODELS) - 1
    assert {trial.mutation.rule for trial in broken} == {rule.__name__ for rule in RULES}


def test_mypy_reports_every_mutant_that_raises_a_shape_error(results):
    trials = results[0]
    assert not unreported(trials), "\n".join(map(str, unreported(trials)))
