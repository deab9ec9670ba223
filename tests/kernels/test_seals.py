"""Nothing in the disk cache runs unless it is whole, and was made for this machine."""

import shutil
from pathlib import Path

import pytest

from shapely_ad._engines.cpu.kernels import numba_backend
from shapely_ad._engines.cpu.kernels.numba_backend import compile_cached, llvm, numba
from shapely_ad._engines.cpu.kernels.seals import Seal


def successor(n):
    return n + 1


def predecessor(n):
    return n - 1


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba_backend, "_target", numba_backend._target.__wrapped__)
    return tmp_path


def is_compiled_anew(function=successor):
    dispatcher = compile_cached(function, (numba.int64,), "identity")
    assert dispatcher(5) == function(5)
    return bool(dispatcher.stats.cache_misses)


def rewrite(change):
    return lambda file: file.write_bytes(change(file.read_bytes()))


def with_zeros_inside(data):
    third = len(data) // 3
    return data[:third] + bytes(third) + data[2 * third :]


DAMAGE = {
    "emptied": rewrite(lambda data: b""),
    "cut short": rewrite(lambda data: data[: data.rindex(b"\n")]),
    "zeroed inside": rewrite(with_zeros_inside),
    "a bit flipped": rewrite(lambda data: data[:-9] + bytes([data[-9] ^ 128]) + data[-8:]),
    "gone": Path.unlink,
}


@pytest.mark.parametrize("suffix", [".nbc", ".nbi", ".seal"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_rebuilt_once(folder, suffix, damage):
    assert is_compiled_anew()
    (file,) = folder.rglob(f"*{suffix}")
    DAMAGE[damage](file)
    assert [is_compiled_anew(), is_compiled_anew()] == [True, False]


def test_the_whole_code_of_another_kernel_is_not_run(folder):
    assert is_compiled_anew(successor) and is_compiled_anew(predecessor)
    shutil.copy(*folder.rglob("*.predecessor_*.nbc"), *folder.rglob("*.successor_*.nbc"))
    assert [is_compiled_anew(), is_compiled_anew()] == [True, False]


def test_a_file_that_cannot_be_replaced_is_not_read(folder):
    assert is_compiled_anew()
    (file,) = folder.rglob("*.nbc")
    file.unlink()
    file.mkdir()  # Stops even root, which permissions do not.
    assert is_compiled_anew()


def test_half_of_a_kernel_is_not_sealed(folder):
    (folder / "module.name-1.py311.nbi").touch()
    seal = Seal(folder, "name")
    seal.renew()
    assert not seal.is_intact()
    (folder / "module.name-1.py311.1.nbc").touch()
    seal.renew()
    assert seal.is_intact()


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (llvm, "get_host_cpu_name", lambda: "another"),
        (llvm, "get_host_cpu_features", lambda: llvm.FeatureMap(another=True)),
        (numba.config, "CPU_NAME", "generic"),
        (numba.config, "CPU_FEATURES", ""),
        (numba.config, "BOUNDSCHECK", 1),
        (numba, "__version__", "0.1"),
    ],
)
def test_another_machine_or_compiler_shares_no_file(folder, owner, name, value):
    assert is_compiled_anew()
    ours = {file: file.read_bytes() for file in folder.glob("*/*")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, value)
        assert is_compiled_anew()
    assert {file: file.read_bytes() for file in ours} == ours
    assert not is_compiled_anew()
