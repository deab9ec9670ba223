"""The models of `zoo_models.py` in PyTorch. Each is made from the inputs that ours takes."""

from collections.abc import Callable
from typing import Any

import torch
import torch_networks
import transformers
import zoo_models
from networks import Task
from safetensors.torch import load_file
from torch.nn import functional

Module: Any = torch.nn.Module
Made = tuple[Any, tuple[Any, ...]]


class Applied(Module):  # type: ignore[misc]
    """A module that gives `function(model, *inputs)`."""

    def __init__(self, model: Any, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs: Any) -> Any:
        return self.function(self.model, *inputs)


def _theirs(x: Any) -> Any:
    return torch.tensor(x.numpy())


def _resnet_weights() -> dict[str, Any]:
    file = zoo_models.example("pretrained").fetch(zoo_models.RESNET, "model.safetensors")
    return {name: x.clone() for name, x in load_file(file).items() if x.is_floating_point()}


def _resnet18(w: dict[str, Any], x: Any, training: bool = False) -> Any:
    def unit(x: Any, conv: str, norm: str, stride: int) -> Any:
        filters = w[f"{conv}.weight"]
        x = functional.conv2d(x, filters, None, stride, filters.shape[-1] // 2)
        parts = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(x, *(w[f"{norm}.{part}"] for part in parts), training)

    x = functional.max_pool2d(unit(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
    for block in (f"layer{stage}.{number}" for stage in "1234" for number in "01"):
        stride = 2 if f"{block}.downsample.0.weight" in w else 1
        y = unit(x, f"{block}.conv1", f"{block}.bn1", stride).relu_()
        x = x if stride == 1 else unit(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (x + unit(y, f"{block}.conv2", f"{block}.bn2", 1)).relu_()
    return functional.linear(x.mean((2, 3)), w["fc.weight"], w["fc.bias"])


def _channels_second(images: Any) -> Any:
    return _theirs(images).permute(0, 3, 1, 2).contiguous()


def _standardised(images: Any) -> Any:
    ours = zoo_models.example("resnet")
    return _channels_second((images - ours.MEAN) / ours.SPREAD)


def resnet(images: Any) -> Made:
    return Applied(_resnet_weights(), _resnet18), (_standardised(images),)


def minilm(ids: Any, is_real: Any) -> Made:
    def embed(model: Any, ids: Any, mask: Any) -> Any:
        return functional.normalize((model(ids, mask).last_hidden_state * mask[..., None]).sum(1))

    model = transformers.AutoModel.from_pretrained(zoo_models.MINILM, add_pooling_layer=False)
    return Applied(model, embed), (_theirs(ids), _theirs(is_real).long())


def vit(images: Any) -> Made:
    model = transformers.ViTForImageClassification.from_pretrained(zoo_models.VIT)
    return Applied(model, lambda model, x: model(x).logits), (_channels_second(2 * images - 1),)


def whisper(frames: Any, ids: Any) -> Made:
    def logits(model: Any, features: Any, ids: Any) -> Any:
        states = model.model(features, decoder_input_ids=ids, use_cache=False).last_hidden_state
        return model.proj_out(states[0, -1])

    model = transformers.WhisperForConditionalGeneration.from_pretrained(zoo_models.WHISPER)
    return Applied(model, logits), (_theirs(frames).T[None].contiguous(), _theirs(ids)[None])


def _llama() -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(zoo_models.SMOL, dtype=torch.float32)


def prompt(ids: Any) -> Made:
    module = Applied(_llama(), lambda model, ids: model(ids, use_cache=False).logits[0])
    return module, (_theirs(ids)[None],)


def next_token(ids: Any, caches: Any) -> Made:
    def logits(model: Any, ids: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        return model(ids, past_key_values=cache).logits[0]

    inputs = ids, *(x for cache in caches for x in cache)
    return Applied(_llama(), logits), tuple(_theirs(x)[None] for x in inputs)


def resnet_step(task: Task, transform: Callable[[Any], Any] = lambda f: f) -> Callable[[], Any]:
    weights, images, labels = (
        _resnet_weights(),
        _standardised(task.batch[0]),
        _theirs(task.batch[1]),
    )
    trained = [x.requires_grad_() for name, x in weights.items() if "running" not in name]
    loss = transform(lambda: functional.cross_entropy(_resnet18(weights, images, True), labels))
    return torch_networks.stepper(torch.optim.SGD(trained, task.optimizer.lr, 0.9), loss)


def gpt_step(task: Task, transform: Callable[[Any], Any] = lambda f: f) -> Callable[[], Any]:
    return torch_networks.trainer(task, transform(torch_networks.gpt))


_MAKERS: list[Callable[..., Made]] = [resnet, resnet, minilm, vit, whisper, prompt, next_token]
MODELS = dict(zip(zoo_models.MODELS, _MAKERS, strict=True))
STEPS = dict(zip(zoo_models.STEPS, (gpt_step, gpt_step, resnet_step), strict=True))
