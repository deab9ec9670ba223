"""Plain-loop references, and inputs in every layout."""

import subprocess
import sys
import textwrap

import numpy as np


def sample(rng, shape, dtype=np.float32):
    values = np.asarray(rng.normal(size=shape) * 100)
    return np.asarray(values > 0 if dtype == np.bool_ else values, dtype)


def layouts(x):
    """Yield arrays equal to `x`: plain, read-only, transposed, strided, reversed and unaligned."""
    yield x
    frozen = x.copy()
    frozen.flags.writeable = False
    yield frozen
    yield x.copy(order="F")
    yield np.stack([x, x], axis=-1)[..., 1]
    yield np.flip(np.flip(x).copy())
    unaligned = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    unaligned[...] = x
    yield unaligned


def assert_same(actual, expected):
    assert type(actual) is np.ndarray
    assert actual.flags.c_contiguous
    np.testing.assert_array_equal(actual, expected, strict=True)


def selection_pairs(index, axis, batch_dims=0, padding_index=None):
    """Yield (place in the table, place in the selection) for `index_select`."""
    between = (slice(None),) * (axis - batch_dims)
    for at in np.ndindex(index.shape):
        if index[at] != padding_index:
            batch = at[:batch_dims]
            yield (*batch, *between, index[at]), (*batch, *between, *at[batch_dims:])


def gather_pairs(index, axis):
    for at in np.ndindex(index.shape):
        yield (*at[:axis], index[at], *at[axis + 1 :]), at


def read_by_loop(x, pairs, shape):
    out = np.zeros(shape, x.dtype)
    for there, here in pairs:
        out[here] = x[there]
    return out


def update_by_loop(combine, x, pairs, source):
    out = x.astype(np.float64 if x.dtype == np.float32 else x.dtype)
    for there, here in pairs:
        out[there] = combine(out[there], source[here])
    return out.astype(x.dtype)


def run_python(script, **options):
    """Run `script` in a new interpreter, and return what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def zero_some_code(file):
    """Damage a compiled kernel inside its machine code, which leaves the file a valid pickle."""
    data = file.read_bytes()
    file.write_bytes(data[:256] + bytes(1024) + data[256 + 1024 :])
