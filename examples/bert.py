"""A BERT-style encoder on padded batches: rank sentences by how well they answer a query.

python examples/bert.py "Where do penguins live?" "Paris is in France." "Antarctica has many birds."
"""

import argparse
from dataclasses import dataclass
from typing import Final, NewType, TypeVar

from placement import parse_with_place
from pretrained import Settings, fetch, plain_errors, read_tokenizer

import shapely_ad as sa
from shapely_ad import F32, Bool, Index, Mul, Tensor, nn

Vocab = NewType("Vocab", int)
Context = NewType("Context", int)
Heads = NewType("Heads", int)
Head = NewType("Head", int)
Hidden = NewType("Hidden", int)
Width = Mul[Heads, Head]
B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)

EPS: Final = 1e-12
RENAMED: Final = {
    "embeddings.LayerNorm": "norm",
    "embeddings.word_embeddings": "words",
    "embeddings.position_embeddings": "positions",
    "embeddings.token_type_embeddings": "segments",
    "encoder.layer": "blocks",
    "attention.self": "attention",
    "attention.output.dense": "attention.output",
    "attention.output.LayerNorm": "attention_norm",
    "intermediate.dense": "up",
    "output.dense": "down",
    "output.LayerNorm": "mlp_norm",
}


class Sentence(sa.Axis): ...


class Token(sa.Axis): ...


@dataclass(frozen=True)
class Config:
    vocab: Vocab
    context: Context
    heads: Heads
    head: Head
    hidden: Hidden
    depth: int


class Block(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key) -> None:
        keys, width = sa.random.split(key, 3), config.heads * config.head
        self.attention = nn.MultiHeadAttention(width, config.heads, key=keys[0])
        self.attention_norm = nn.LayerNorm(width, EPS)
        self.up = nn.Linear(width, config.hidden, key=keys[1])
        self.down = nn.Linear(config.hidden, width, key=keys[2])
        self.mlp_norm = nn.LayerNorm(width, EPS)

    def __call__(
        self, x: Tensor[F32, B, T, Width], is_real: Tensor[Bool, B, T]
    ) -> Tensor[F32, B, T, Width]:
        x = self.attention_norm(x + self.attention(x, mask=is_real[:, None]))
        return self.mlp_norm(x + self.down(self.up(x).gelu()))


class Bert(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key) -> None:
        keys, width = sa.random.split(key, 4), config.heads * config.head
        self.config = config
        self.words = nn.Embedding(config.vocab, width, key=keys[0])
        self.positions = nn.Embedding(config.context, width, key=keys[1])
        self.segments = nn.Embedding(2, width, key=keys[2])
        self.norm = nn.LayerNorm(width, EPS)
        self.blocks = [Block(config, key) for key in sa.random.split(keys[3], config.depth)]

    def __call__(
        self, ids: Tensor[Index[Vocab], B, T], is_real: Tensor[Bool, B, T]
    ) -> Tensor[F32, B, Width]:
        """For each sentence, the mean over its real tokens, at a length of 1."""
        time = ids.shape[1]
        if time > self.config.context:
            raise ValueError(
                f"a sentence has {int(time)} tokens, but at most {self.config.context} fit"
            )
        x = self.norm(self.words(ids) + self.positions.weight[:time] + self.segments.weight[0])
        for block in self.blocks:
            x = block(x, is_real)
        total = sa.where(is_real[:, :, None], x, 0.0).sum(1)
        return total / total.norm(-1, keepdims=True)


def padded(
    sentences: list[list[int]], vocab: Vocab
) -> tuple[Tensor[Index[Vocab], Sentence, Token], Tensor[Bool, Sentence, Token]]:
    longest = max(map(len, sentences))
    ids = sa.indices([ids + [0] * (longest - len(ids)) for ids in sentences], into=vocab).realize(
        Sentence, Token
    )
    lengths = sa.tensor([len(ids) for ids in sentences]).realize(Sentence)
    return ids, sa.arange(ids.shape[1]) < lengths[:, None]


def similarities(
    model: Bert, query: list[int], sentences: list[list[int]]
) -> Tensor[F32, Sentence]:
    wanted = model(*padded([query], model.config.vocab)).sum(0)
    return model(*padded(sentences, model.config.vocab)) @ wanted


def load(source: str) -> Bert:
    settings = Settings(source)
    settings.assume({"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": EPS})
    settings.assume({"position_embedding_type": "absolute"})
    config = Config(
        Vocab(settings["vocab_size"]),
        Context(settings["max_position_embeddings"]),
        Heads(settings["num_attention_heads"]),
        Head(settings["hidden_size"] // settings["num_attention_heads"]),
        Hidden(settings["intermediate_size"]),
        settings["num_hidden_layers"],
    )
    weights = sa.load(fetch(source, "model.safetensors"))
    used = {
        name: x
        for name, x in weights.items()
        if "pooler" not in name and "position_ids" not in name
    }
    return nn.from_state_dict(
        used, like=sa.eval_shape(lambda: Bert(config, sa.random.key(0))), rename=RENAMED
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Rank sentences by their likeness to a query.")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+", metavar="sentence")
    parser.add_argument(
        "--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a hub name or a folder"
    )
    args, place = parse_with_place(parser)
    with plain_errors(parser):
        tokenizer = read_tokenizer(fetch(args.model, "tokenizer.json"))
        query, *sentences = (tokenizer.encode(text).ids for text in (args.query, *args.sentences))
        scores = similarities(place(load(args.model)), query, sentences)
    for at in scores.argsort(0, descending=True).tolist():
        print(f"{scores[at].item():6.3f}  {args.sentences[at]}")


if __name__ == "__main__":
    main()
