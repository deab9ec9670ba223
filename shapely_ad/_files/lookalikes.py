"""Files of other formats that are mistaken for checkpoints, and how to read each."""

from __future__ import annotations

import zipfile

_PICKLE = (
    "It looks like a pickle or a zip archive, which could run code. If torch.save wrote a state "
    "dict to it, convert it with safetensors.torch.save_file(torch.load({path}, "
    'weights_only=True), "weights.safetensors")'
)
_NPZ = "It is NumPy's .npz. Read it with {{k: sa.tensor(v) for k, v in np.load({path}).items()}}"
_SPARSE_NPZ = "It is SciPy's .npz. Read it with sa.sparse.from_scipy(scipy.sparse.load_npz({path}))"
_BY_START = {
    b"\x93NUMPY": "It is NumPy's .npy. Read it with sa.tensor(np.load({path}))",
    b"\x89HDF": "It is an HDF5 file. Read its arrays with h5py, and give them to sa.tensor",
    b"GGUF": "It is a GGUF file. Use the model's safetensors files instead",
    b"version ": "It looks like a Git LFS pointer. Fetch the file with git lfs pull",
    **{bytes((0x80, protocol)): _PICKLE for protocol in range(2, 6)},
}


def advice(name: str, start: bytes) -> str:
    """What the file that begins with `start` is, and what to do. Empty if that is not known."""
    if start.startswith(b"PK\x03\x04"):
        text = _for_archive(name)
    else:
        text = next((text for magic, text in _BY_START.items() if start.startswith(magic)), "")
    return text.format(path=repr(name))


def _for_archive(name: str) -> str:
    try:
        with zipfile.ZipFile(name) as archive:
            members = set(archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return "It is a zip archive that is cut short or damaged"
    if {"format.npy", "shape.npy", "data.npy"} <= members:
        return _SPARSE_NPZ
    return _NPZ if all(member.endswith(".npy") for member in members) else _PICKLE
