"""A Llama-style decoder: chat with SmolLM2, or first teach it a reply through LoRA adapters.

python examples/llama.py "What is the capital of France?" [--bf16]
python examples/llama.py "Who are you?" --teach "I am a tensor with a type."
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, Generic, Literal, NamedTuple, NewType, TypeAlias, TypeVar

from placement import HOST, Place, parse_with_place
from pretrained import Settings, fetch, plain_errors, read_tokenizer
from tqdm import trange

import shapely_ad as sa
from shapely_ad import F32, Add, Float, Index, Mul, Tensor, nn

Vocab = NewType("Vocab", int)
Width = NewType("Width", int)
Hidden = NewType("Hidden", int)
KeyHeads = NewType("KeyHeads", int)
Group = NewType("Group", int)  # query heads that share one key head
Pairs = NewType("Pairs", int)  # pairs of features in a head, each turned by one angle
Head: TypeAlias = Mul[Literal[2], Pairs]
D = TypeVar("D", bound=Float)
H = TypeVar("H", bound=int)
P = TypeVar("P", bound=int)
T = TypeVar("T", bound=int)
Out = TypeVar("Out", bound=int)

RANK: Final = 8
SYSTEM: Final = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


class Length(sa.Axis): ...


@dataclass(frozen=True)
class Config:
    vocab: Vocab
    width: Width
    hidden: Hidden
    key_heads: KeyHeads
    group: Group
    pairs: Pairs
    depth: int
    theta: float = 10_000
    eps: float = 1e-5


class Cache(NamedTuple, Generic[D, P]):
    keys: Tensor[D, KeyHeads, P, Head]
    values: Tensor[D, KeyHeads, P, Head]


class Adapter(nn.Module, Generic[Out]):
    """A change of low rank to a projection. It starts at zero, and is trained in `F32`."""

    def __init__(self, width: Width, out: Out, key: sa.random.Key) -> None:
        self.down = nn.Linear(width, RANK, bias=False, key=key)
        self.up = nn.Linear(RANK, out, bias=False, init=nn.init.zeros, key=key)

    def __call__(self, x: Tensor[D, T, Width]) -> Tensor[D, T, Out]:
        return self.up(self.down(x.astype(F32))).astype(x.dtype)


def rotated(x: Tensor[D, H, T, Head], angles: Tensor[F32, T, Pairs]) -> Tensor[D, H, T, Head]:
    first, second = x.astype(F32).chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return sa.concat((first * cos - second * sin, second * cos + first * sin), -1).astype(x.dtype)


class Attention(nn.Module, Generic[D]):
    def __init__(self, config: Config, dtype: type[D], key: sa.random.Key) -> None:
        keys, shared = sa.random.split(key, 4), config.key_heads * 2 * config.pairs
        self.config = config
        self.q_proj = nn.Linear(
            config.width, config.group * shared, bias=False, dtype=dtype, key=keys[0]
        )
        self.k_proj = nn.Linear(config.width, shared, bias=False, dtype=dtype, key=keys[1])
        self.v_proj = nn.Linear(config.width, shared, bias=False, dtype=dtype, key=keys[2])
        self.o_proj = nn.Linear(
            config.group * shared, config.width, bias=False, dtype=dtype, key=keys[3]
        )
        self.adapter: Adapter[Mul[KeyHeads, Head]] | None = None

    def __call__(
        self, x: Tensor[D, T, Width], angles: Tensor[F32, T, Pairs], past: Cache[D, P]
    ) -> tuple[Tensor[D, T, Width], Cache[D, Add[P, T]]]:
        time, heads, head = x.shape[0], self.config.key_heads, 2 * self.config.pairs
        values = self.v_proj(x) if self.adapter is None else self.v_proj(x) + self.adapter(x)
        q = self.q_proj(x).reshape(time, self.config.group * heads, head).transpose(0, 1)
        k = self.k_proj(x).reshape(time, heads, head).transpose(0, 1)
        v = values.reshape(time, heads, head).transpose(0, 1)
        cache = Cache(sa.concat((past.keys, rotated(k, angles)), 1), sa.concat((past.values, v), 1))
        mixed = nn.attention(rotated(q, angles), cache.keys, cache.values, causal=True)
        return self.o_proj(mixed.transpose(0, 1).flatten(1)), cache


class Block(nn.Module, Generic[D]):
    def __init__(self, config: Config, dtype: type[D], key: sa.random.Key) -> None:
        keys = sa.random.split(key, 4)
        self.input_layernorm = nn.RMSNorm(config.width, config.eps, dtype=dtype)
        self.self_attn = Attention(config, dtype, keys[0])
        self.post_attention_layernorm = nn.RMSNorm(config.width, config.eps, dtype=dtype)
        self.gate_proj = nn.Linear(
            config.width, config.hidden, bias=False, dtype=dtype, key=keys[1]
        )
        self.up_proj = nn.Linear(config.width, config.hidden, bias=False, dtype=dtype, key=keys[2])
        self.down_proj = nn.Linear(
            config.hidden, config.width, bias=False, dtype=dtype, key=keys[3]
        )

    def __call__(
        self, x: Tensor[D, T, Width], angles: Tensor[F32, T, Pairs], past: Cache[D, P]
    ) -> tuple[Tensor[D, T, Width], Cache[D, Add[P, T]]]:
        attended, cache = self.self_attn(self.input_layernorm(x), angles, past)
        x = x + attended
        y = self.post_attention_layernorm(x)
        return x + self.down_proj(self.gate_proj(y).silu() * self.up_proj(y)), cache


class Llama(nn.Module, Generic[D]):
    def __init__(self, config: Config, dtype: type[D], key: sa.random.Key) -> None:
        keys = sa.random.split(key)
        self.config = config
        self.embed_tokens = nn.Embedding(config.vocab, config.width, dtype=dtype, key=keys[0])
        self.layers = [Block(config, dtype, key) for key in sa.random.split(keys[1], config.depth)]
        self.norm = nn.RMSNorm(config.width, config.eps, dtype=dtype)

    def empty_caches(self) -> list[Cache[D, Literal[0]]]:
        heads, head = self.config.key_heads, 2 * self.config.pairs
        nothing = sa.zeros((heads, 0, head), self.norm.weight.dtype)
        return [Cache(nothing, nothing) for _ in self.layers]

    def __call__(
        self, ids: Tensor[Index[Vocab], T], past: list[Cache[D, P]]
    ) -> tuple[Tensor[F32, T, Vocab], list[Cache[D, Add[P, T]]]]:
        """At each position the logits of the next token, and the caches with these tokens."""
        positions = (sa.arange(ids.shape[0]) + past[0].keys.shape[1]).astype(F32)
        speeds = self.config.theta ** -(
            sa.arange(self.config.pairs).astype(F32) / self.config.pairs
        )
        x, angles = self.embed_tokens(ids), sa.outer(positions, speeds)
        caches: list[Cache[D, Add[P, T]]] = []
        for layer, old in zip(self.layers, past, strict=True):
            x, cache = layer(x, angles, old)
            caches.append(cache)
        return (self.norm(x) @ self.embed_tokens.weight.T).astype(F32), caches


def generate(model: Llama[D], prompt: list[int], limit: int) -> Iterator[int]:
    """Each token is the likeliest after those before it."""
    logits, caches = model(sa.indices(prompt, into=model.config.vocab), model.empty_caches())
    token = logits[-1:].argmax(-1)
    for _ in range(limit):
        yield int(token.item())
        scores, caches = model(token, caches)
        token = scores.argmax(-1)


def reply_loss(
    model: Llama[D], ids: Tensor[Index[Vocab], Add[T, 1]], is_reply: Tensor[F32, T]
) -> Tensor[F32]:
    logits, _ = model(ids[:-1], model.empty_caches())
    return (nn.cross_entropy(logits, ids[1:], reduction="none") * is_reply).sum() / is_reply.sum()


def teach(model: Llama[D], prompt: list[int], reply: list[int], steps: int) -> Llama[D]:
    """The model with adapters that have learnt the reply. Its own weights stay as they are."""
    config, model = model.config, sa.freeze(model)
    layers = []
    for layer, key in zip(
        model.layers, sa.random.split(sa.random.key(0), config.depth), strict=True
    ):
        adapter = Adapter(config.width, config.key_heads * 2 * config.pairs, key)
        layers.append(sa.replace(layer, self_attn=sa.replace(layer.self_attn, adapter=adapter)))
    model, optimizer = sa.replace(model, layers=layers), sa.optim.Adam(3e-3)
    state, ids = (
        optimizer.init(model),
        sa.indices(prompt + reply, into=config.vocab).realize(Length),
    )
    is_reply = (sa.arange(ids.shape[0])[1:] >= len(prompt)).astype(F32)
    for _ in (progress := trange(steps, desc="teaching")):
        loss, grads = sa.value_and_grad(reply_loss)(model, ids, is_reply)
        model, state = optimizer.step(model, grads, state)
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
    return model


def load(source: str, dtype: type[D]) -> Llama[D]:
    settings = Settings(source)
    settings.assume({"model_type": "llama", "hidden_act": "silu", "rope_scaling": None})
    settings.assume({"tie_word_embeddings": True})
    heads, key_heads = settings["num_attention_heads"], settings["num_key_value_heads"]
    config = Config(
        Vocab(settings["vocab_size"]),
        Width(settings["hidden_size"]),
        Hidden(settings["intermediate_size"]),
        KeyHeads(key_heads),
        Group(heads // key_heads),
        Pairs(settings["hidden_size"] // heads // 2),
        settings["num_hidden_layers"],
        float(settings.fields.get("rope_theta", Config.theta)),
        float(settings.fields.get("rms_norm_eps", Config.eps)),
    )
    weights = sa.load(fetch(source, "model.safetensors"), dtype=dtype)
    like = sa.eval_shape(lambda: Llama(config, dtype, sa.random.key(0)))
    return nn.from_state_dict(weights, like=like, rename={"model.": "", "mlp.": ""})


def as_chat(question: str) -> str:
    turns = f"system\n{SYSTEM}<|im_end|>\n", f"user\n{question}<|im_end|>\n", "assistant\n"
    return "".join(f"<|im_start|>{turn}" for turn in turns)


def chat(
    source: str, dtype: type[D], question: str, lesson: str | None, limit: int, place: Place = HOST
) -> None:
    model, tokenizer = place(load(source, dtype)), read_tokenizer(fetch(source, "tokenizer.json"))
    prompt, (end,) = tokenizer.encode(as_chat(question)).ids, tokenizer.encode("<|im_end|>").ids
    if lesson is not None:
        model = teach(model, prompt, [*tokenizer.encode(lesson).ids, end], steps=20)
    reply: list[int] = []
    shown = 0
    for token in generate(model, prompt, limit):
        if token == end:
            break
        reply.append(token)
        text = tokenizer.decode(reply).rstrip("\ufffd")  # A character may span several tokens.
        print(text[shown:], end="", flush=True)
        shown = len(text)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Stream a Llama-style model's reply to a question."
    )
    parser.add_argument("question")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name or a folder"
    )
    parser.add_argument("--tokens", type=int, default=200, metavar="N", help="the longest reply")
    parser.add_argument("--bf16", action="store_true", help="hold the weights in 16 bits")
    parser.add_argument("--teach", metavar="REPLY", help="first train adapters to give this reply")
    args, place = parse_with_place(parser)
    with plain_errors(parser):
        if args.bf16:
            chat(args.model, sa.BF16, args.question, args.teach, args.tokens, place)
        else:
            chat(args.model, F32, args.question, args.teach, args.tokens, place)


if __name__ == "__main__":
    main()
