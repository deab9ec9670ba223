"""The diffusion model and the LSTM, at a tiny size."""

import itertools

import numpy as np
import pytest
from PIL import Image

import shapely_ad as sa
from tests.examples.support import load, refusal, shrink_diffusion

KEY = sa.random.key(0)


def test_diffusion_learns_and_writes_a_picture(tmp_path, capsys):
    example, trained = load("diffusion"), []
    shrink_diffusion(example)
    draw = example.picture
    example.picture = lambda model, key: trained.append(model) or draw(model, key)
    example.run(tmp_path / "samples.png", steps=30)
    assert "30/30" in capsys.readouterr().err
    with Image.open(tmp_path / "samples.png") as picture:
        assert picture.size == (80, 400) and np.ptp(picture) == 255
    images, digits = example.load_data()
    # An untrained model guesses no noise at all, which costs 1.
    assert example.loss(trained[0], images[:32], digits[:32], KEY).item() < 0.8


def test_diffusion_refuses_a_path_before_it_trains(tmp_path, capsys):
    message = refusal("diffusion.py", "--output", tmp_path / "no" / "such.png", capsys=capsys)
    assert "such.png" in message and "training" not in message


def test_the_lstm_learns_a_text_by_heart(capsys):
    example = load("lstm")
    example.BATCH, example.WINDOW = 4, 8
    example.run("abcab-" * 40, "bca", steps=40, beams=3, length=9)
    output = capsys.readouterr()
    assert output.out.count("'bcab-abcab-a'") == 2 and "40/40" in output.err


def test_enough_beams_find_the_likeliest_continuation():
    example = load("lstm")
    vocab, prompt = example.Vocab(3), [2, 0]
    model = sa.tree_map(lambda w: 5 * w, example.Writer(vocab, KEY))
    texts = sa.tensor([[*prompt, *rest] for rest in itertools.product(range(3), repeat=4)])
    scores = model(texts[:, :-1])[0].log_softmax(-1).select(texts[:, 1:])[:, 1:].sum(1)
    found, score = example.beam_search(model, sa.tensor(prompt), example.Beam(27), 4)
    assert found.tolist() == texts[scores.argmax(0)].tolist()[2:]
    assert score.item() == pytest.approx(scores.max().item(), abs=1e-4)


def test_the_lstm_refuses_an_empty_prompt(capsys):
    assert "--prompt must not be empty" in refusal("lstm.py", "--prompt", "", capsys=capsys)
