"""The zoo's models with their published weights, each with an input of a usual size."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import networks

import shapely_ad as sa

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
VIT = "google/vit-base-patch16-224"
RESNET = "timm/resnet18.a1_in1k"
WHISPER = "openai/whisper-tiny"
PROMPT = 64

sys.path.append(str(Path(__file__).parents[1] / "examples"))
example: Callable[[str], Any] = importlib.import_module


class Work(NamedTuple):
    """The first argument is the model."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


def _called(model: Any, *inputs: Any) -> Any:
    return model(*inputs)


def _ids(*shape: int) -> Any:
    return sa.random.randint(sa.random.key(0), shape, 0, 30_000)


def _uniform(*shape: int) -> Any:
    return sa.random.uniform(sa.random.key(0), shape)


def resnet(batch: int) -> Work:
    return Work(_called, (example("resnet").load(RESNET), _uniform(batch, 224, 224, 3)))


def minilm() -> Work:
    is_real = sa.arange(64) < sa.arange(8)[:, None] * 4 + 36
    return Work(_called, (example("bert").load(MINILM), _ids(8, 64), is_real))


def vit() -> Work:
    return Work(_called, (example("vit").load(VIT), _uniform(1, 224, 224, 3)))


def whisper() -> Work:
    def logits(model: Any, frames: Any, ids: Any) -> Any:
        return model.decoder(ids, model.encoder(frames))

    return Work(logits, (example("whisper").load(WHISPER), _uniform(3000, 80), _ids(16)))


def prompt() -> Work:
    def logits(model: Any, ids: Any) -> Any:
        return model(ids, model.empty_caches())[0]

    return Work(logits, (example("llama").load(SMOL, sa.F32), _ids(PROMPT)))


def next_token(dtype: Any = sa.F32) -> Work:
    model = example("llama").load(SMOL, dtype)
    _, caches = model(_ids(PROMPT), model.empty_caches())
    return Work(lambda *arguments: _called(*arguments)[0], (model, _ids(1), caches))


MODELS: dict[str, Callable[[], Work]] = {
    "ResNet-18, 1 image": partial(resnet, 1),
    "ResNet-18, 8 images": partial(resnet, 8),
    "MiniLM, 8 x 64 tokens": minilm,
    "ViT-B/16, 1 image": vit,
    "Whisper tiny, 30 s": whisper,
    f"SmolLM2, {PROMPT} tokens": prompt,
    "SmolLM2, the next token": next_token,
}


def resnet_step() -> networks.Task:
    module = example("resnet")
    batch = _uniform(16, 96, 96, 3), _ids(16) % 1000
    optimizer = sa.optim.SGD(1e-4, momentum=0.9)
    return networks.Task(module.load(RESNET), batch, optimizer, lambda *x: module.loss(*x)[0])


STEPS: dict[str, Callable[[], networks.Task]] = {
    "GPT step, width 128": networks.gpt,
    "GPT step, width 384": partial(networks.gpt, batch=2, length=512, width=384, vocab=4000),
    "ResNet-18 step": resnet_step,
}
