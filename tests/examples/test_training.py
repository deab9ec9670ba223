"""The CNN, the graph network and the Newton fit."""

import re

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import shapely_ad as sa
from tests.examples.support import load, refusal, run_script


def test_digits_resume_and_reach_97_percent(tmp_path):
    load("digits_cnn").run(tmp_path / "digits.safetensors", epochs=1)
    result = run_script("digits_cnn.py", "--epochs", 3, cwd=tmp_path)
    assert "after epoch 1" in result.stdout and "2/2" in result.stderr, result.stderr
    assert float(re.search(r"held-out accuracy: (.+)%", result.stdout)[1]) >= 97


def test_digits_resume_to_the_same_bits_as_an_unbroken_run(tmp_path):
    example = load("digits_cnn")
    seen, held_out = example.load_data()
    example.load_data = lambda: (example.Dataset(seen.images[:100], seen.labels[:100]), held_out)
    example.run(tmp_path / "unbroken", epochs=2)
    example.run(tmp_path / "resumed", epochs=1)
    epochs_run, train_epoch = [], example.train_epoch
    example.train_epoch = lambda at, data: (
        epochs_run.append(at.epochs.item()) or train_epoch(at, data)
    )
    example.run(tmp_path / "resumed", epochs=2)
    assert epochs_run == [1]
    unbroken, resumed = sa.load(tmp_path / "unbroken"), sa.load(tmp_path / "resumed")
    assert unbroken.keys() == resumed.keys()
    for path, x in unbroken.items():
        np.testing.assert_array_equal(resumed[path].numpy(), x.numpy(), path)


def test_digits_leave_a_file_that_is_no_checkpoint_alone(tmp_path, capsys):
    path = tmp_path / "notes.txt"
    path.write_text("not a checkpoint")
    assert str(path) in refusal("digits_cnn.py", "--checkpoint", path, capsys=capsys)
    assert path.read_text() == "not a checkpoint"


def test_the_graph_network_finds_the_split(tmp_path):
    result = run_script("graph_net.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert int(re.search(r"side of (\d+) of the other 32", result.stdout)[1]) >= 29


def test_the_newton_fit_converges(tmp_path):
    result = run_script("second_order.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"largest gradient entry: (\S+)", result.stdout)[1]) < 1e-10


def test_the_newton_fit_and_influences_agree_with_other_methods():
    example = load("second_order")
    xs, ys = example.load_data()
    weights, x, y = example.fit(xs, ys, steps=10), xs.numpy(), ys.numpy()
    strength = 1 / (example.PENALTY * len(x))
    peer = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    peer.fit(x, y, np.full(len(x), strength))  # As weights, since `C` has a new name from 1.10.
    np.testing.assert_allclose(weights.numpy(), peer.coef_[0], atol=1e-6)

    p = peer.predict_proba(x)[:, 1]
    gradients = (p - y)[:, None] * x
    curvature = (x.T * p * (1 - p)) @ x + np.eye(x.shape[1]) / strength
    expected = (gradients * np.linalg.solve(curvature, gradients.T).T).sum(1)
    assert example.influence(weights, xs, ys).numpy() == pytest.approx(expected, rel=1e-4, abs=1e-9)
