"""The zoo's published weights, against `transformers` and PyTorch. They are downloaded once."""

import re
from pathlib import Path

import numpy as np
import pytest
import sklearn.datasets
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional

import shapely_ad as sa
from tests.examples.support import load, run_script

pytestmark = pytest.mark.filterwarnings("default")
PHOTOGRAPHS = Path(sklearn.datasets.__file__).parent / "images"
SPEECH = Path(__file__).parents[1] / "fixtures" / "speech.wav"  # Spoken by Flite.
SMOL, QUESTION = "HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of France?"


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours.numpy(), theirs.detach().numpy(), rtol=0, atol=1e-3)


def printed(*command):
    result = run_script(*command, cwd=PHOTOGRAPHS)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_llama_gives_the_same_logits_and_reply():
    llama, tokenizer = load("llama"), transformers.AutoTokenizer.from_pretrained(SMOL)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    chat = tokenizer.apply_chat_template(
        [{"role": "user", "content": QUESTION}],
        add_generation_prompt=True,
        return_dict=True,
        return_tensors="pt",
    )
    prompt, ours = chat["input_ids"][0].tolist(), llama.load(SMOL, sa.F32)
    assert_same(ours(sa.tensor(prompt), ours.empty_caches())[0], theirs(**chat).logits[0])
    reply = theirs.generate(**chat, do_sample=False, max_new_tokens=40)[0, len(prompt) :].tolist()
    assert list(llama.generate(ours, prompt, len(reply))) == reply
    text = tokenizer.decode(reply, skip_special_tokens=True)
    assert printed("llama.py", QUESTION, "--tokens", 40) == f"{text}\n"


def test_llama_learns_a_reply_over_a_frozen_base_in_bf16():
    lesson = "It is a tensor with a type."
    assert (
        printed("llama.py", QUESTION, "--bf16", "--teach", lesson, "--tokens", 20) == f"{lesson}\n"
    )


def test_bert_on_a_padded_batch():
    name, bert = "sentence-transformers/all-MiniLM-L6-v2", load("bert")
    sentences = ["Paris is in France.", "Antarctica is home to many flightless birds.", "Hm"]
    batch = transformers.AutoTokenizer.from_pretrained(name)(
        sentences, padding=True, return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(name)(**batch).last_hidden_state
    theirs = functional.normalize((states * batch["attention_mask"][..., None]).sum(1))
    assert_same(
        bert.load(name)(sa.tensor(batch["input_ids"]), sa.tensor(batch["attention_mask"]) > 0),
        theirs,
    )
    assert "Antarctica" in printed("bert.py", "Where do penguins live?", *sentences).splitlines()[0]


def test_vit():
    name, vit, path = "google/vit-base-patch16-224", load("vit"), PHOTOGRAPHS / "flower.jpg"
    pixels = np.array(Image.open(path).resize((224, 224), Image.Resampling.BILINEAR)) / 127.5 - 1
    theirs = transformers.ViTForImageClassification.from_pretrained(name)
    logits = theirs(torch.tensor(pixels).float().permute(2, 0, 1)[None]).logits[0]
    assert_same(vit.classify(vit.load(name), path), logits)
    assert theirs.config.id2label[logits.argmax().item()] in printed("vit.py", path).splitlines()[0]


def resnet18(w, x):
    """In PyTorch's own functions, straight from the file's names."""

    def unit(x, conv, norm, stride):
        x = functional.conv2d(
            x, w[f"{conv}.weight"], None, stride, w[f"{conv}.weight"].shape[-1] // 2
        )
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(w[f"{norm}.{part}"] for part in parts))

    x = functional.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{number}" for stage in "1234" for number in "01"):
        stride = 2 if f"{block}.downsample.0.weight" in w else 1
        y = unit(x, f"{block}.conv1", f"{block}.bn1", stride).relu()
        x = x if stride == 1 else unit(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (x + unit(y, f"{block}.conv2", f"{block}.bn2", 1)).relu()
    return functional.linear(x.mean((2, 3)), w["fc.weight"], w["fc.bias"])


def test_resnet():
    name, resnet = "timm/resnet18.a1_in1k", load("resnet")
    images = resnet.read_images([PHOTOGRAPHS / "china.jpg", PHOTOGRAPHS / "flower.jpg"])
    x = torch.from_dlpack((images - resnet.MEAN) / resnet.SPREAD).permute(0, 3, 1, 2)
    assert_same(
        resnet.load(name)(images), resnet18(load_file(resnet.fetch(name, "model.safetensors")), x)
    )
    assert "daisy" in printed("resnet.py", "flower.jpg")
    assert re.match(
        r" 9\d\.\d%  flower|100",
        printed("resnet.py", "flower.jpg", "--classes", "china.jpg", "flower.jpg"),
    )


def test_whisper():
    name, whisper = "openai/whisper-tiny", load("whisper")
    speech, ours = whisper.read_speech(SPEECH), whisper.load(name)
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(name)
    features = extractor(speech, sampling_rate=16_000, return_tensors="pt").input_features
    frames = whisper.log_mel(speech, extractor.mel_filters.T, ours.config)
    assert_same(frames, features[0].T)
    prompt = [50258, 50259, 50359, 50363, 440]
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    logits = theirs(features, decoder_input_ids=torch.tensor([prompt])).logits[0, -1]
    assert_same(ours.decoder(sa.tensor(prompt), ours.encoder(frames)), logits)
    assert "weather is very nice today" in printed("whisper.py", SPEECH)
