"""Whisper: transcribe the speech in a WAV file.

python examples/whisper.py speech.wav [--language en]
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NewType, TypeVar

import numpy as np
from numpy.typing import NDArray
from placement import HOST, Place, parse_with_place
from pretrained import Settings, fetch, plain_errors, read_tokenizer
from scipy import signal
from scipy.io import wavfile
from tqdm import trange

import shapely_ad as sa
from shapely_ad import F32, Index, Mul, Tensor, nn

Vocab = NewType("Vocab", int)
Mels = NewType("Mels", int)
Sounds = NewType("Sounds", int)  # positions of the encoder, each from two frames
Context = NewType("Context", int)
Heads = NewType("Heads", int)
Head = NewType("Head", int)
Hidden = NewType("Hidden", int)
Width = Mul[Heads, Head]
T = TypeVar("T", bound=int)

RATE, WINDOW, HOP = 16_000, 400, 160
RENAMED: Final = {
    "model.": "",
    "embed_positions.weight": "positions",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "output",
    "encoder_attn_layer_norm": "cross.norm",
    "encoder_attn": "cross.attention",
}


@dataclass(frozen=True)
class Config:
    vocab: Vocab
    mels: Mels
    sounds: Sounds
    context: Context
    heads: Heads
    head: Head
    hidden: Hidden
    encoder_depth: int
    decoder_depth: int


class Cross(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key) -> None:
        self.norm = nn.LayerNorm(config.heads * config.head)
        self.attention = nn.MultiHeadAttention(config.heads * config.head, config.heads, key=key)


class Block(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key, is_decoder: bool) -> None:
        keys, width = sa.random.split(key, 4), config.heads * config.head
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.self_attn = nn.MultiHeadAttention(width, config.heads, causal=is_decoder, key=keys[0])
        self.cross = Cross(config, keys[1]) if is_decoder else None
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1 = nn.Linear(width, config.hidden, key=keys[2])
        self.fc2 = nn.Linear(config.hidden, width, key=keys[3])

    def __call__(
        self, x: Tensor[F32, T, Width], heard: Tensor[F32, Sounds, Width] | None = None
    ) -> Tensor[F32, T, Width]:
        x = x + self.self_attn(self.self_attn_layer_norm(x))
        if self.cross is not None:
            x = x + self.cross.attention(self.cross.norm(x), heard)
        return x + self.fc2(self.fc1(self.final_layer_norm(x)).gelu())


class Encoder(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key) -> None:
        keys, width = sa.random.split(key, 3), config.heads * config.head
        self.conv1 = nn.Conv1d(config.mels, width, 3, padding=1, key=keys[0])
        self.conv2 = nn.Conv1d(width, width, 3, 2, padding=1, key=keys[1])
        self.positions = sa.freeze(sa.zeros((config.sounds, width)))
        self.layers = [
            Block(config, key, False) for key in sa.random.split(keys[2], config.encoder_depth)
        ]
        self.layer_norm = nn.LayerNorm(width)

    def __call__(self, frames: Tensor[F32, Mul[2, Sounds], Mels]) -> Tensor[F32, Sounds, Width]:
        x = self.conv2(self.conv1(frames[None]).gelu()).gelu()[0] + self.positions
        for layer in self.layers:
            x = layer(x)
        return self.layer_norm(x)


class Decoder(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key) -> None:
        keys, width = sa.random.split(key), config.heads * config.head
        self.embed_tokens = nn.Embedding(config.vocab, width, key=keys[0])
        self.positions = sa.zeros((config.context, width))
        self.layers = [
            Block(config, key, True) for key in sa.random.split(keys[1], config.decoder_depth)
        ]
        self.layer_norm = nn.LayerNorm(width)

    def __call__(
        self, ids: Tensor[Index[Vocab], T], heard: Tensor[F32, Sounds, Width]
    ) -> Tensor[F32, Vocab]:
        """The logits of the token that follows `ids`."""
        time = ids.shape[0]
        assert 1 <= time <= self.positions.shape[0]
        x = self.embed_tokens(ids) + self.positions[:time]
        for layer in self.layers:
            x = layer(x, heard)
        return self.embed_tokens.weight @ self.layer_norm(x[-1])


class Whisper(nn.Module):
    def __init__(self, config: Config, key: sa.random.Key) -> None:
        keys = sa.random.split(key)
        self.config, self.encoder, self.decoder = (
            config,
            Encoder(config, keys[0]),
            Decoder(config, keys[1]),
        )


def transcribe(
    model: Whisper, frames: Tensor[F32, Mul[2, Sounds], Mels], prompt: list[int], end: int
) -> list[int]:
    """The likeliest token each time, among those of text and `end`, which follows them."""
    heard, vocab = model.encoder(frames), model.config.vocab
    text: list[int] = []
    for _ in trange(model.config.context - len(prompt), desc="transcribing", leave=False):
        logits = model.decoder(sa.indices(prompt + text, into=vocab), heard)
        token = int(sa.where(sa.arange(vocab) <= end, logits, -np.inf).argmax().item())
        if token == end:
            break
        text.append(token)
    return text


def read_speech(path: Path) -> NDArray[np.float64]:
    """One channel from -1 to 1, at Whisper's rate."""
    try:
        rate, samples = wavfile.read(path)
    except ValueError as error:
        raise ValueError(f"{path} is not a WAV file that SciPy reads: {error}") from error
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        samples = (samples.astype(float) - limits.min) / (limits.max + 1 - limits.min) * 2 - 1
    mono = samples if samples.ndim == 1 else samples.mean(1)
    return np.asarray(signal.resample_poly(mono, RATE, rate), np.float64)


def log_mel(
    speech: NDArray[np.float64], filters: NDArray[np.float64], config: Config
) -> Tensor[F32, Mul[2, Sounds], Mels]:
    """Whisper's spectrogram, of speech that fits its window and is padded to that."""
    whole = np.pad(
        np.pad(speech, (0, 2 * config.sounds * HOP - len(speech))), WINDOW // 2, "reflect"
    )
    frames = np.lib.stride_tricks.sliding_window_view(whole, WINDOW)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * signal.get_window("hann", WINDOW))) ** 2
    bels = np.log10(np.maximum(power @ filters.T, 1e-10))
    scaled = (np.maximum(bels, bels.max() - 8) + 4) / 4
    return sa.tensor(scaled, F32).realize(2 * config.sounds, config.mels)


def load(source: str) -> Whisper:
    settings = Settings(source)
    settings.assume(
        {"model_type": "whisper", "activation_function": "gelu", "scale_embedding": False}
    )
    heads = settings["encoder_attention_heads"]
    settings.assume({"decoder_attention_heads": heads})
    config = Config(
        Vocab(settings["vocab_size"]),
        Mels(settings["num_mel_bins"]),
        Sounds(settings["max_source_positions"]),
        Context(settings["max_target_positions"]),
        Heads(heads),
        Head(settings["d_model"] // heads),
        Hidden(settings["encoder_ffn_dim"]),
        settings["encoder_layers"],
        settings["decoder_layers"],
    )
    weights = sa.load(fetch(source, "model.safetensors"))
    # Whisper's keys have no bias, which would add the same to each score anyway.
    for name in [name for name in weights if name.endswith("k_proj.weight")]:
        weights[name.replace("weight", "bias")] = sa.zeros((heads * config.head,))
    return nn.from_state_dict(
        weights, like=sa.eval_shape(lambda: Whisper(config, sa.random.key(0))), rename=RENAMED
    )


def run(source: str, path: Path, language: str, place: Place = HOST) -> None:
    speech, tokenizer = read_speech(path), read_tokenizer(fetch(source, "tokenizer.json"))
    marks = "startoftranscript", language, "transcribe", "notimestamps", "endoftext"
    found = [tokenizer.token_to_id(f"<|{mark}|>") for mark in marks]
    if None in found:
        raise ValueError(f"{source} has no token <|{marks[found.index(None)]}|>")
    *prompt, end = (token for token in found if token is not None)
    filters = np.array(Settings(source, "preprocessor_config.json").fields["mel_filters"])
    model = place(load(source))
    span = 2 * model.config.sounds * HOP
    for start in range(0, len(speech), span):
        frames = log_mel(speech[start : start + span], filters, model.config)
        print(tokenizer.decode(transcribe(model, frames, prompt, end)).strip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the words of a WAV file, 30 s to a line.")
    parser.add_argument("speech", type=Path)
    parser.add_argument("--language", default="en", help="its code, such as en or fr")
    parser.add_argument("--model", default="openai/whisper-tiny", help="a hub name or a folder")
    args, place = parse_with_place(parser)
    with plain_errors(parser):
        run(args.model, args.speech, args.language, place)


if __name__ == "__main__":
    main()
