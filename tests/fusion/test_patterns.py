"""What fuses, and that it gives what eager code gives."""

import tracemalloc

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import nn
from shapely_ad._engines.cpu.kernels import buffers
from tests.fusion.support import assert_matches_eager, integers, normal, work

ONE_EACH_WAY = (["kernel"], ["kernel", "kernel"])


def with_gradient(f):
    def both(x, cotangent, *rest):
        out, pullback = sa.vjp(lambda x: f(x, *rest), x)
        return out, pullback(cotangent)

    return both


def messages(x, weight, source, target):
    return sa.zeros_like(x).index_add(target, x.index_select(source) * weight[:, None])


def graph(nodes=300, edges=5000, width=20):
    features = normal(nodes, width), normal(nodes, width, seed=1)
    return *features, normal(edges), integers(nodes, edges), integers(nodes, edges, seed=1)


def test_a_small_graph_compiles_nothing():
    assert "kernel" not in work(lambda x: (x * 2 + 1).tanh().softmax(1), normal(32, 32))


@pytest.mark.parametrize("f", [lambda x: x.softmax(1), lambda x: x.log_softmax(1)])
def test_softmax_is_one_kernel_each_way(f):
    arguments = normal(300, 70), normal(300, 70, seed=1)
    assert work(with_gradient(f), *arguments) in ONE_EACH_WAY
    assert_matches_eager(with_gradient(f), *arguments)


def test_layer_norm_is_one_kernel_each_way_even_far_from_zero():
    f = with_gradient(lambda parts: nn.layer_norm(*parts))
    arguments = (normal(4, 80, 50) + 1e4, normal(50), normal(50, seed=1)), normal(4, 80, 50, seed=1)
    assert work(f, *arguments) in ONE_EACH_WAY
    assert_matches_eager(f, *arguments)


def test_cross_entropy_with_masked_logits():
    logits = sa.tensor(np.tile(np.float32([-np.inf, 0, 0]), (4000, 1)))
    f, labels = sa.value_and_grad(nn.cross_entropy), sa.ones((4000,), sa.I64)
    # The forward pass, the mean of its rows, and the backward pass.
    assert work(f, logits, labels) == ["kernel"] * 3
    loss, gradient = sa.jit(f)(logits, labels)
    assert loss.item() == pytest.approx(np.log(2))
    np.testing.assert_allclose(gradient.numpy() * 4000, [[0, -0.5, 0.5]] * 4000, rtol=1e-6)


def test_an_adam_update_is_one_kernel_that_overwrites_what_is_donated():
    optimizer, gradient = sa.optim.AdamW(0.1), normal(100, 100, seed=1)
    x, state = optimizer.step(normal(100, 100), gradient, optimizer.init(gradient))
    assert work(optimizer.step, x, gradient, state).count("kernel") == 1
    assert_matches_eager(optimizer.step, x, gradient, state)

    def addresses(x, state):
        return {tensor.numpy().ctypes.data for tensor in (x, *state.moments)}

    before = addresses(x, state)
    assert addresses(*sa.jit(optimizer.step, donate=(0, 2))(x, gradient, state)) == before


def test_arguments_are_never_overwritten_unless_donated():
    x = normal(200, 200)
    sa.jit(lambda x: x * 2 + 1)(x)
    np.testing.assert_array_equal(x.numpy(), normal(200, 200).numpy())


def test_a_donated_array_is_not_overwritten_while_it_is_read_elsewhere():
    def f(x):
        return x.flip(0) * 2 + x

    got = sa.jit(f, donate=0)(normal(200, 200))
    np.testing.assert_array_equal(got.numpy(), f(normal(200, 200)).numpy())


@pytest.mark.parametrize("width", [2, 20, 32, 700])
def test_message_passing(width):
    # Narrow rows are added fastest by a kernel that does nothing else.
    each_pass = ["kernel", "index_add"] if width == 2 else ["kernel"]
    assert work(with_gradient(messages), *graph(width=width)) == each_pass * 2
    assert_matches_eager(with_gradient(messages), *graph(width=width))


def test_message_passing_stores_nothing_per_edge_and_feature(monkeypatch):
    def f(x, cotangent, weight, source, target):
        def send(x, weight):
            differences = (x.index_select(source) - x.index_select(target)).tanh()
            return sa.zeros_like(x).index_add(target, differences * weight[:, None])

        out, pullback = sa.vjp(send, x, weight)
        return out, pullback(cotangent)

    arguments, jitted = graph(edges=50_000, width=64), sa.jit(f)
    assert_matches_eager(f, *arguments)
    jitted(*arguments)
    monkeypatch.setattr(buffers, "MIN_POOLED_BYTES", 1 << 60)
    tracemalloc.start()
    jitted(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 64 * 4 / 8


def test_a_million_messages_to_one_node_add_up():
    x, zeros = sa.full((3, 2), 0.1), sa.zeros((1_000_000,), sa.I64)
    out = sa.jit(messages)(x, sa.ones((1_000_000,)), zeros, zeros)
    np.testing.assert_allclose(out.numpy(), [[100_000] * 2, [0, 0], [0, 0]], rtol=1e-6)


@pytest.mark.parametrize("bad", [-1, 300, 2**40])
@pytest.mark.parametrize("position", [2, 3])
def test_a_bad_index_raises_as_it_does_eagerly_and_keeps_what_was_donated(bad, position):
    x, _, *rest = graph()
    arguments = [x, *rest]
    arguments[position] = sa.tensor(np.append(arguments[position].numpy()[1:], bad))
    with pytest.raises(IndexError) as eager:
        messages(*arguments)
    for donate in ((), 0):
        with pytest.raises(IndexError) as jitted:
            sa.jit(messages, donate=donate)(*arguments)
        assert str(jitted.value) == str(eager.value)
    np.testing.assert_array_equal(x.numpy(), graph()[0].numpy())


@pytest.mark.parametrize("bad", [-1, 70])
def test_a_bad_label_raises(bad):
    labels = sa.tensor(np.append(np.zeros(299, np.int64), bad))
    for f in (nn.cross_entropy, sa.grad(nn.cross_entropy)):
        with pytest.raises(IndexError, match=f"cross_entropy.*{bad}"):
            sa.jit(f)(normal(300, 70), labels)


def test_results_have_the_same_bits_at_any_thread_count():
    def f(x, cotangent, *rest):
        y = messages(x, *rest).tanh()
        return y, (y * cotangent).sum(0), (y * cotangent).sum(), y.softmax(1)

    arguments, jitted, before = graph(20_000, 100_000, 33), sa.jit(f), sa.get_num_threads()
    results = set()
    try:
        for count in (1, 2, 5):
            sa.set_num_threads(count)
            results.add(tuple(x.numpy().tobytes() for x in jitted(*arguments)))
    finally:
        sa.set_num_threads(before)
    assert len(results) == 1


def test_one_trace_takes_arguments_in_any_layout():
    def f(x):
        return (x * 2 + 1).sum(1)

    jitted, x = sa.jit(f), normal(400, 400)
    layouts = [x[:200, :200], x[::2, ::2], x[:200, :200].T, x[0, :200].broadcast_to((200, 200))]
    for view in [*layouts, layouts[0].flip(1)]:
        np.testing.assert_allclose(jitted(view).numpy(), f(view).numpy(), atol=1e-3)


def test_large_transposes_and_thin_slices_are_not_read_in_place():
    x = normal(300, 400)
    assert work(lambda x: x.T * 2, x) == ["multiply"]
    assert_matches_eager(lambda x: (x.T * 2 + x.reshape(400, 300)).sum(1), x)

    huge = normal(10_000).broadcast_to((10**9, 10_000))
    assert_matches_eager(lambda x: x[5:9] * 2 + 1, huge)


def test_empty_tensors_beside_large_ones():
    def f(x, nothing):
        return x.index_add(nothing, x.index_select(nothing) * 2) * 2 + x[:0].sum(0)

    assert_matches_eager(f, normal(200, 200), sa.zeros((0,), sa.I64))


def test_a_long_chain_is_cut_into_kernels_that_share_their_code():
    def f(x):
        for _ in range(1000):
            x = x + 1
        return x

    assert np.all(sa.jit(f)(sa.zeros((10_000,))).numpy() == 1000)


def test_a_mean_of_looked_up_rows_is_one_kernel():
    def f(table, ids):
        return table.index_select(ids, padding_index=3).sum(1)

    arguments = normal(100, 20), integers(100, 70, 45)
    assert work(f, *arguments) == ["kernel"]
    assert_matches_eager(f, *arguments)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_long_sums_into_a_few_rows_of_a_large_table(dtype):
    def f(table, ids, rows):
        return table.index_add(ids, rows * 2, padding_index=-1)

    ids = np.resize(np.array([2_999_999, 5, -1, 400_000, 5], dtype), 40_000)
    arguments = sa.ones((3_000_000, 2)), sa.tensor(ids), sa.full((40_000, 2), 0.05)
    assert work(f, *arguments) == ["kernel"]
    expected = np.ones((3_000_000, 2))
    expected[[5, 400_000, 2_999_999]] += [[1600], [800], [800]]
    np.testing.assert_allclose(sa.jit(f)(*arguments).numpy(), expected, rtol=1e-6)


def test_tables_that_feed_each_other_are_both_updated_in_place():
    def f(a, b, i, j):
        from_a, from_b = a.index_select(i), b.index_select(j)
        return a.index_add(i, from_b * 0.5), b.index_add(j, from_a * 0.5)

    tables = normal(10_000, 20), normal(10_000, 20, seed=1)
    ids = integers(10_000, 600), integers(10_000, 600, seed=1)
    assert_matches_eager(f, *tables, *ids)
    before = [x.numpy().ctypes.data for x in tables]
    assert [x.numpy().ctypes.data for x in sa.jit(f, donate=(0, 1))(*tables, *ids)] == before


def test_max_pool_with_ties_infinities_and_nan():
    row = np.float32([3, 3, -np.inf, -np.inf, 1, np.nan, np.nan, np.nan])
    x = sa.tensor(np.tile(row[:, None], (50, 10, 1, 3)))
    f = with_gradient(lambda x: nn.max_pool(x, (1, 2)))
    out, (gradient,) = sa.jit(f)(x, sa.ones((50, 10, 4, 3)))
    assert "argmax" not in work(f, x, out)
    np.testing.assert_array_equal(out.numpy()[7, 3, :, 1], [3, -np.inf, np.nan, np.nan])
    np.testing.assert_array_equal(gradient.numpy()[7, 3, :, 1], [1, 0, 1, 0, 0, 1, 1, 0])


def test_a_convolution_and_pools_with_strides_and_padding():
    def f(x, filters):
        y = nn.conv2d(x, filters, (2, 1), ((1, 2), (0, 1))).tanh()
        return (nn.max_pool(y, 3, 2, "same") * nn.avg_pool(y, (2, 3), 2, "same")).sum()

    arguments = normal(8, 21, 17, 5, dtype=np.float64), normal(7, 3, 2, 5, dtype=np.float64)
    assert_matches_eager(sa.value_and_grad(f), *arguments)
