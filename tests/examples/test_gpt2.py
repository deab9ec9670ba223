"""GPT-2: the published weights, a folder of one's own, and training."""

import json
import re

import numpy as np
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError
from tokenizers import Tokenizer, models, pre_tokenizers

import shapely_ad as sa
from tests.examples.support import load, refusal, run_script

gpt2 = load("gpt2")

HUB_NAME = "distilbert/distilgpt2"
PROMPT = [464, 3139, 286, 4881, 318]  # "The capital of France is"
# By position and token, from transformers 5.27.1 on PyTorch 2.13.0.
LOGITS = {
    (0, 0): -31.6921,
    (1, 286): -31.3251,
    (2, 50256): -54.2779,
    (3, 318): -49.5861,
    (4, 262): -57.3821,
    (4, 6342): -61.1341,
}
WORDS = ["zero", "one", "two", "three", "four", "five", "six"]
SETTINGS = {"vocab_size": 7, "n_positions": 9, "n_head": 2, "n_embd": 12, "n_layer": 1}


def test_published_weights_agree_with_transformers():
    try:
        config, tokenizer, weights = (
            gpt2.fetch(HUB_NAME, name)
            for name in ("config.json", "tokenizer.json", "model.safetensors")
        )
    except OSError as error:
        if not isinstance(error.__cause__, LocalEntryNotFoundError):
            raise
        pytest.skip(f"the Hugging Face hub cannot be reached: {error.__cause__}")
    model = gpt2.read_weights(weights, gpt2.read_config(config))
    logits = model(sa.indices([PROMPT], into=model.config.vocab)).numpy()[0]
    assert {place: logits[place] for place in LOGITS} == pytest.approx(LOGITS, abs=1e-3)
    text = gpt2.read_tokenizer(tokenizer).decode(gpt2.generate(model, PROMPT, 6))
    assert text == "The capital of France is the capital of the French Republic"


@pytest.fixture(scope="module")
def counter():
    """A tiny model that has learnt to count from zero to six, round and round."""
    return gpt2.train(gpt2.Config(7, 9, 2, 6, depth=1), [*range(7)] * 5, steps=80)


@pytest.fixture
def folder(counter, tmp_path):
    """That model, laid out as Hugging Face's files are."""
    (tmp_path / "config.json").write_text(json.dumps(SETTINGS))
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "zero"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    block = counter.blocks[0]
    attention = {"c_attn": block.attention.qkv, "c_proj": block.attention.output}
    layer = {
        "ln_1": block.attention_norm,
        "attn": attention | {"bias": sa.ones((1, 1, 9, 9))},
        "ln_2": block.mlp_norm,
        "mlp": {"c_fc": block.up, "c_proj": block.down},
    }
    tables = {"wte.weight": counter.tokens, "wpe.weight": counter.positions}
    sa.save(tmp_path / "model.safetensors", tables | {"h": [layer], "ln_f": counter.norm})
    return tmp_path


def test_a_trained_model_runs_from_a_folder(folder):
    result = run_script(
        "gpt2.py", "--model", ".", "--prompt", "four five", "--tokens", 7, cwd=folder
    )
    assert result.stdout == "four five six zero one two three four five\n", result.stderr


def test_no_position_sees_a_later_one(counter):
    logits = counter(sa.indices([[1, 2, 3], [1, 2, 6]], into=7)).numpy()
    np.testing.assert_allclose(logits[0, :2], logits[1, :2], atol=1e-6)
    assert not np.allclose(logits[0, 2], logits[1, 2])


def test_training_from_the_command_line(tmp_path):
    result = run_script("gpt2.py", "--train", 10, "--prompt", "The", "--tokens", 5, cwd=tmp_path)
    assert result.stdout.startswith("The") and len(result.stdout) == len("The\n") + 5, result.stderr
    assert float(re.findall(r"loss=([\d.]+)", result.stderr)[-1]) < np.log(256) - 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--prompt", ""], "the prompt is empty"),
        (["--prompt", " "], "the prompt has no tokens"),
        (["--prompt", "one", "--tokens", -1], "must not be negative"),
        (["--prompt", "one " * 10, "--tokens", 0], "10 tokens and 0 more do not fit"),
        (["--prompt", "one two", "--tokens", 8], "context of 9"),
    ],
)
def test_bad_arguments(arguments, complaint, folder, capsys):
    assert complaint in refusal("gpt2.py", "--model", folder, *arguments, capsys=capsys)


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("config.json", None, "has no config.json"),
        ("config.json", "[1", "does not describe a GPT-2"),
        ("config.json", json.dumps({"hidden_size": 768}), "does not describe a GPT-2"),
        ("config.json", json.dumps(SETTINGS | {"n_head": 5}), "5 heads"),
        ("config.json", json.dumps(SETTINGS | {"activation_function": "relu"}), "'relu'"),
        ("config.json", json.dumps(SETTINGS | {"n_layer": 2}), "blocks.1.attention_norm.weight"),
        ("config.json", json.dumps(SETTINGS | {"n_embd": 8}), "is not the GPT-2 of its config"),
        ("tokenizer.json", "{}", "is not a tokenizer"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", "not weights", "model.safetensors"),
    ],
)
def test_a_bad_folder(file, content, complaint, folder, capsys):
    (folder / file).unlink()
    if content is not None:
        (folder / file).write_text(content)
    arguments = "--model", folder, "--prompt", "one", "--tokens", 1
    assert complaint in refusal("gpt2.py", *arguments, capsys=capsys)


def test_a_missing_folder(tmp_path, capsys):
    message = refusal("gpt2.py", "--model", tmp_path / "gone", "--prompt", "one", capsys=capsys)
    assert f"there is no folder {tmp_path / 'gone'}" in message
