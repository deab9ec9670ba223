"""GPT-2, generic in its sizes: run published weights, or train a small one.

python examples/gpt2.py --prompt "The capital of France is" --tokens 20
python examples/gpt2.py --prompt "The for statement" --tokens 40 --train 1000
"""

import argparse
import json
import math
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Final, Generic, TypeVar

from placement import HOST, Place, parse_with_place
from pretrained import fetch, plain_errors, read_tokenizer
from tqdm import tqdm, trange

import shapely_ad as sa
from shapely_ad import F32, Add, Index, Mul, Tensor, nn

B = TypeVar("B", bound=int)  # sequences in a batch
T = TypeVar("T", bound=int)  # tokens in a sequence
V = TypeVar("V", bound=int)  # tokens in the vocabulary
C = TypeVar("C", bound=int)  # the longest sequence: the context
H = TypeVar("H", bound=int)  # attention heads
K = TypeVar("K", bound=int)  # the width of one head


@dataclass(frozen=True)
class Config(Generic[V, C, H, K]):
    vocab: V
    context: C
    heads: H
    head_width: K
    depth: int


class Attention(nn.Module, Generic[H, K]):
    def __init__(self, heads: H, head_width: K, key: sa.random.Key) -> None:
        keys, width = sa.random.split(key), heads * head_width
        self.heads, self.head_width = heads, head_width
        self.qkv = nn.Linear(width, 3 * width, key=keys[0])
        self.output = nn.Linear(width, width, key=keys[1])

    def by_head(self, x: Tensor[F32, B, T, Mul[H, K]]) -> Tensor[F32, B, H, T, K]:
        batch, time, _ = x.shape
        return x.reshape(batch, time, self.heads, self.head_width).transpose(1, 2)

    def __call__(self, x: Tensor[F32, B, T, Mul[H, K]]) -> Tensor[F32, B, T, Mul[H, K]]:
        queries, keys, values = self.qkv(x).chunk(3, axis=-1)
        scores = self.by_head(queries) @ self.by_head(keys).mT / math.sqrt(self.head_width)
        position = sa.arange(x.shape[1])
        weights = sa.where(position[:, None] >= position, scores, -math.inf).softmax(-1)
        mixed = weights @ self.by_head(values)
        return self.output(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module, Generic[H, K]):
    def __init__(self, heads: H, head_width: K, key: sa.random.Key) -> None:
        keys, width = sa.random.split(key, 3), heads * head_width
        self.attention_norm = nn.LayerNorm(width)
        self.attention = Attention(heads, head_width, keys[0])
        self.mlp_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width, key=keys[1])
        self.down = nn.Linear(4 * width, width, key=keys[2])

    def __call__(self, x: Tensor[F32, B, T, Mul[H, K]]) -> Tensor[F32, B, T, Mul[H, K]]:
        x = x + self.attention(self.attention_norm(x))
        return x + self.down(self.up(self.mlp_norm(x)).gelu(approximate=True))


class GPT2(nn.Module, Generic[V, C, H, K]):
    def __init__(self, config: Config[V, C, H, K], key: sa.random.Key) -> None:
        keys, width = sa.random.split(key, 3), config.heads * config.head_width
        self.config = config
        self.tokens = 0.02 * sa.random.normal(keys[0], (config.vocab, width))
        self.positions = 0.02 * sa.random.normal(keys[1], (config.context, width))
        self.blocks = [
            Block(config.heads, config.head_width, block_key)
            for block_key in sa.random.split(keys[2], config.depth)
        ]
        self.norm = nn.LayerNorm(width)

    def features(self, ids: Tensor[Index[V], B, T]) -> Tensor[F32, B, T, Mul[H, K]]:
        x = self.tokens.index_select(ids) + self.positions[: ids.shape[1]]
        for block in self.blocks:
            x = block(x)
        return self.norm(x)

    def __call__(self, ids: Tensor[Index[V], B, T]) -> Tensor[F32, B, T, V]:
        """At each position, the logits of the next token."""
        return self.features(ids) @ self.tokens.T


def generate(model: GPT2[V, C, H, K], prompt: list[int], count: int) -> list[int]:
    """The prompt, followed by `count` tokens, each the likeliest after those before it."""
    ids = sa.indices(prompt, into=model.config.vocab)
    for _ in trange(count, desc="generating", leave=False):
        last = model.features(ids[None])[:, -1]
        ids = sa.concat((ids, (last @ model.tokens.T).argmax(-1)))
    return [int(token) for token in ids.tolist()]


def loss(model: GPT2[V, C, H, K], ids: Tensor[Index[V], B, Add[C, 1]]) -> Tensor[F32]:
    return nn.cross_entropy(model(ids[:, :-1]), ids[:, 1:])


def train(
    config: Config[V, C, H, K], text: list[int], steps: int, place: Place = HOST
) -> GPT2[V, C, H, K]:
    ids = sa.indices(text, into=config.vocab)
    model_key, data_key = sa.random.split(sa.random.key(0))
    model = place(GPT2(config, model_key))
    optimizer = sa.optim.AdamW(sa.optim.cosine_decay(5e-3, steps, warmup=steps // 10))
    state = optimizer.init(model)
    for key in (progress := tqdm(sa.random.split(data_key, steps), desc="training")):
        starts = sa.random.randint(key, (16,), 0, len(ids) - config.context)
        windows = ids.index_select(starts[:, None] + sa.arange(config.context + 1))
        value, grads = sa.value_and_grad(loss)(model, windows)
        model, state = optimizer.step(model, sa.optim.clip_by_global_norm(grads, 1.0), state)
        progress.set_postfix(loss=f"{value.item():.2f}", refresh=False)
    return model


class Vocab(sa.Axis): ...


class Context(sa.Axis): ...


class Heads(sa.Axis): ...


class HeadWidth(sa.Axis): ...


SMALL: Final = Config(vocab=256, context=64, heads=4, head_width=16, depth=2)
FOREIGN_NAMES: Final = {
    "transformer.": "",
    "wte.weight": "tokens",
    "wpe.weight": "positions",
    "h.": "blocks.",
    "ln_1": "attention_norm",
    "attn.c_attn": "attention.qkv",
    "attn.c_proj": "attention.output",
    "ln_2": "mlp_norm",
    "mlp.c_fc": "up",
    "mlp.c_proj": "down",
    "ln_f": "norm",
}
# What this class assumes, where a config.json could ask for something else.
ASSUMED: Final = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
# Some files also hold the causal masks, and a second copy of the token table.
REDUNDANT: Final = (".attn.bias", ".attn.masked_bias", "lm_head.weight")


def read_config(path: Path) -> Config[Vocab, Context, Heads, HeadWidth]:
    try:
        settings = json.loads(path.read_bytes())
        names = "vocab_size", "n_positions", "n_head", "n_embd", "n_layer"
        vocab, context, heads, width, depth = (int(settings[name]) for name in names)
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path} does not describe a GPT-2: {error!r}") from error
    if heads < 1 or width % heads:
        raise ValueError(f"{path} asks for {heads} heads, which cannot share a width of {width}")
    for name, value in ASSUMED.items():
        if settings.get(name, value) != value:
            raise ValueError(f"{path} sets {name} to {settings[name]!r}. Only {value!r} works here")
    return Config(Vocab(vocab), Context(context), Heads(heads), HeadWidth(width // heads), depth)


def read_weights(path: Path, config: Config[V, C, H, K]) -> GPT2[V, C, H, K]:
    def our_name(name: str) -> str:
        for theirs, ours in FOREIGN_NAMES.items():
            name = name.replace(theirs, ours)
        return name

    weights = {
        our_name(name): x for name, x in sa.load(path).items() if not name.endswith(REDUNDANT)
    }
    try:
        return sa.from_dict(weights, like=GPT2(config, sa.random.key(0)))
    except (sa.ShapeError, sa.DTypeError) as error:
        raise ValueError(f"{path} is not the GPT-2 of its config.json. {error}") from error


def check_prompt(prompt: list[int], count: int, context: int) -> None:
    if not prompt:
        raise ValueError("the prompt has no tokens")
    if len(prompt) + count > context:
        raise ValueError(
            f"the prompt's {len(prompt)} tokens and {count} more do not fit the model's context of "
            f"{int(context)}. Shorten the prompt, or lower --tokens"
        )


def continue_pretrained(source: str, prompt: str, count: int, place: Place = HOST) -> str:
    config = read_config(fetch(source, "config.json"))
    tokenizer = read_tokenizer(fetch(source, "tokenizer.json"))
    ids = tokenizer.encode(prompt).ids
    if tokenizer.get_vocab_size() > config.vocab:
        raise ValueError(f"the tokenizer of {source} has more tokens than its model")
    check_prompt(ids, count, config.context)
    model = place(read_weights(fetch(source, "model.safetensors"), config))
    return tokenizer.decode(generate(model, ids, count), skip_special_tokens=False)


def continue_after_training(steps: int, prompt: str, count: int, place: Place = HOST) -> str:
    """Train on Python's help topics, with bytes for tokens."""
    ids = list(prompt.encode())
    check_prompt(ids, count, SMALL.context)
    words = " ".join(topics.values()).split()
    model = train(SMALL, list(" ".join(words).encode()), steps, place)
    return bytes(generate(model, ids, count)).decode(errors="replace")


def main() -> None:
    parser = argparse.ArgumentParser(description="Print GPT-2's greedy continuation of a prompt.")
    parser.add_argument("--prompt", required=True, metavar="TEXT")
    parser.add_argument("--tokens", type=int, default=20, metavar="N", help="how many to add")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    source.add_argument("--train", type=int, metavar="STEPS", help="train a small model instead")
    args, place = parse_with_place(parser)
    if not args.prompt:
        parser.error("the prompt is empty")
    if args.tokens < 0:
        parser.error("--tokens must not be negative")
    if args.train is not None and args.train < 1:
        parser.error("--train takes at least 1 step")
    with plain_errors(parser):
        if args.train:
            print(continue_after_training(args.train, args.prompt, args.tokens, place))
        else:
            print(continue_pretrained(args.model, args.prompt, args.tokens, place))


if __name__ == "__main__":
    main()
