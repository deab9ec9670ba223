"""A character-level LSTM on Python's help topics, which continues a prompt by beam search."""

import argparse
import math
from pydoc_data.topics import topics
from typing import Final, TypeAlias, TypeVar

from placement import HOST, Place, parse_with_place
from tqdm import tqdm

import shapely_ad as sa
from shapely_ad import F32, Index, Tensor, nn


class Beam(sa.Axis): ...


class Hidden(sa.Axis): ...


class Vocab(sa.Axis): ...


B = TypeVar("B", bound=int)
N = TypeVar("N", bound=int)
T = TypeVar("T", bound=int)
State: TypeAlias = tuple[Tensor[F32, B, Hidden], Tensor[F32, B, Hidden]]
# Each beam's log probability, and the state that it leaves the model in.
Beams: TypeAlias = tuple[Tensor[F32, Beam], State[Beam]]
# For each beam: which earlier beam it extends, and by which character.
Choices: TypeAlias = tuple[Tensor[Index[Beam], Beam], Tensor[Index[Vocab], Beam]]

HIDDEN: Final = Hidden(128)
BATCH: Final = 32
WINDOW: Final = 48


class Writer(nn.Module):
    def __init__(self, vocab: Vocab, key: sa.random.Key) -> None:
        keys = sa.random.split(key, 3)
        self.embed = nn.Embedding(vocab, 24, key=keys[0])
        self.lstm = nn.LSTM(24, HIDDEN, key=keys[1])
        self.output = nn.Linear(HIDDEN, vocab, key=keys[2])

    def __call__(
        self, text: Tensor[Index[Vocab], B, T]
    ) -> tuple[Tensor[F32, B, T, Vocab], State[B]]:
        outputs, state = self.lstm(self.embed(text))
        return self.output(outputs), state


def loss(model: Writer, text: Tensor[Index[Vocab], N], key: sa.random.Key) -> Tensor[F32]:
    """On a batch of windows from anywhere in the text."""
    starts = sa.random.randint(key, (BATCH,), 0, len(text) - WINDOW)
    windows = text[starts[:, None] + sa.arange(WINDOW + 1)]
    logits, _ = model(windows[:, :-1])
    return nn.cross_entropy(logits, windows[:, 1:])


def train(model: Writer, text: Tensor[Index[Vocab], N], steps: int, key: sa.random.Key) -> Writer:
    optimizer = sa.optim.Adam(sa.optim.cosine_decay(0.01, steps))

    @sa.jit
    def step(
        model: Writer, state: sa.optim.State[Writer], key: sa.random.Key
    ) -> tuple[Writer, sa.optim.State[Writer], Tensor[F32]]:
        value, grads = sa.value_and_grad(loss)(model, text, key)
        return *optimizer.step(model, sa.optim.clip_by_global_norm(grads, 1.0), state), value

    state = optimizer.init(model)
    for step_key in (progress := tqdm(sa.random.split(key, steps), desc="training")):
        model, state, value = step(model, state, step_key)
        progress.set_postfix(loss=f"{value.item():.2f}", refresh=False)
    return model


def beam_search(
    model: Writer, prompt: Tensor[Index[Vocab], T], beams: Beam, length: N
) -> tuple[Tensor[Index[Vocab], N], Tensor[F32]]:
    """The likeliest continuation that is found, and its log probability."""

    def extend(before: Beams, _: None) -> tuple[Beams, Choices]:
        scores, (h, c) = before
        candidates = scores[:, None] + model.output(h).log_softmax(Vocab)
        scores, best = candidates.flatten().top_k(beams, 0)
        parents, characters = best // candidates.shape[1], best % candidates.shape[1]
        state = model.lstm.step(model.embed(characters), (h[parents], c[parents]))
        return (scores, state), (parents, characters)

    def retrace(
        beam: Tensor[Index[Beam]], choices: Choices
    ) -> tuple[Tensor[Index[Beam]], Tensor[Index[Vocab]]]:
        parents, characters = choices
        return parents[beam], characters[beam]

    _, state = model(prompt.broadcast_to((beams, prompt.shape[0])))
    # The beams start alike, so only the first may be extended.
    scores = sa.where(sa.arange(beams) == 0, 0.0, -math.inf)
    (scores, _), choices = sa.scan(extend, (scores, state), None, length)
    _, characters = sa.scan(retrace, scores.argmax(0), choices, reverse=True)
    return characters, scores.max()


def run(text: str, prompt: str, steps: int, beams: int, length: int, place: Place = HOST) -> None:
    alphabet = sorted(set(text + prompt))
    vocab = Vocab(len(alphabet))
    codes = {character: code for code, character in enumerate(alphabet)}
    ids = [codes[character] for character in text]
    cut = len(ids) * 19 // 20
    seen, held_out = sa.indices(ids[:cut], into=vocab), sa.indices(ids[cut:], into=vocab)

    keys = sa.random.split(sa.random.key(0), 3)
    model = train(place(Writer(vocab, keys[0])), seen, steps, keys[1])
    print(f"held-out loss: {loss(model, held_out, keys[2]).item():.2f} nats per character")

    start = sa.indices([codes[character] for character in prompt], into=vocab)
    for count in sorted({1, beams}):
        found, score = beam_search(model, start, Beam(count), length)
        continuation = "".join(alphabet[code.item()] for code in found)
        print(f"beam of {count}, log probability {score.item():.1f}: {prompt + continuation!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", default="The for statement")
    parser.add_argument("--steps", type=int, default=1000, help="of training")
    parser.add_argument("--beams", type=int, default=8)
    parser.add_argument("--length", type=int, default=50, help="of the continuation")
    args, place = parse_with_place(parser)
    if not args.prompt:
        parser.error("--prompt must not be empty")
    if min(args.steps, args.beams, args.length) < 1:
        parser.error("--steps, --beams and --length must be at least 1")
    run("\n".join(topics.values()), args.prompt, args.steps, args.beams, args.length, place)


if __name__ == "__main__":
    main()
