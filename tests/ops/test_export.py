"""Reading tensors from Python and from other libraries."""

import collections
import copy
import ctypes
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import scipy.sparse

import shapely_ad as sa

from .support import assert_matches


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


TENSORS = [
    sa.tensor([[1.0, 2.0], [3.0, 4.0]]).T.flip(0),
    sa.tensor([1.0, 2.0], sa.F64).sum(),
    sa.ones((2, 3), sa.I32),
    sa.tensor([True, False]),
    sa.zeros((0, 2)),
]


@pytest.mark.parametrize("x", TENSORS, ids=range(len(TENSORS)))
@pytest.mark.parametrize(
    "through",
    [np.asarray, np.array, np.from_dlpack, sa.from_dlpack, copy.deepcopy]
    + [lambda x, p=protocol: pickle.loads(pickle.dumps(x, p)) for protocol in (2, 5)],
)
def test_round_trips(x, through):
    assert_matches(sa.tensor(through(x)), x.numpy(), tolerance=0)


@pytest.mark.parametrize(
    "through", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_names_survive_a_copy(through):
    merged = sa.zeros((Batch(2), Time(3), 4)).flatten(0, 1)
    assert repr(through(merged).reshape(-1, Time(3), 4).shape) == "(Batch(2), Time(3), 4)"


def split_and_merge(x):
    """Runs in another process, where the classes of the names are other objects."""
    batches = x.reshape(-1, Time(3))
    return batches.sum(Batch), batches.flatten()


def test_names_survive_the_way_to_another_process_and_back():
    x = sa.ones((Batch(2), Time(3))).flatten()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        sums, merged = pool.submit(split_and_merge, x).result()
    assert repr(sums) == "Tensor[F32, Time(3)]([2., 2., 2.])"
    assert merged.reshape(Batch(2), -1).sum(Time).tolist() == [3, 3]


def test_a_pickle_holds_only_the_values_of_a_view():
    assert len(pickle.dumps(sa.tensor(np.ones((1000, 1000)))[:2, :2])) < 1000


def test_a_pickle_out_of_band_does_not_let_a_tensor_change():
    x, buffers = sa.tensor([1.0, 2.0]), []
    stream = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert all(memoryview(buffer).readonly for buffer in buffers)
    received = [bytearray(buffer) for buffer in buffers]
    y = pickle.loads(stream, buffers=received)
    for buffer in received:
        buffer[:] = bytes(len(buffer))
    assert y.tolist() == [1, 2]


@pytest.mark.parametrize("export", [sa.Tensor.numpy, np.asarray])
def test_shared_memory_is_read_only(export):
    with pytest.raises(ValueError, match="read-only"):
        export(sa.tensor([1.0]))[0] = 2


@pytest.mark.parametrize("export", [np.array, np.from_dlpack])
def test_a_copy_shares_no_memory(export):
    x = sa.tensor([1.0])
    assert not np.shares_memory(export(x), x.numpy())


def dlpack_flags(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # In a DLManagedTensorVersioned they follow the version, a context and a deleter.
    offset = 8 + 2 * ctypes.sizeof(ctypes.c_void_p)
    return ctypes.c_uint64.from_address(pointer(capsule, b"dltensor_versioned") + offset).value


READ_ONLY, IS_COPIED = 1, 2


@pytest.mark.parametrize("x", TENSORS, ids=range(len(TENSORS)))
@pytest.mark.parametrize("wanted", [None, True])
def test_dlpack_says_that_a_copy_is_one(x, wanted):
    assert dlpack_flags(x.__dlpack__(copy=wanted, max_version=(1, 0))) == IS_COPIED
    assert np.from_dlpack(x, copy=wanted).flags.c_contiguous


def test_dlpack_shares_only_what_runs_forwards():
    x = sa.tensor([[1.0, 2.0], [3.0, 4.0]])
    assert dlpack_flags(x.T.__dlpack__(copy=False, max_version=(1, 0))) == READ_ONLY
    assert np.shares_memory(np.from_dlpack(x[:1].flip(0), copy=False), x.numpy())
    for flipped in (x.flip(0), x[:, ::-1]):
        with pytest.raises(BufferError, match="Leave out copy=False"):
            np.from_dlpack(flipped, copy=False)


NUMPY_CALLS = [
    *(np.sum, np.mean, np.max, np.amin, np.var, np.std, np.any, np.all, np.argmax, np.cumsum),
    *(np.unstack, np.array_repr, np.result_type),
    lambda x: np.sum(a=x, axis=1, dtype=np.float64, keepdims=True),
    lambda x: np.var(x, ddof=1),
    lambda x: np.moveaxis(x, 0, -1),
    lambda x: np.rollaxis(x, 1),
    lambda x: np.resize(x, (4, 2)),
    lambda x: np.block([[x], [x]]),
    lambda x: np.concatenate(collections.deque([x, x])),
]


@pytest.mark.parametrize("call", NUMPY_CALLS)
def test_numpy_functions_give_what_they_give_for_an_array(call):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    got, expected = call(sa.tensor(array)), call(array)
    assert type(got) is type(expected)
    np.testing.assert_equal(got, expected)


def test_numpy_functions_do_not_drop_a_derivative_in_silence():
    x = sa.tensor([[1.0, 2.0]])
    with pytest.raises(sa.TracerError, match="stop_gradient"):
        sa.grad(np.sum)(x)
    assert sa.grad(lambda x: np.flip(np.squeeze(x))[0] * np.ndim(x))(x).tolist() == [[0, 2]]


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_a_product_with_a_scipy_matrix_names_the_conversion(kind):
    x, matrix = sa.ones((2, 2)), kind(np.eye(2, dtype=np.float32))
    with pytest.raises(TypeError, match=r"SciPy sparse matrix.*sa\.sparse\.from_scipy"):
        x @ matrix
    assert (x @ sa.sparse.from_scipy(matrix)).tolist() == x.tolist()


@pytest.mark.parametrize("name", ["to", "cuda", "cpu"])
def test_a_move_to_a_device_is_explained(name):
    with pytest.raises(AttributeError, match=r"sa\.place"):
        getattr(sa.ones(2), name)


def test_python_numbers():
    x = sa.tensor([[2.5]])
    assert (x.item(), float(x), int(x), bool(x), f"{x:.2f}") == (2.5, 2.5, 2, True, "2.50")
    assert "abc"[sa.tensor(1)] == "b"
    assert [type(sa.tensor(value).item()) for value in (1.0, 1, True)] == [float, int, bool]


def test_repr_shows_the_type_and_stays_short():
    assert repr(sa.ones(Batch(2), sa.I32)) == "Tensor[I32, Batch(2)]([1, 1])"
    assert repr(sa.tensor(1.5)) == "Tensor[F32](1.5)"
    assert len(repr(sa.zeros((2000, 2000)))) < 400


@pytest.mark.parametrize("export", [np.asarray, float, sa.Tensor.tolist, pickle.dumps])
def test_export_does_not_drop_a_derivative_in_silence(export):
    with pytest.raises(sa.TracerError, match="stop_gradient"):
        sa.grad(export)(sa.tensor(1.0))


def test_a_tensor_that_escaped_from_grad_is_refused():
    kept = []
    sa.grad(lambda x: kept.append(x) or x)(sa.tensor(1.0))
    for use in (sa.Tensor.exp, sa.Tensor.item, lambda x: x[None], lambda x: 1 + x):
        with pytest.raises(sa.TracerError, match="escaped"):
            use(kept[0])


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, shapely_ad; print(*{'numba', 'scipy', 'mypy', 'ml_dtypes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
