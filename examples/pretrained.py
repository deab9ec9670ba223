"""What the examples with published weights share: finding a model's files, and reading them."""

import argparse
import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps
from tokenizers import Encoding, Tokenizer

from shapely_ad import F32, DTypeError, Tensor


def fetch(source: str, name: str) -> Path:
    """One of a model's files, from a folder or else from the Hugging Face hub."""
    if Path(source).is_dir():
        if not (path := Path(source, name)).is_file():
            raise FileNotFoundError(f"the folder {source} has no {name}")
        return path
    if source.startswith(".") or Path(source).is_absolute():
        raise FileNotFoundError(f"there is no folder {source}")
    try:
        return Path(hf_hub_download(source, name))
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        raise OSError(f"{source} is not a folder, and the hub gave no {name}: {error}") from error


class Settings:
    """One of a model's JSON files."""

    def __init__(self, source: str, name: str = "config.json") -> None:
        self.path = fetch(source, name)
        try:
            self.fields = dict(json.loads(self.path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise ValueError(f"{self.path} is not a JSON object: {error}") from error

    def __getitem__(self, name: str) -> int:
        if not isinstance(size := self.fields.get(name), int) or size < 1:
            raise ValueError(f"{self.path} must give {name} as a positive integer, not {size!r}")
        return size

    def labels(self) -> list[str]:
        """The names of the classes, in order."""
        if not isinstance(names := self.fields.get("id2label"), dict):
            raise ValueError(f"{self.path} does not name its classes in id2label")
        return [names[number] for number in sorted(names, key=int)]

    def assume(self, assumed: Mapping[str, object]) -> None:
        """Refuse settings that the model's code does not follow."""
        for name, value in assumed.items():
            if (found := self.fields.get(name, value)) != value:
                raise ValueError(f"{self.path} sets {name} to {found!r}. Only {value!r} works here")


@runtime_checkable
class Codec(Protocol):
    def encode(self, text: str, /) -> Encoding: ...
    def decode(self, ids: list[int], *, skip_special_tokens: bool = True) -> str: ...
    def get_vocab_size(self) -> int: ...
    def token_to_id(self, token: str, /) -> int | None: ...


def read_tokenizer(path: Path) -> Codec:
    try:
        # The file may ask for text to be cut short in silence, or padded.
        whole = json.loads(path.read_bytes()) | {"truncation": None, "padding": None}
        loaded: object = Tokenizer.from_str(json.dumps(whole))
        # Version 1 of tokenizers adds this step, but transformers may hold it at an older one.
        codec = loaded.compile() if hasattr(loaded, "compile") else loaded
    except Exception as error:  # Older versions raise nothing more specific.
        raise ValueError(f"{path} is not a tokenizer: {error}") from error
    assert isinstance(codec, Codec)
    return codec


def read_photograph(path: Path, size: int, kept: float | None = None) -> NDArray[np.float32]:
    """An upright square of RGB from 0 to 1: all of it, or the share `kept` of its middle."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file).convert("RGB")
    side = min(image.size) * (kept or 1)
    width, height = image.size if kept is None else (side, side)
    left, top = (image.width - width) / 2, (image.height - height) / 2
    how = Image.Resampling.BILINEAR if kept is None else Image.Resampling.BICUBIC
    square = image.resize((size, size), how, (left, top, left + width, top + height))
    return np.asarray(square, np.float32) / np.float32(255)


def print_likeliest(logits: Tensor[F32, int], labels: list[str]) -> None:
    chances: list[float] = logits.softmax(0).tolist()
    for chance, label in sorted(zip(chances, labels, strict=True), reverse=True)[:5]:
        print(f"{chance:6.1%}  {label}")


@contextlib.contextmanager
def plain_errors(parser: argparse.ArgumentParser) -> Iterator[None]:
    """A bad file ends the program with its message, and no traceback."""
    try:
        yield
    except (OSError, ValueError, DTypeError) as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")
