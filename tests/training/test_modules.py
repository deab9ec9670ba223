"""Modules, the tree helpers, and a whole training loop."""

import copy
import gc
import inspect
import pickle
import weakref
from collections import OrderedDict
from dataclasses import dataclass

import pytest

import shapely_ad as sa
from shapely_ad import nn

KEY = sa.random.key(0)


class Base(nn.Module):
    def __init__(self, width: int = 2) -> None:
        self.layers = {"first": nn.Linear(width, 1, key=KEY)}


class Derived(Base):
    def __init__(self):
        super().__init__()
        self.gain = sa.ones((2,))

    def __call__(self, x):
        return self.layers["first"](x * self.gain)


@dataclass
class Declared(nn.Module):
    gain: sa.Tensor


@pytest.mark.parametrize("module", [Derived(), Declared(sa.ones((2,)))], ids=["init", "dataclass"])
def test_a_module_and_its_copies_are_frozen(module):
    copies = [copy.copy(module), copy.deepcopy(module), pickle.loads(pickle.dumps(module))]
    for each in [module, *copies, sa.tree_map(abs, module), sa.replace(module)]:
        assert (type(each), each.gain.tolist()) == (type(module), [1, 1])
        with pytest.raises(AttributeError, match=r"frozen.*sa\.replace"):
            each.gain = None
        with pytest.raises(AttributeError, match="frozen"):
            del each.gain


def test_a_class_has_the_signature_of_its_init():
    def parameters(f):
        return list(inspect.signature(f).parameters)

    class Heir(Base): ...

    assert parameters(nn.Linear) == ["n_in", "n_out", "key", "bias", "init", "dtype"]
    assert parameters(Heir) == ["width"]
    assert parameters(Declared) == ["gain"]
    assert parameters(nn.Module) == []
    assert parameters(Derived()) == ["x"]


def test_repr_shows_types_and_no_values():
    assert repr(Declared(None)) == "Declared(gain=None)"
    assert repr(Derived()) == (
        "Derived(layers={'first': Linear(weight=Tensor[F32, 2, 1], bias=Tensor[F32, 1])}, "
        "gain=Tensor[F32, 2])"
    )


def test_replace_copies_and_checks():
    model = Derived()
    assert sa.replace(model, gain=sa.zeros((2,))).gain.tolist() == [0, 0]
    assert model.gain.tolist() == [1, 1]
    with pytest.raises(sa.ShapeError, match="at gain"):
        sa.replace(model, gain=sa.zeros((3,)))
    with pytest.raises(AttributeError, match="no field 'gian'"):
        sa.replace(model, gian=None)


def test_tree_map_pairs_tensors_by_path():
    one, two = sa.tensor(1), sa.tensor(2)
    out = sa.tree_map(lambda x, y: x - y, OrderedDict(a=one, b=two, c="s"), {"b": one, "a": two})
    assert (type(out), out["a"].item(), out["b"].item(), out["c"]) == (OrderedDict, -1, 1, "s")
    with pytest.raises(sa.ShapeError, match="at 1 in tree 1, but none in tree 0"):
        sa.tree_map(sa.maximum, [one], [one, two])


@pytest.mark.parametrize("use", [sa.to_dict, sa.jit(len), sa.grad(len), sa.stop_gradient])
def test_a_tree_that_contains_itself_is_refused(use):
    tree = [sa.ones(())]
    tree.append(tree)
    with pytest.raises(ValueError, match="contains itself"):
        use(tree)


@pytest.mark.parametrize("wrap", [lambda f: f, sa.jit], ids=["eager", "jit"])
def test_a_model_learns_and_frees_each_step_without_the_collector(wrap):
    x, opt = sa.random.normal(KEY, (16, 2)), sa.optim.Adam(0.1)
    target = x @ sa.tensor([[2.0], [-1.0]]) + 0.5

    @wrap
    def step(model, state):
        loss, grads = sa.value_and_grad(lambda m: nn.mse_loss(m(x), target))(model)
        return loss, *opt.step(model, sa.optim.clip_by_global_norm(grads, 1.0), state)

    loss, model, state = step(Derived(), opt.init(Derived()))
    old = []
    gc.disable()
    try:
        for _ in range(100):
            old += [weakref.ref(tree.gain._data) for tree in (model, *state.moments)]
            loss, model, state = step(model, state)
        assert not any(array() is not None for array in old)
    finally:
        gc.enable()
    assert loss.item() < 1e-3
