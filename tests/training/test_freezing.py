"""Frozen tensors are held, saved and carried along, but never learnt."""

import copy
import math
import pickle

import pytest

import shapely_ad as sa
from shapely_ad import nn

from ..transforms.support import ops_of

KEY, X = sa.random.key(0), sa.ones((4, 3))
OPTIMIZERS = [sa.optim.SGD(0.1, weight_decay=0.1), sa.optim.SGD(0.1, 0.9), sa.optim.AdamW(0.1)]


class Model(nn.Module):
    def __init__(self):
        self.body = [nn.Linear(3, 3, key=key) for key in sa.random.split(KEY)]
        self.head = nn.Linear(3, 2, key=KEY)
        self.mask = sa.freeze(sa.tensor([0.5, -math.inf]))

    def __call__(self, x=X):
        return (self.head(self.body[1](self.body[0](x).tanh())) + self.mask).exp().sum()


def learnt(model):
    """The paths that an optimiser keeps moments for."""
    return sorted(sa.to_dict(sa.optim.Adam(0.1).init(model).moments[0]))


def values(tree):
    return {path: x.tolist() for path, x in sa.to_dict(tree).items()}


def tuned():
    return sa.freeze(Model(), "body.*", "*.bias")


def test_patterns_choose_by_path():
    assert len(learnt(Model())) == 6
    assert learnt(tuned()) == ["head.weight"]
    assert learnt(sa.unfreeze(sa.freeze(Model()), "body.[1].*", "mask")) == [
        "body.1.bias",
        "body.1.weight",
        "mask",
    ]
    assert values(tuned()) == values(Model())


@pytest.mark.parametrize(
    ("patterns", "error", "words"),
    [
        (["head.*", "body"], ValueError, r"'body' matches no tensor.*write 'body\.\*'"),
        (["head.wieght"], ValueError, "nearest paths are 'head.weight'"),
        ([["head.*"]], TypeError, "strings of their own"),
    ],
)
def test_a_pattern_that_matches_nothing_is_refused(patterns, error, words):
    with pytest.raises(error, match=words):
        sa.freeze(Model(), *patterns)


def test_the_gradient_is_zero_and_costs_nothing():
    grads, whole = (values(sa.grad(Model.__call__)(model)) for model in (tuned(), Model()))
    assert grads.pop("head.weight") == whole["head.weight"]
    assert not any(sa.tensor(x).abs().sum().item() for x in grads.values())
    assert ops_of(sa.trace(sa.grad(Model.__call__), tuned())).count("matmul") == 4
    assert sa.grad(lambda x: (sa.freeze(x) * x).sum())(X).tolist() == X.tolist()
    assert sa.jvp(lambda x: x * 2, (sa.freeze(X),), (X,))[1].sum().item() == 0
    sa.check_grads(lambda pair: pair[0] * pair[1], (sa.freeze((X, X), "0"),))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("way", [lambda f: f, sa.jit, lambda f: sa.jit(f, donate=(0, 1))])
def test_an_optimiser_leaves_them_exactly(optimizer, way):
    step = way(lambda m, s: optimizer.step(m, sa.tree_map(sa.ones_like, sa.unfreeze(m)), s))
    model, state = tuned(), optimizer.init(tuned())
    for _ in range(2):
        model, state = step(model, state)
    before, after = values(tuned()), values(model)
    assert [path for path in before if before[path] != after[path]] == ["head.weight"]


def test_freezing_part_way_drops_the_moments_and_unfreezing_asks_for_them():
    optimizer, grads = sa.optim.Adam(0.1), sa.grad(Model.__call__)(Model())
    model, state = optimizer.step(tuned(), grads, optimizer.init(Model()))
    assert list(sa.to_dict(state.moments[1])) == ["head.weight"]
    optimizer.step(sa.freeze(model), grads, state)
    with pytest.raises(ValueError, match=r"no moments for body\.0\.weight.*init"):
        optimizer.step(sa.unfreeze(model), grads, state)


def through_file(model, folder):
    state = sa.optim.Adam(0.1).init(model)
    sa.save(folder / "model", (model, state))
    return sa.load(folder / "model", like=sa.eval_shape(lambda: (model, state)))[0]


def through_graph(model, folder):
    sa.trace(lambda m: m, model).save(folder / "graph")
    return sa.Graph.load(folder / "graph")(model)


@pytest.mark.parametrize(
    "way",
    [
        *(through_file, through_graph),
        lambda m, _: sa.jit(lambda m: m)(m),
        lambda m, _: copy.deepcopy(pickle.loads(pickle.dumps(m))),
        lambda m, _: sa.tree_map(lambda w: w.astype(sa.BF16), m),
        lambda m, _: sa.replace(m, mask=sa.zeros((2,))),
        lambda m, _: sa.vmap(lambda m: m)(sa.tree_map(lambda *w: sa.stack(w), m, m)),
        lambda m, _: sa.scan(lambda m, _: (m, None), m, None, 2)[0],
        lambda m, _: sa.cond(sa.tensor(True), lambda: m, lambda: m),
    ],
)
def test_they_stay_frozen(way, tmp_path):
    assert learnt(way(tuned(), tmp_path)) == ["head.weight"]


def test_jit_and_graphs_tell_frozen_from_not():
    slope = sa.jit(sa.grad(lambda x: (x * x).sum()))
    assert [slope(x).sum().item() for x in (X, sa.freeze(X), X)] == [24, 0, 24]
    with pytest.raises(ValueError, match="is frozen, but was not when it was traced"):
        sa.trace(slope, X)(sa.freeze(X))


def test_what_is_computed_from_one_is_not_frozen():
    x = sa.freeze(X)
    assert learnt(
        [+x, x.realize(4, 3), sa.tensor(x), x.astype(sa.F32), sa.zeros_like(x), x]
    ) == list("01234")


def test_a_sparse_matrix_can_be_frozen(tmp_path):
    model = {"graph": sa.freeze(sa.sparse.from_dense(sa.eye(4))), "x": X}
    optimizer, grads = sa.optim.AdamW(0.1), sa.grad(lambda m: (m["graph"] @ m["x"]).sum())(model)
    new, state = sa.jit(optimizer.step)(model, grads, optimizer.init(model))
    assert new["graph"].values.tolist() == [1] * 4
    assert list(sa.to_dict(state.moments[0])) == learnt(through_file(new, tmp_path)) == ["x"]
