"""Each example's tensor code, run for a step or two at sizes that differ pairwise."""

import contextlib
import functools
import io
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image
from sklearn.datasets import load_breast_cancer, load_digits

import shapely_ad as sa
from tests.examples.support import load, shrink_diffusion

KEY = sa.random.key(0)
TEXT = "the quick brown fox jumps over the lazy dog. " * 5


@functools.cache
def few_digits():
    digits = load_digits()
    return SimpleNamespace(images=digits.images[:33], target=digits.target[:33])


@functools.cache
def few_tumours():
    tumours = load_breast_cancer()
    return SimpleNamespace(data=tumours.data[::47, :6], target=tumours.target[::47])


def char_model(example, folder):
    example.MAX_STEPS, example.SAMPLE_LENGTH = 1, 2
    example.run(TEXT)


def digits_cnn(example, folder):
    example.load_digits = few_digits
    example.run(folder / "checkpoint", epochs=1)


def gpt2(example, folder):
    config = example.Config(vocab=11, context=7, heads=3, head_width=6, depth=2)
    example.generate(example.train(config, [*range(11)] * 3, steps=1), [1, 2, 3, 4], 2)


def graph_net(example, folder):
    example.run(steps=1)


def second_order(example, folder):
    example.load_breast_cancer = few_tumours
    example.run(steps=1)


def small_llama(example, dtype=sa.F32):
    config = example.Config(vocab=11, width=13, hidden=17, key_heads=3, group=5, pairs=7, depth=2)
    return example.Llama(config, dtype, KEY)


def llama(example, folder):
    model = example.teach(small_llama(example), [1, 2, 3, 4], [5, 6, 7], steps=1)
    list(example.generate(model, [1, 2, 3, 4], 2))


def small_bert(example):
    return example.Bert(
        example.Config(vocab=11, context=13, heads=3, head=5, hidden=17, depth=1), KEY
    )


def bert(example, folder):
    example.similarities(small_bert(example), [1, 2, 3, 4, 5, 6], [[1] * 7, [2], [3], [4, 5]])


def resnet(example, folder):
    example.tune(example.Body(5, KEY), sa.random.uniform(KEY, (7, 33, 70, 3)), steps=1)


def vit(example, folder):
    config = example.Config(grid=4, patch=6, heads=5, head=7, hidden=11, classes=13, depth=1)
    Image.new("RGB", (9, 8)).save(folder / "photograph.png")
    example.classify(example.ViT(config, KEY), folder / "photograph.png")


def whisper(example, folder):
    config = example.Config(
        11,
        mels=7,
        sounds=13,
        context=6,
        heads=3,
        head=5,
        hidden=17,
        encoder_depth=1,
        decoder_depth=1,
    )
    frames = example.log_mel(np.sin(np.arange(999.0)), np.ones((7, 201)), config)
    example.transcribe(example.Whisper(config, KEY), frames, [1, 2, 3, 4], 10)


def diffusion(example, folder):
    shrink_diffusion(example)
    example.load_digits = few_digits
    example.run(folder / "samples.png", steps=1)


def lstm(example, folder):
    example.BATCH, example.WINDOW = 2, 5
    example.run("the quick brown fox. " * 7, "the ", steps=1, beams=3, length=7)


def mixture_of_experts(example, folder):
    example.BATCH, example.HELD_OUT = example.Batch(11), example.Batch(13)
    example.EXPERTS = example.Expert(3)
    example.run(TEXT.encode(), steps=1)


def recommender(example, folder):
    example.ITEMS, example.USERS = example.Item(300), example.User(7)
    example.run(steps=1)


def kalman(example, folder):
    example.scipy_likelihood = lambda *_: 0.0  # It has no tensor code to speak of.
    example.run(7, steps=1)


gaussian_process = kalman


def exercise(name, source):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        globals()[name](load(name, source), Path(folder))
