"""Each way in which generated kernels reach memory, at awkward sizes and under bounds checking."""

import pytest

import shapely_ad as sa
from shapely_ad._engines.cpu.fusion import launching
from shapely_ad._engines.cpu.fusion.codegen import rows as row_code
from shapely_ad._engines.cpu.native.memory import Pointer
from shapely_ad._engines.cpu.native.terms import LANES, counting
from tests.fusion import bounds_checked
from tests.fusion.bounds_checked import StrayAccess
from tests.fusion.support import assert_matches_eager, integers, normal


def passes_over_rows(x):
    y = (x * 2).softmax(1)
    return y, y.sum(0), y.sum()


def strided(x):
    return (x[:, ::2] * 2 + 1).sum(1)


def looked_up(x, ids):
    return x.index_select(ids, padding_index=-1) * 2 + 1


def scattered(x, ids):
    return x.index_add(ids, x.index_select(ids.flip(0), padding_index=-1) * 2, padding_index=-1)


@pytest.fixture
def launches(monkeypatch):
    """Turns on the checks and three threads. Gives each kernel that ran, with its arguments."""
    seen = []

    class Seen(bounds_checked.CheckedLaunch):
        def run(self, *arguments):
            seen.append((super().run, *arguments))
            super().run(*arguments)

    monkeypatch.setattr(launching, "Launch", Seen)
    before = sa.get_num_threads()
    sa.set_num_threads(3)
    yield seen
    sa.set_num_threads(before)


SHAPES = [(3001, 7), (401, 255), (401, 257), (97, 1024), (5, 20_001)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("f", [passes_over_rows, strided])
def test_tiles(f, shape, launches):
    assert_matches_eager(f, normal(*shape), tolerance=1e-4)
    assert launches


@pytest.mark.parametrize(("rows", "width", "count"), [(3, 7, 4097), (900, 257, 300), (2, 255, 99)])
@pytest.mark.parametrize("f", [looked_up, scattered])
def test_indices_from_padding_to_the_last_row(f, rows, width, count, launches):
    ids = sa.concat((sa.tensor([-1, 0]), integers(rows, count - 3), sa.tensor([rows - 1])))
    assert_matches_eager(f, normal(rows, width), ids)
    assert launches


@pytest.mark.parametrize("f", [passes_over_rows, strided, looked_up])
def test_an_array_that_ends_one_item_early_is_noticed(f, launches):
    sa.set_num_threads(1)
    sa.jit(f)(normal(401, 257), *[sa.arange(401)] * (f is looked_up))
    ((kernel, arrays, *others),) = launches
    assert len(arrays) >= 2
    for short in range(len(arrays)):
        with pytest.raises(StrayAccess):
            kernel(
                tuple(x.ravel()[:-1] if n == short else x for n, x in enumerate(arrays)), *others
            )


def test_a_forgotten_mask_is_noticed(launches, monkeypatch):
    def whole_vectors(start, stop, body):
        with counting(start, stop, LANES) as position:
            body(position, None)

    monkeypatch.setattr(row_code, "each_vector", whole_vectors)
    monkeypatch.setattr(bounds_checked, "SOURCE", f"{bounds_checked.SOURCE} with no masks")
    with pytest.raises(StrayAccess):
        sa.jit(strided)(normal(401, 257))


def test_every_way_to_reach_memory_is_checked():
    public = {name for name in vars(Pointer) if not name.startswith("_")}
    assert public - {*Pointer._fields, "at", "aligned", "as_word", "prefetch"} == set(
        bounds_checked.ACCESSES
    )
