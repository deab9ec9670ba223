"""The zoo's models with published weights, at tiny sizes. `tests/peers` has the real ones."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

import shapely_ad as sa
from tests.examples.small_runs import small_bert, small_llama
from tests.examples.support import load, refusal

llama, bert, whisper, pretrained = map(load, ("llama", "bert", "whisper", "pretrained"))


def test_a_cache_gives_what_the_whole_sequence_does():
    model, ids = small_llama(llama), sa.tensor([1, 2, 3, 4, 5])
    _, caches = model(ids[:3], model.empty_caches())
    np.testing.assert_allclose(
        model(ids[3:], caches)[0], model(ids, model.empty_caches())[0][3:], 1e-4, 1e-5
    )


@pytest.mark.parametrize("dtype", [sa.F32, sa.BF16])
def test_adapters_learn_and_the_base_stays(dtype):
    model, ids, is_reply = (
        small_llama(llama, dtype),
        sa.tensor([1, 2, 5, 6]),
        sa.tensor([0.0, 1, 1]),
    )
    taught = llama.teach(model, [1, 2], [5, 6], steps=8)
    assert (
        llama.reply_loss(taught, ids, is_reply).item()
        < llama.reply_loss(model, ids, is_reply).item()
    )
    after = sa.to_dict(taught)
    assert all(after[path].tolist() == x.tolist() for path, x in sa.to_dict(model).items())


def test_padding_changes_no_sentence_and_a_long_one_is_refused():
    model = small_bert(bert)
    alone, padded = (
        bert.similarities(model, [1], texts) for texts in ([[2, 3]], [[2, 3], [4] * 9])
    )
    assert alone[0].item() == pytest.approx(padded[0].item(), abs=1e-5)
    with pytest.raises(ValueError, match="14 tokens, but at most 13"):
        bert.similarities(model, [1] * 14, [[2]])


@pytest.mark.parametrize(
    ("rate", "encode"),
    [
        (16_000, lambda x: x.astype(np.float32)),
        (44_100, lambda x: (np.stack([1.5 * x, 0.5 * x], 1) * 2**15).astype(np.int16)),
        (48_000, lambda x: (x * 2**31).astype(np.int32)),
        (8_000, lambda x: np.round(x * 128 + 128).astype(np.uint8)),
    ],
)
def test_a_wav_file_reads_the_same_at_any_rate_and_depth(rate, encode, tmp_path):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate // 10) / rate)

    wavfile.write(tmp_path / "tone.wav", rate, encode(tone(rate)))
    np.testing.assert_allclose(
        whisper.read_speech(tmp_path / "tone.wav")[50:-50], tone(16_000)[50:-50], atol=0.01
    )


def test_a_photograph_is_turned_upright(tmp_path):
    image, exif = Image.fromarray(np.arange(16, dtype=np.uint8).reshape(4, 4) * 16), Image.Exif()
    exif[0x0112] = 3  # A camera's mark for "upside down".
    image.save(tmp_path / "plain.png")
    image.rotate(180).save(tmp_path / "marked.png", exif=exif)
    plain, marked = (
        pretrained.read_photograph(tmp_path / f"{n}.png", 4) for n in ("plain", "marked")
    )
    assert plain.shape == (4, 4, 3) and plain.tolist() == marked.tolist()


def test_a_weight_that_does_not_fit_is_named_with_both_shapes(tmp_path, capsys):
    sizes = {"vocab_size": 11, "hidden_size": 12, "intermediate_size": 7, "num_hidden_layers": 1}
    (tmp_path / "config.json").write_text(
        json.dumps(sizes | {"num_attention_heads": 2, "num_key_value_heads": 1})
    )
    sa.save(tmp_path / "model.safetensors", {"model.norm.weight": sa.ones((13,))})
    message = refusal("llama.py", "Hello", "--model", tmp_path, capsys=capsys)
    assert "embed_tokens.weight is missing" in message
    assert "norm.weight is Tensor[F32, 13], not Tensor[F32, 12]" in message


@pytest.mark.parametrize(
    ("script", "complaint"), [("whisper.py", "not a WAV file"), ("resnet.py", "cannot identify")]
)
def test_a_file_of_another_kind_is_refused(script, complaint, tmp_path, capsys):
    (tmp_path / "notes").write_text("These are no samples and no pixels.")
    assert complaint in refusal(script, tmp_path / "notes", capsys=capsys)
