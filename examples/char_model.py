"""A character-level language model: the next character from the few before it.

python examples/char_model.py [--text FILE]
"""

import argparse
import io
import json
from pathlib import Path
from pydoc_data.topics import topics
from typing import Final, Literal, TypeAlias, TypeVar

from tqdm import tqdm

import shapely_ad as sa
from shapely_ad import F32, I64, Index, Tensor, nn


class Batch(sa.Axis): ...


class Embed(sa.Axis): ...


class Hidden(sa.Axis): ...


class Vocab(sa.Axis): ...


Context: TypeAlias = Literal[8]
B = TypeVar("B", bound=int)
N = TypeVar("N", bound=int)

BATCH: Final = Batch(256)
CONTEXT: Final = 8
EMBED: Final = Embed(16)
HIDDEN: Final = Hidden(192)
MIN_CHARACTERS: Final = 1000
MAX_HELD_OUT: Final = 20_000
MAX_STEPS: Final = 1500
SAMPLE_LENGTH: Final = 300


class CharModel(nn.Module):
    def __init__(self, vocab: Vocab, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 3)
        self.table = sa.random.normal(keys[0], (vocab, EMBED))
        self.hidden = nn.Linear(CONTEXT * EMBED, HIDDEN, key=keys[1])
        self.output = nn.Linear(HIDDEN, vocab, key=keys[2])

    def __call__(self, contexts: Tensor[Index[Vocab], B, Context]) -> Tensor[F32, B, Vocab]:
        vectors = self.table.index_select(contexts)  # (B, Context, Embed)
        return self.output(self.hidden(vectors.flatten(1)).tanh())


def loss(
    model: CharModel, contexts: Tensor[Index[Vocab], B, Context], targets: Tensor[Index[Vocab], B]
) -> Tensor[F32]:
    log_probs = model(contexts).log_softmax(Vocab)
    return -log_probs.select(targets).mean()


def windows(
    text: Tensor[Index[Vocab], N], starts: Tensor[I64, B]
) -> tuple[Tensor[Index[Vocab], B, Context], Tensor[Index[Vocab], B]]:
    """The context that begins at each start, and the character that follows it."""
    contexts = text.index_select(starts[:, None] + sa.arange(CONTEXT))
    return contexts, text.index_select(starts + CONTEXT)


def train(
    model: CharModel, text: Tensor[Index[Vocab], N], steps: int, key: sa.random.Key
) -> CharModel:
    optimizer = sa.optim.AdamW(sa.optim.cosine_decay(0.01, steps))
    state = optimizer.init(model)
    for step_key in (progress := tqdm(sa.random.split(key, steps), desc="training")):
        starts = sa.random.randint(step_key, (BATCH,), 0, len(text) - CONTEXT)
        value, grads = sa.value_and_grad(loss)(model, *windows(text, starts))
        model, state = optimizer.step(model, grads, state)
        progress.set_postfix(loss=f"{value.item():.2f}", refresh=False)
    return model


def sample(
    model: CharModel, context: Tensor[Index[Vocab], Context], length: int, key: sa.random.Key
) -> list[int]:
    drawn = []
    for draw_key in sa.random.split(key, length):
        following = sa.random.categorical(draw_key, model(context[None]) / 0.7)
        context = sa.concat((context[1:], following))
        drawn.append(following.item())
    return drawn


def bigram_loss(
    text: Tensor[Index[Vocab], N],
    vocab: Vocab,
    contexts: Tensor[Index[Vocab], B, Context],
    targets: Tensor[Index[Vocab], B],
) -> Tensor[F32]:
    """The baseline: predict from how often each character follows the last one in `text`."""
    pairs = sa.stack((text[:-1], text[1:]), axis=1)
    counts = sa.full((vocab, vocab), 0.1).scatter_add_at(pairs, sa.ones((pairs.shape[0],)))
    return nn.cross_entropy(counts.log().index_select(contexts[:, -1]), targets)


def run(text: str) -> None:
    """Train on all but the end of the text, then print a sample and the loss on that end."""
    alphabet = sorted(set(text))
    vocab = Vocab(len(alphabet))
    codes = {character: code for code, character in enumerate(alphabet)}
    ids = [codes[character] for character in text]
    cut = len(ids) - min(len(ids) // 10, MAX_HELD_OUT)
    seen, held_out = sa.indices(ids[:cut], into=vocab), sa.indices(ids[cut:], into=vocab)
    print(f"{len(text):,} characters, {len(alphabet)} of them distinct", flush=True)

    keys = sa.random.split(sa.random.key(0), 3)
    steps = min(MAX_STEPS, 3 * cut // BATCH)  # More passes would only memorise a short text.
    model = train(CharModel(vocab, keys[0]), seen, steps, keys[1])

    drawn = sample(model, seen[:CONTEXT], SAMPLE_LENGTH, keys[2])
    print(f"\nSample:\n{text[:CONTEXT]}{''.join(alphabet[code] for code in drawn)}\n")

    contexts, targets = windows(held_out, sa.arange(Batch(len(held_out) - CONTEXT)))
    print(f"held-out loss:   {loss(model, contexts, targets).item():.3f} nats per character")
    print(f"bigram baseline: {bigram_loss(seen, vocab, contexts, targets).item():.3f}")


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with any line ends."""
    data = path.read_bytes()
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    if "\0" in text:
        raise ValueError("it holds binary data, not text")
    if not text.strip():
        raise ValueError("it is empty")
    if len(text) < MIN_CHARACTERS:
        raise ValueError(f"it is too short: {len(text)} characters, of {MIN_CHARACTERS} needed")
    return text


def text_from_command_line(description: str | None) -> str:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--text", type=Path, metavar="FILE", help="default: Python's help topics")
    path: Path | None = parser.parse_args().text
    if path is None:
        return "\n".join(topics.values())
    try:
        return read_text(path)
    except OSError as error:
        parser.error(f"cannot read {path}: {error.strerror}")
    except UnicodeError as error:
        parser.error(f"cannot decode {path}: {error}. Save it as UTF-8")
    except ValueError as error:
        parser.error(f"cannot train on {path}: {error}")


if __name__ == "__main__":
    run(text_from_command_line(__doc__))
