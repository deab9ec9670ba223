"""Trees to and from dicts and files."""

import errno
import functools
import os
import pickle
import stat
import sys
import tempfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
import scipy.sparse

import shapely_ad as sa
from shapely_ad._files.axis_names import MAX_NAMES
from shapely_ad._files.container import MAX_HEADER_BYTES, describe

from ..transforms.support import Batch, Time, description_of, names, with_header

FIXTURES = Path(__file__).parent.parent / "fixtures"
NOBODY = 65534


class Net(sa.nn.Module):
    def __init__(self, seed, width=3):
        self.blocks = [{"up": sa.nn.Linear(2, width, key=sa.random.key(seed))}]
        self.seed = seed


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def contents(tree):
    return {key: (x.dtype, x.shape, x.tolist()) for key, x in sa.to_dict(tree).items()}


def write_with_description(path, description):
    safetensors.numpy.save_file({"x": np.zeros(2)}, path, {"shapely_ad": description})


def write_with_label(path, label):
    text = f'{{"format": "checkpoint", "version": 1, "axes": {{"x": ["{label}"]}}}}'
    write_with_description(path, text)


def test_dotted_paths():
    assert list(sa.to_dict(Net(0))) == ["blocks.0.up.weight", "blocks.0.up.bias"]
    with pytest.raises(ValueError, match=r"a\.b.*ambiguous"):
        sa.to_dict({"a.b": sa.ones(()), "a": {"b": sa.ones(())}})


def test_tensors_come_from_the_file_and_the_rest_from_like(path):
    sa.save(path, Net(0))
    for loaded in (sa.load(path, like=Net(1)), sa.from_dict(sa.load(str(path)), like=Net(1))):
        assert (type(loaded), loaded.seed, contents(loaded)) == (Net, 1, contents(Net(0)))


def test_a_bare_tensor(path):
    sa.save(path, sa.arange(2))
    assert sa.load(path, like=sa.zeros((2,), sa.I64)).tolist() == [0, 1]
    with pytest.raises(sa.ShapeError, match="the tensor at the root is extra"):
        sa.load(path, like=Net(0))


def test_every_layout_and_dtype_reads_back_in_safetensors_itself(path, tmp_path):
    array = np.arange(24.0).reshape(4, 6)
    mapped = np.memmap(tmp_path / "mapped", np.float32, "w+", shape=(4, 6))
    mapped[:] = array
    held = [array, array.T, array[::-2, 1::2], array.astype(">f4"), mapped, np.array(2.5)]
    held += [np.broadcast_to(array[0], (3, 6)), array[:0], array > 7, array.astype(np.int32)]
    x = sa.tensor(array)
    views = [x.T, x[::-2, 1::2], x[1:3], x[:, 2], x[1, 2], x[0].broadcast_to((3, 6)), x.sum()]
    tensors = [*map(sa.tensor, held), *views, sa.ones((2, 2), sa.I64)]
    sa.save(path, tensors)
    assert contents(sa.load(path)) == contents(tensors)
    assert contents({k: sa.tensor(a) for k, a in safetensors.numpy.load_file(path).items()}) == (
        contents(tensors)
    )


def test_the_same_tree_gives_the_same_bytes(path):
    files = set()
    for _ in range(8):
        sa.save(path, [Net(0), sa.ones((Batch(2),))])
        files.add(path.read_bytes())
    assert len(files) == 1


def test_loaded_tensors_outlive_changes_to_the_file(path):
    sa.save(path, Net(0))
    loaded = sa.load(path)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert contents(loaded) == contents(Net(0))


def test_axis_names_are_kept(path):
    sa.save(path, {"x": sa.ones((Batch(2), 3))})
    assert sa.load(path)["x"].sum(Batch).shape == (3,)
    assert names(sa.load(path, like={"x": sa.ones((2, Time(3)))})["x"]) == [None, "Time"]
    with pytest.raises(sa.ShapeError, match=r"x is .*Batch.*Time"):
        sa.load(path, like={"x": sa.ones((Time(2), 3))})


def test_an_axis_class_may_move_to_another_module(path):
    class Moved(sa.Axis): ...

    write_with_label(path, "__main__:Moved")
    assert type(sa.load(path)["x"].shape[0]) is Moved


def test_an_unknown_axis_gets_a_stand_in_and_imports_nothing(path, tmp_path, monkeypatch):
    (tmp_path / "named_by_a_file.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    write_with_label(path, "named_by_a_file:Unknown")
    x = pickle.loads(pickle.dumps(sa.load(path)["x"]))
    assert names(x + sa.load(path)["x"]) == ["Unknown"]
    assert "named_by_a_file" not in sys.modules
    sa.save(path, {"x": x})
    assert description_of(path)["axes"] == {"x": ["named_by_a_file:Unknown"]}


def test_all_faults_are_reported_by_path(path):
    sa.save(path, {"net": Net(0, width=4), "old": sa.ones(())})
    with pytest.raises(sa.ShapeError) as caught:
        sa.load(path, like={"net": Net(0), "new": sa.ones(())})
    for words in (
        str(path),
        "new is missing",
        "old is extra",
        "net.blocks.0.up.weight is Tensor[F32, 2, 4], not Tensor[F32, 2, 3]",
        "net.blocks.0.up.bias is",
    ):
        assert words in str(caught.value)


@pytest.mark.parametrize(
    ("tensors", "like", "error", "words"),
    [
        (
            {"0": sa.ones((), sa.F64)},
            [sa.ones(())],
            sa.DTypeError,
            "0 is F64, but the tree has F32",
        ),
        ({"0": sa.ones((1,))}, [sa.ones((3,))], sa.ShapeError, "0 is Tensor"),
        ({"0": np.ones(1)}, [sa.ones((1,))], TypeError, "0 is ndarray, not a tensor"),
        ({}, [sa.ones(())] * 25, sa.ShapeError, "and 15 more"),
    ],
)
def test_from_dict_neither_converts_nor_stretches(tensors, like, error, words):
    with pytest.raises(error, match=words):
        sa.from_dict(tensors, like=like)


def test_version_1_opens_whole():
    loaded = sa.load(FIXTURES / "checkpoint_v1.safetensors")
    assert contents(loaded) == {
        "blocks.0.weight": (sa.F32, (2, 3), [[0.5, 1.5, 2.5], [-1, -2, float("inf")]]),
        "blocks.0.bias": (sa.F64, (3,), [0.1, 0.2, 0.3]),
        "step": (sa.I64, (), 2**40),
        "order": (sa.I32, (2,), [1, -1]),
        "größe": (sa.Bool, (2,), [True, False]),
        "empty": (sa.F32, (0, 2), []),
    }
    assert {key: names(x) for key, x in loaded.items() if any(names(x))} == {
        "blocks.0.weight": [None, "Feature"],
        "blocks.0.bias": ["Feature"],
    }


def test_a_file_that_pytorch_wrote_is_widened():
    floats = [1.0, -2.5, 0.15625, float("inf")]
    assert contents(sa.load(FIXTURES / "written_by_pytorch.safetensors")) == {
        "float16": (sa.F32, (5,), [*floats, 2.0**-24]),
        "bfloat16": (sa.F32, (5,), [*floats, 2.0**100]),
        "float32": (sa.F32, (2, 2), [floats[:2], floats[2:]]),
        "int8": (sa.I64, (2,), [-128, 127]),
        "uint8": (sa.I64, (2,), [0, 255]),
        "int16": (sa.I64, (), -300),
        "bool": (sa.Bool, (2,), [True, False]),
    }


@pytest.mark.parametrize(
    ("dtype", "shape", "error", "words"),
    [
        ("U64", [1], OverflowError, "does not fit I64"),
        ("F64", [1] * 33, ValueError, "at most 32 axes"),
    ],
)
def test_what_no_tensor_can_hold_is_named(path, dtype, shape, error, words):
    header = {"odd": {"dtype": dtype, "shape": shape, "data_offsets": [0, 8]}}
    path.write_bytes(with_header(header, b"\xff" * 8))
    with pytest.raises(error, match=f"at odd: .*{words}"):
        sa.load(path)


@pytest.mark.parametrize(
    ("description", "words"),
    [
        ('{"format": "checkpoint", "version": 2}', "version 2.*Upgrade"),
        ('{"format": "checkpoint"}', "damaged"),
        ('{"format": "checkpoint", "version": 1, "axes": {"x": []}}', "at x: the axis names"),
        ("[" * 100_000, "nested past the limit"),
    ],
    ids=["newer", "no version", "names", "nesting"],
)
def test_a_description_that_cannot_be_followed(path, description, words):
    write_with_description(path, description)
    with pytest.raises(ValueError, match=words):
        sa.load(path)


@pytest.mark.parametrize("load", [sa.load, sa.Graph.load])
def test_an_oversized_header_is_refused_unread(path, load):
    path.write_bytes((MAX_HEADER_BYTES + 1).to_bytes(8, "little"))
    os.truncate(path, MAX_HEADER_BYTES + 9)
    with pytest.raises(ValueError, match="over the limit of 33,554,432"):
        load(path)


def test_a_file_cannot_make_classes_without_end(path):
    axes = {str(n): [f"module:Axis{n}"] for n in range(MAX_NAMES + 1)}
    description = describe("checkpoint", 1, {"axes": axes})
    safetensors.numpy.save_file(
        {key: np.zeros(0) for key in axes}, path, {"shapely_ad": description}
    )
    with pytest.raises(ValueError, match="over the limit of 1,000 axis names"):
        sa.load(path)


@pytest.mark.parametrize("load", [sa.load, sa.Graph.load])
def test_a_pickle_is_never_run(path, tmp_path, load):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path.write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(ValueError, match="not a safetensors file"):
        load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data.pkl", pickle.dumps(MakesAFolder()))
    with pytest.raises(ValueError, match="looks like a pickle"):
        load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("save", [lambda p: sa.save(p, Net(1)), sa.trace(abs, sa.ones(())).save])
def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch, save, failure):
    sa.save(path, Net(0))
    old = path.read_bytes()

    def write_half(tensors, target, metadata):
        Path(target).write_bytes(b"half")
        assert path.read_bytes() == old  # So a kill at this point would lose nothing either.
        raise failure

    monkeypatch.setattr(safetensors.numpy, "save_file", write_half)
    with pytest.raises(type(failure)):
        save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (old, [path])


def test_saving_again_keeps_the_mode_and_a_link(path, tmp_path):
    sa.save(path, Net(0))
    path.chmod(0o640)
    (link := tmp_path / "latest").symlink_to(path)
    sa.save(link, Net(1))
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o640
    assert contents(sa.load(path)) == contents(Net(1))


@pytest.fixture
def own_folder():
    """A folder in which permissions count. Root is another user for as long as the test runs."""
    with tempfile.TemporaryDirectory() as name:
        if os.geteuid():
            yield Path(name)
            return
        os.chown(name, NOBODY, -1)
        os.seteuid(NOBODY)
        try:
            yield Path(name)
        finally:
            os.seteuid(0)


SAVERS = {
    "model": functools.partial(sa.save, tree=Net(1)),
    "sparse": functools.partial(sa.save, tree=sa.sparse.from_scipy(scipy.sparse.eye_array(2))),
    "graph": sa.trace(abs, sa.ones(())).save,
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_a_protected_file_stays(own_folder, save):
    sa.save(path := own_folder / "best", Net(0))
    (link := own_folder / "latest").symlink_to(path)
    old = path.read_bytes()
    path.chmod(0o444)
    for target in (path, link):
        with pytest.raises(PermissionError, match=target.name):
            save(target)
    path.chmod(0o644)
    own_folder.chmod(0o500)
    with pytest.raises(PermissionError, match=r"its folder.*best"):
        save(path)
    own_folder.chmod(0o700)
    assert (path.read_bytes(), sorted(own_folder.iterdir())) == (old, [path, link])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_saving_again_keeps_the_owner(path):
    sa.save(path, Net(0))
    os.chown(path, NOBODY, NOBODY)
    sa.save(path, Net(1))
    assert (path.stat().st_uid, path.stat().st_gid) == (NOBODY, NOBODY)


class Foreign:
    def __dlpack__(self): ...


@pytest.mark.parametrize(
    ("held", "place"),
    [
        (np.ones(2), "extra"),
        ([1, Foreign()], "extra.1"),
        (scipy.sparse.eye_array(2), "extra"),
        (SimpleNamespace(mean=np.ones(2)), "extra.mean"),
    ],
    ids=["numpy", "dlpack", "scipy", "nested"],
)
def test_an_array_that_is_left_out_is_named(path, held, place):
    with pytest.warns(sa.UsageWarning, match=rf"at {place} is an array.*sa\.tensor") as caught:
        sa.save(path, {"w": sa.ones(()), "extra": held, "rate": np.float32(0.1)})
    assert ([w.filename for w in caught], list(sa.load(path))) == ([__file__], ["w"])
    with pytest.raises(ValueError, match=f"holds no tensors.*at {place} is an array"):
        sa.save(path, {"extra": held})


def test_a_warning_made_an_error_does_not_cost_the_checkpoint(path):
    with pytest.raises(sa.UsageWarning):
        sa.save(path, {"w": sa.ones(()), "extra": np.ones(2)})
    assert list(sa.load(path)) == ["w"]


def test_a_file_with_the_value_of_a_cached_property_still_opens(path):
    class Cached(sa.nn.Module):
        def __init__(self):
            self.w = sa.zeros(())

        @functools.cached_property
        def double(self):
            return self.w * 2

    sa.save(path, {"m": {"w": sa.tensor(3.0), "double": sa.tensor(5.0)}})
    with pytest.warns(sa.UsageWarning, match=r"m\.double is not loaded"):
        assert sa.load(path, like={"m": Cached()})["m"].double.item() == 6


def test_misuse_of_save_is_named(path, tmp_path):
    for call, error, words in [
        (lambda: sa.save(Net(0), path), TypeError, "the path first"),
        (lambda: sa.save(path, {"a": np.ones(2)}), ValueError, "holds no tensors"),
        (lambda: sa.save(path, {"__metadata__": sa.ones(())}), ValueError, "reserves"),
        (lambda: sa.save(tmp_path, Net(0)), IsADirectoryError, "not a regular file"),
        (lambda: sa.save(tmp_path / "no" / "file", Net(0)), FileNotFoundError, "no/file"),
        (lambda: sa.jit(lambda net: sa.save(path, net))(Net(0)), sa.TracerError, "save needs"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert not list(tmp_path.iterdir())
