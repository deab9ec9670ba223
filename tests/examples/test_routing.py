"""The mixture of experts and the recommender, at tiny sizes."""

import re

import numpy as np
import pytest

import shapely_ad as sa
from tests.examples.support import load, refusal


def figure(label, capsys):
    return float(re.search(rf"{label}: ([\d.]+)", capsys.readouterr().out)[1])


@pytest.mark.parametrize("rows", [1, 20])  # With one row, most experts get none.
def test_dispatch_equals_the_dense_computation_and_so_do_its_gradients(rows):
    example = load("mixture_of_experts")
    mixture = example.Mixture(sa.random.key(0))
    x = sa.random.normal(sa.random.key(1), (rows, example.WIDTH))

    def outcome(method):
        grads = sa.grad(lambda given: method(*given).sin().sum())((mixture, x))
        return [method(mixture, x), *sa.to_dict(grads).values()]

    routed, dense = outcome(example.Mixture.__call__), outcome(example.Mixture.dense)
    for found, expected in zip(routed, dense, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-5)


def test_the_mixture_learns_a_repeated_sentence(capsys):
    example = load("mixture_of_experts")
    example.BATCH, example.HELD_OUT = example.Batch(32), example.Batch(50)
    example.run(b"the quick brown fox jumps over the lazy dog. " * 30, steps=25)
    assert figure("held-out loss", capsys) < 1


def test_the_recommender_finds_the_genres(capsys):
    example = load("recommender")
    example.ITEMS, example.GENRES = example.Item(500), 50
    example.run(steps=25)
    assert figure("among 20 candidates", capsys) > 70


def test_a_step_of_the_recommender_touches_only_the_rows_of_its_batch():
    example = load("recommender")
    example.ITEMS, example.USERS = example.Item(2000), example.User(4)
    model, batch = example.Recommender(sa.random.key(0)), example.generate(sa.random.key(1))
    grads = sa.grad(example.loss)(model, batch)
    for table, index in ((grads.seen, batch.history), (grads.offered.weight, batch.candidates)):
        positions, _ = sa.sparse.stored_rows(table)
        assert set(positions.tolist()) - {-1} == set(index.flatten().tolist())


def test_bad_arguments_are_refused(tmp_path, capsys):
    short = tmp_path / "short.txt"
    short.write_text("abc")
    assert "too short" in refusal("mixture_of_experts.py", "--text", short, capsys=capsys)
    assert "cannot read" in refusal("mixture_of_experts.py", "--text", tmp_path, capsys=capsys)
    for script in ("mixture_of_experts.py", "recommender.py"):
        assert "at least 1" in refusal(script, "--steps", 0, capsys=capsys)
