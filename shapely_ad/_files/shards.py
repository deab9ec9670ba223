"""A checkpoint in several files, laid out as Hugging Face does."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path, PurePath
from typing import NamedTuple

from shapely_ad._files.container import MAX_HEADER_BYTES, FilePath

_SUFFIX, _INDEX_SUFFIX = ".safetensors", ".safetensors.index.json"
_NUMBERED = re.compile(r"(.*)-\d+-of-(\d+)\.safetensors")


class Shards(NamedTuple):
    """The files of a checkpoint, and which of them has each tensor that an index lists."""

    files: list[str]
    homes: dict[str, str]


def find_shards(path: FilePath) -> Shards:
    """The checkpoint that a file, an index or a folder stands for."""
    name = os.fsdecode(path)
    if os.path.isdir(name):
        return _in_folder(Path(name))
    return _in_index(Path(name)) if _is_index(name) else Shards([name], {})


def _is_index(name: str) -> bool:
    if not name.endswith(".json"):
        return False
    with open(name, "rb") as file:
        return b"\0" not in file.read(8)  # A safetensors file starts with a small 64-bit number.


def _in_folder(folder: Path) -> Shards:
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    indexes = [name for name in names if name.endswith(_INDEX_SUFFIX)]
    for usual in (f"model{_SUFFIX}", f"model{_INDEX_SUFFIX}"):  # In the order of transformers.
        if usual in names:
            return find_shards(_existing(folder / usual))
    if len(indexes) > 1:
        raise ValueError(f"{folder} has the indexes {', '.join(indexes[:5])}. Load one of them")
    if indexes:
        return _in_index(_existing(folder / indexes[0]))
    files = [name for name in names if name.endswith(_SUFFIX)]
    if not files:
        raise FileNotFoundError(f"{folder} is a folder with no {_SUFFIX} file in it")
    _need_every_number(folder, files)
    return Shards([str(_existing(folder / name)) for name in files], {})


def _need_every_number(folder: Path, files: list[str]) -> None:
    series = [match.groups() for name in files if (match := _NUMBERED.fullmatch(name))]
    for stem, total in dict.fromkeys(series):
        if (count := series.count((stem, total))) < int(total):
            raise FileNotFoundError(
                f"{folder} has only {count} of the {int(total)} shards of {stem}. Fetch the rest"
            )


def _in_index(index: Path) -> Shards:
    if index.stat().st_size > MAX_HEADER_BYTES:
        raise ValueError(f"{index} is over the limit of {MAX_HEADER_BYTES:,} bytes for an index")
    try:
        document = json.loads(index.read_bytes())
    except (ValueError, RecursionError):
        raise ValueError(f"{index} is truncated, damaged, or not JSON") from None
    listed = document.get("weight_map") if isinstance(document, dict) else None
    if not (listed and isinstance(listed, dict) and all(type(x) is str for x in listed.values())):
        raise ValueError(
            f"{index} is not an index of shards: it has no weight_map from tensors to files. "
            f"Load the folder, or its {_INDEX_SUFFIX} file"
        )
    files = {}
    for name in sorted(set(listed.values())):
        # The name is judged, and not where it leads: a Hugging Face cache is made of links.
        if PurePath(name).anchor or ".." in PurePath(name).parts:
            raise ValueError(f"{index} names the shard {name[:200]}, which is outside its folder")
        files[name] = str(_existing(index.parent / name))
    return Shards(list(dict.fromkeys(files.values())), {k: files[x] for k, x in listed.items()})


def _existing(file: Path) -> Path:
    if not os.path.isfile(file):
        raise FileNotFoundError(f"{file} is part of the checkpoint, but is missing or not a file")
    return file
