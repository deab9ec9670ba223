"""Shards, 8-bit floats, and files that only look like checkpoints."""

import json
import math

import numpy as np
import pytest
import safetensors.numpy
import scipy.sparse

import shapely_ad as sa

from ..transforms.support import Batch, names, with_header

FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"
WHOLE = {"a": [1, 1], "b": [2], "c": [3]}


def write(path, **tensors):
    safetensors.numpy.save_file({k: np.array(x, np.float16) for k, x in tensors.items()}, path)


def write_index(path, **files):
    path.write_text(json.dumps({"metadata": {"total_size": 8}, "weight_map": files}))


def values(tensors):
    return {key: x.tolist() for key, x in tensors.items()}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    write(folder / FIRST, a=[1, 1], c=[3])
    write(folder / SECOND, b=[2])
    write_index(folder / INDEX, a=FIRST, b=SECOND, c=FIRST)
    (folder / "config.json").write_text('{"width": 2}')
    return folder


def test_shards_load_by_their_folder_or_their_index(folder):
    write(folder / "optimizer.safetensors", a=[9])
    like = {"a": sa.zeros((2,)), "b": sa.zeros((1,)), "c": sa.zeros((1,))}
    for path in (folder, folder / INDEX, str(folder)):
        assert values(sa.load(path)) == values(sa.load(path, like=like)) == WHOLE


def test_a_folder_of_links_as_in_the_hugging_face_cache(folder, tmp_path):
    for number, file in enumerate(list(folder.iterdir())):
        file.symlink_to(file.rename(tmp_path / f"blob{number}"))
    assert values(sa.load(folder)) == values(sa.load(folder / INDEX)) == WHOLE


def test_the_index_chooses_between_shards_and_drops_nothing(folder):
    write(folder / SECOND, a=[9], b=[2], unlisted=[4])
    assert values(sa.load(folder)) == WHOLE | {"unlisted": [4]}


def test_a_folder_without_an_index(folder):
    (folder / INDEX).unlink()
    assert values(sa.load(folder)) == WHOLE
    write(folder / "epoch2.safetensors", b=[5])
    with pytest.raises(ValueError, match=r"has b in .* not shards of one checkpoint"):
        sa.load(folder)
    (folder / SECOND).unlink()
    with pytest.raises(FileNotFoundError, match="only 1 of the 2 shards"):
        sa.load(folder)
    sa.save(folder / "model.safetensors", {"x": sa.ones((Batch(1),))})
    assert {key: names(x) for key, x in sa.load(folder).items()} == {"x": ["Batch"]}


@pytest.mark.parametrize(
    ("files", "error", "words"),
    [
        ({"a": "gone"}, FileNotFoundError, "gone is part of the checkpoint, but is missing"),
        ({"b": FIRST}, ValueError, f"{FIRST} does not hold b"),
        ({"a": f"../model/{FIRST}"}, ValueError, "outside its folder"),
        ({"a": "config.json"}, ValueError, r"config\.json is truncated, damaged"),
        ({"a": 1}, ValueError, "no weight_map"),
    ],
)
def test_an_index_that_cannot_be_followed(folder, files, error, words):
    write_index(folder / INDEX, **files)
    with pytest.raises(error, match=words):
        sa.load(folder)


def test_what_is_not_an_index_or_a_folder_of_shards(folder, tmp_path):
    with pytest.raises(ValueError, match="not an index of shards"):
        sa.load(folder / "config.json")
    with pytest.raises(FileNotFoundError, match=r"no \.safetensors file"):
        sa.load(tmp_path)
    (folder / INDEX).write_text('{"weight_map": {')
    with pytest.raises(ValueError, match="not JSON"):
        sa.load(folder)
    sa.save(tmp_path / "oddly_named.json", {"x": sa.ones(())})
    assert values(sa.load(tmp_path / "oddly_named.json")) == {"x": 1}


def float8(path, code, data):
    header = {"x": {"dtype": code, "shape": [len(data)], "data_offsets": [0, len(data)]}}
    path.write_bytes(with_header(header, bytes(data)))
    return sa.load(path)["x"].numpy()


def test_float8_is_widened(tmp_path):
    found = float8(tmp_path / "file", "F8_E4M3", [0x00, 0x01, 0x38, 0xBC, 0x78, 0x7E, 0x7F])
    expected = np.float32([0, 2**-9, 1, -1.5, 256, 448, math.nan])
    np.testing.assert_array_equal(found, expected, strict=True)
    upper_halves = (np.arange(256, dtype=np.uint16) << 8).view(np.float16)
    np.testing.assert_array_equal(float8(tmp_path / "file", "F8_E5M2", range(256)), upper_halves)


@pytest.mark.parametrize(
    ("name", "save", "read"),
    [
        ("x.npz", lambda path, x: np.savez(path, w=x), lambda found: found["w"]),
        ("x.npz", lambda path, x: np.savez_compressed(path, w=x), lambda found: found["w"]),
        ("x.npy", np.save, lambda found: found),
        (
            "x.npz",
            lambda path, x: scipy.sparse.save_npz(path, scipy.sparse.csr_array(x)),
            lambda found: found.to_dense(),
        ),
    ],
    ids=["npz", "compressed", "npy", "sparse"],
)
def test_the_advice_for_numpys_files_works(tmp_path, name, save, read):
    save(tmp_path / name, np.eye(2))
    with pytest.raises(ValueError, match="Read it with ") as caught:
        sa.load(tmp_path / name)
    code = str(caught.value).partition("Read it with ")[2]
    assert read(eval(code, {"sa": sa, "np": np, "scipy": scipy})).tolist() == [[1, 0], [0, 1]]
