"""Every use of a tree agrees on what is in it, whatever its containers are."""

import copy
import dataclasses
import enum
import functools
import itertools
import pickle
import random
import time

import numpy as np
import pytest

import shapely_ad as sa

from .containers import WALKED, CachingLayer, Layer, Nest, OverridingLayer, OwnDict, Pair

NESTS = {name: Nest(holder, (None, None)) for name, holder in WALKED.items()}
NESTS |= {f"nest {seed}": Nest.drawn(random.Random(seed), 3) for seed in range(25)}
ONE = sa.tensor(1.0)


@pytest.mark.parametrize("nest", NESTS.values(), ids=NESTS)
def test_every_use_sees_every_tensor(nest, tmp_path):
    def made(values):
        tree = nest.make(sa.tensor(value, sa.F64) for value in values)
        nest.read(tree)  # This fills the caches.
        return tree

    def values(tree):
        assert type(tree) is type(model)
        return np.array([x.numpy() for x in nest.read(tree)]).tolist()

    def loss(tree):
        return sum(n * x * x for n, x in enumerate(nest.read(tree), 1))

    n = np.arange(1.0, len(nest.paths()) + 1)
    model, other = made(n), made(-n)
    assert list(sa.to_dict(model)) == nest.paths()

    gradient = sa.grad(loss)(model)
    assert values(gradient) == list(2 * n * n)
    assert sa.jvp(loss, (model,), (other,))[1].item() == -2 * (n**3).sum()
    assert values(sa.tree_map(sa.maximum, other, model)) == list(n)
    assert values(sa.grad(lambda tree: loss(sa.stop_gradient(tree)))(model)) == list(0 * n)

    traces = []
    through = sa.jit(lambda tree: (traces.append(1), nest.read(tree), tree)[1:])
    for tree, expected in ((model, n), (other, -n)):
        read, out = through(tree)
        assert [x.item() for x in read] == values(out) == list(expected)
    assert len(traces) == 1

    stack = made(np.stack([n, 2 * n], 1))
    assert values(sa.vmap(sa.grad(loss))(stack)) == [[2 * k * k, 4 * k * k] for k in n]

    optimizer = sa.optim.SGD(0.5, momentum=0.9)
    stepped, _ = optimizer.step(model, gradient, optimizer.init(model))
    assert values(stepped) == list(n - n * n)

    sa.save(tmp_path / "file", model)
    assert values(sa.load(tmp_path / "file", like=other)) == list(n)
    graph = sa.trace(nest.read, model)
    graph.save(tmp_path / "file")
    for each in (graph, sa.Graph.load(tmp_path / "file")):
        assert [x.item() for x in each(other)] == list(-n)
    assert (values(model), values(other)) == (list(n), list(-n))


def test_a_dict_that_is_its_own_attributes_stays_so():
    mapped = sa.tree_map(abs, OwnDict(w=ONE))
    mapped.later = 2
    assert mapped["later"] == 2


def test_a_cache_is_no_part_of_a_copy():
    layer = CachingLayer(ONE, ONE)
    assert (layer.second, repr(layer)) == ({"b": ONE}, "CachingLayer(a=Tensor[F32], b=Tensor[F32])")
    assert sa.replace(layer, a=sa.tensor(5.0)).first[0].item() == 5
    for duplicate in (copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
        assert list(vars(duplicate(layer))) == ["a", "b"]
        assert list(sa.to_dict(duplicate(OverridingLayer(ONE, ONE)))) == ["first", "b"]


def test_a_cache_that_is_filled_under_a_transform_stays_in_the_copy():
    def loss(layer):
        return layer.b.setdefault("double", layer.a * 2)

    layer = Layer(ONE, {})
    assert (sa.grad(loss)(layer).a.item(), layer.b) == (2, {})


def test_replace_sets_a_field_that_is_a_property():
    @dataclasses.dataclass
    class Record:
        w: sa.Tensor

    Record.w = property(lambda self: self._w, lambda self, value: setattr(self, "_w", value))
    assert sa.replace(Record(ONE), w=sa.tensor(2.0)).w.item() == 2


def test_an_enum_and_a_tuple_made_in_c_are_static():
    class Size(tuple, enum.Enum):
        SMALL = (1, 2)

    statics = [Size.SMALL, time.gmtime(0)]
    for out in (sa.tree_map(abs, [ONE, *statics]), sa.jit(lambda tree: tree)([ONE, *statics])):
        assert out[1] is statics[0] and out[2] is statics[1]


def test_an_attribute_without_tensors_is_carried_whatever_it_is():
    class Noted(dict): ...

    tree = Noted(w=ONE)
    tree.table, tree.loop = np.ones(3), []
    tree.loop.append(tree.loop)
    out = sa.jit(lambda tree: tree)(tree)
    assert out.table is tree.table and out.loop is tree.loop


def test_a_tensor_in_two_places_is_two_parameters():
    layer = Layer(ONE, 0)
    tree = {"first": layer, "second": layer}
    gradient = sa.grad(lambda t: 2 * t["first"].a + 3 * t["second"].a)(tree)
    assert {k: x.item() for k, x in sa.to_dict(gradient).items()} == {"first.a": 2, "second.a": 3}
    with pytest.warns(sa.UsageWarning, match=r"first\.a and second\.a are one tensor.*store one"):
        sa.optim.SGD(0.1).init(tree)


USES = {
    "grad": sa.grad(len),
    "jit": sa.jit(len),
    "vmap": sa.vmap(len),
    "trace": functools.partial(sa.trace, len),
    "tree_map": functools.partial(sa.tree_map, abs),
    "init": sa.optim.SGD(0.1).init,
    "to_dict": sa.to_dict,
    "from_dict": lambda tree: sa.from_dict({}, like=tree),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_cycle_and_a_chain_without_end_are_named(use):
    layer = Layer(sa.ones((1,)), [])
    layer.b.append(Pair(0, layer))
    with pytest.raises(ValueError, match=r"contains itself: (0\.)?net\.b\.0\.b is (0\.)?net again"):
        use({"net": layer})
    chain = functools.reduce(Pair, itertools.repeat(0, 2000), sa.ones((1,)))
    with pytest.raises(ValueError, match=r"limit of 100 levels, at (0\.)?a\.a"):
        use(chain)


def test_a_link_to_a_parent_in_an_attribute_is_static():
    class Node(dict): ...

    root = Node(child=Node(w=ONE))
    root["child"].parent = root
    with pytest.warns(sa.UsageWarning, match=r"child\.parent leads back"):
        gradient = sa.grad(lambda tree: tree["child"]["w"] * 2)(root)
        assert {key: x.item() for key, x in sa.to_dict(gradient).items()} == {"child.w": 2}
