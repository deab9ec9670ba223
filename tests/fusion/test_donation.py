import copy
import pickle

import numpy as np
import pytest

import shapely_ad as sa

IDS = [3, 1, 3]


def table(rows=64):
    return sa.tensor(np.arange(rows * 8, dtype=np.float32).reshape(rows, 8))


def address(x):
    return x.numpy().ctypes.data


def bump(x, ids):
    return x.index_add(ids, x.index_select(ids) * 2)


UPDATES = {
    "index_add": bump,
    "index_max": lambda x, ids: x.index_max(ids, x.index_select(ids) + 1),
    "scatter_add": lambda x, ids: x.scatter_add(ids, x.gather(ids)),
    "scatter_at": lambda x, ids: x.scatter_at(ids[:, None], -x.index_select(ids)),
}


@pytest.mark.parametrize("name", UPDATES)
@pytest.mark.parametrize("rows", [64, 40_000])
def test_updates_happen_in_the_donated_buffer(name, rows):
    step, ids = sa.jit(UPDATES[name], donate=0), sa.tensor(IDS)
    x, expected = table(rows), table(rows)
    before = address(x)
    for _ in range(3):
        x, expected = step(x, ids), UPDATES[name](expected, ids)
        assert address(x) == before
    np.testing.assert_array_equal(x, expected)


def test_a_later_use_raises_and_other_arguments_live_on():
    x, ids = table(), sa.tensor(IDS)
    step = sa.jit(bump, donate=(0,))
    step(x, ids)
    for use in (x.numpy, lambda: x + 1, lambda: step(x, ids), lambda: pickle.dumps(x)):
        with pytest.raises(RuntimeError, match=r"Tensor\[F32, 64, 8\] was donated"):
            use()
    assert repr(x) == "Tensor[F32, 64, 8](<donated>)"
    assert ids.tolist() == IDS


SHARERS = {
    "numpy": lambda x: x.numpy(),
    "same array": lambda x: x.realize(int, 8),
    "view": lambda x: x.T,
    "slice": lambda x: x[1:4],
    "dlpack": lambda x: np.from_dlpack(x, copy=False),
    "memoryview": lambda x: memoryview(x.numpy()),
    "asarray": np.asarray,
    "a view by NumPy": lambda x: np.moveaxis(x, 0, 1),
    "copy": copy.copy,
    "deepcopy": lambda x: copy.deepcopy({"x": x})["x"],
    "tensor": sa.tensor,
    "astype": lambda x: x.astype(sa.F32),
    "plus": lambda x: +x,
    "stop_gradient": sa.stop_gradient,
    "tree_map": lambda x: sa.tree_map(lambda x: x, x),
    "to_dict": lambda x: sa.to_dict({"x": x})["x"],
    "recover": sa.recover,
    "jit": sa.jit(lambda x: x),
}


@pytest.mark.parametrize("name", SHARERS)
@pytest.mark.parametrize("rows", [64, 40_000])
def test_whatever_shares_the_buffer_sees_no_change(name, rows):
    x = table(rows)
    sharer = SHARERS[name](x)
    before = np.array(sharer)
    out = sa.jit(bump, donate=0)(x, sa.tensor(IDS))
    np.testing.assert_array_equal(sharer, before)
    np.testing.assert_array_equal(out, bump(table(rows), sa.tensor(IDS)))


def pickle_buffer(x):
    buffers = []
    pickle.dumps(x, 5, buffer_callback=buffers.append)
    return buffers[0]


@pytest.mark.parametrize(
    "export", [pickle_buffer, lambda x: x.__dlpack__(copy=False, max_version=(1, 0))]
)
def test_memory_is_taken_only_once_an_export_has_gone(export):
    step, ids, x = sa.jit(bump, donate=0), sa.tensor(IDS), table()
    exported, before = export(x), address(x)
    x = step(x, ids)
    assert address(x) != before
    exported, before = export(x), address(x)
    del exported
    assert address(step(x, ids)) == before


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, sa.replace])
def test_a_copy_of_a_model_lives_and_may_be_donated_in_its_turn(clone):
    model = sa.nn.Linear(128, 128, key=sa.random.key(0))
    best, weight = clone(model), np.array(model.weight)
    double = sa.jit(lambda model: sa.tree_map(lambda x: x * 3 - x, model), donate=0)
    model = double(double(model))
    np.testing.assert_array_equal(best.weight, weight)
    np.testing.assert_allclose(double(best).weight, 2 * weight, rtol=1e-6)
    np.testing.assert_allclose(model.weight, 4 * weight, rtol=1e-6)


def test_a_copy_of_a_row_sparse_gradient_lives_and_stays_sparse():
    layer = sa.nn.Embedding(9, 2, key=sa.random.key(0), sparse=True)
    gradient = sa.grad(lambda layer: layer(sa.tensor(IDS)).sum())(layer).weight
    kept = copy.deepcopy(gradient)
    sa.jit(lambda g: g * 2, donate=0)(gradient)
    assert sa.sparse.is_row_sparse(kept)
    assert kept[:4, 0].tolist() == [0, 1, 0, 2]
    assert sa.recover(gradient)[:4, 0].tolist() == [0, 2, 0, 4]


def test_a_donated_view_leaves_its_base_alone():
    base = table().flatten()
    sa.jit(bump, donate=0)(base.reshape(64, 8), sa.tensor(IDS))
    np.testing.assert_array_equal(base, table().flatten())


def test_constants_of_traces_and_pullbacks_see_no_change():
    x = table()
    shifted = sa.jit(lambda y: y + x)
    shifted(table())
    _, pullback = sa.vjp(lambda y: y * x, table())
    sa.jit(bump, donate=0)(x, sa.tensor(IDS))
    np.testing.assert_array_equal(shifted(sa.zeros((64, 8))), table())
    np.testing.assert_array_equal(pullback(sa.ones((64, 8)))[0], table())


def test_the_old_value_stays_readable_inside_the_call():
    def f(x, same, ids):
        view = x.T
        return bump(x, ids), view, same

    x = table()
    _, view, same = sa.jit(f, donate=(0, 1))(x, x, sa.tensor(IDS))
    np.testing.assert_array_equal(view, table().T)
    np.testing.assert_array_equal(same, table())


def test_a_bad_index_for_the_second_table_loses_neither():
    step = sa.jit(lambda tables, i, j: (bump(tables[0], i), bump(tables[1], j)), donate=0)
    tables = table(), table()
    places = list(map(address, tables))
    with pytest.raises(IndexError, match="index 64 is out of range"):
        step(tables, sa.tensor(IDS), sa.tensor([0, 1, 64]))
    for x in tables:
        np.testing.assert_array_equal(x, table())
    assert list(map(address, step(tables, sa.tensor(IDS), sa.tensor(IDS)))) == places


def test_a_check_on_the_updated_table_loses_nothing():
    x = table()
    with pytest.raises(OverflowError):
        sa.jit(lambda x, ids: (bump(x, ids) * 1e30).astype(sa.I32), donate=0)(x, sa.tensor(IDS))
    np.testing.assert_array_equal(x, table())


def test_without_donation_arguments_are_never_written():
    x, ids = table(), sa.tensor(IDS)
    out = sa.jit(lambda x: bump(bump(x, ids), ids))(x)
    np.testing.assert_array_equal(x, table())
    np.testing.assert_array_equal(out, bump(bump(x, ids), ids))


def test_inside_another_transform_nothing_is_donated():
    square = sa.jit(lambda x: x * x, donate=0)
    x = table()
    np.testing.assert_array_equal(sa.grad(lambda x: (square(x) + x).sum())(x), 2 * x + 1)


@pytest.mark.parametrize(
    ("donate", "error"), [("x", TypeError), (True, TypeError), ([0], TypeError), (-1, ValueError)]
)
def test_bad_positions(donate, error):
    with pytest.raises(error, match="donate"):
        sa.jit(bump, donate=donate)


def test_a_donated_argument_must_be_positional():
    with pytest.raises(TypeError, match="Pass donated arguments by position"):
        sa.jit(bump, donate=1)(table(), ids=sa.tensor(IDS))
