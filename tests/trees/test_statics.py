"""What is not walked is named if it holds tensors, and does not go stale if it changes."""

import dataclasses
import enum
import functools
import logging
import pathlib
import re
import warnings

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad._transforms.signatures import MAX_STATES

from .containers import FUNCTIONS, HIDING, Layer, Plain, PlainSlots

X = sa.ones((2,))


def total(tree):
    return tree["w"].sum()


USES = {
    "grad": lambda tree, path: sa.grad(total)(tree),
    "jacfwd": lambda tree, path: sa.jacfwd(total)(tree),
    "stop_gradient": lambda tree, path: sa.stop_gradient(tree),
    "tree_map": lambda tree, path: sa.tree_map(abs, tree),
    "Adam.init": lambda tree, path: sa.optim.Adam(0.1).init(tree),
    "to_dict": lambda tree, path: sa.to_dict(tree),
    "save": lambda tree, path: sa.save(path, tree),
    "load": lambda tree, path: sa.load(path, like=tree),
}
TRACING = {
    "vmap": lambda tree: sa.vmap(total)(tree),
    "jit": lambda tree: sa.jit(total)(tree),
    "trace": lambda tree: sa.trace(total, tree),
}
FIXES = HIDING | {name: (holder, "in a field") for name, holder in FUNCTIONS.items()}


def hiding(holder):
    return {"w": X, "net": Layer(holder.make(sa.ones((2,)), sa.ones((2,))), 0)}


def naming(op, holder, fix, prefix=""):
    return rf"^{op}.*the tensor at {re.escape(f'{prefix}net.a.{holder.steps[0]}')} .*{fix}"


@pytest.mark.parametrize(("holder", "fix"), FIXES.values(), ids=FIXES)
def test_a_hidden_tensor_is_named_once_at_the_users_line(holder, fix, tmp_path):
    for op, use in USES.items():
        with pytest.warns(sa.UsageWarning, match=naming(op, holder, fix)) as caught:
            use(hiding(holder), tmp_path / "file")
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(("holder", "fix"), HIDING.values(), ids=HIDING)
def test_a_hidden_tensor_in_an_argument_is_named(holder, fix):
    for op, use in TRACING.items():
        # What cannot be hashed is an error, and the test run makes one of a warning.
        with pytest.raises((sa.UsageWarning, TypeError), match=naming(op, holder, fix, "0.")):
            use(hiding(holder))


@pytest.mark.parametrize("holder", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function_may_be_an_argument_with_all_that_it_holds(holder):
    first = sa.jit(lambda f, x: f()[0] * x)
    for value in (2.0, 3.0):
        assert first(holder.make(sa.tensor(value), X), X).tolist() == [value] * 2


@pytest.mark.parametrize(
    "transform",
    [sa.jit, sa.vmap, functools.partial(sa.grad, has_aux=True)],
    ids=["jit", "vmap", "grad"],
)
def test_a_traced_tensor_in_a_static_result_is_named(transform):
    with pytest.warns(sa.UsageWarning, match=r"in the result: the tensor at 1\.b cannot be used"):
        transform(lambda x: (x.sum(), Plain(X, x * 2)))(X)


def test_a_method_that_a_module_keeps_of_itself_is_named():
    class Net(sa.nn.Module):
        def __init__(self):
            self.w, self.run = X, lambda: self.w.sum()

    with pytest.warns(sa.UsageWarning, match=r"run\.self\.w gets no derivative"):
        sa.grad(lambda net: net.run())(Net())


def test_a_cache_written_round_the_freeze_is_named():
    layer = Layer(X, 0)
    vars(layer)["double"] = X * 2
    with pytest.warns(sa.UsageWarning, match=r"0\.double was put into its Layer.*cached_property"):
        sa.grad(lambda layers: layers[0].a.sum())([layer])


def test_a_cache_that_a_property_writes_is_named():
    @dataclasses.dataclass
    class Record:
        w: sa.Tensor
        _double: sa.Tensor | None = None

        @property
        def double(self):
            if self._double is None:
                self._double = self.w * 2
            return self._double

    record, gradient = Record(X), sa.grad(lambda record: record.double.sum())
    assert gradient(record).w.tolist() == record.double.tolist() == [2, 2]
    with pytest.warns(sa.UsageWarning, match="_double was put into its Record"):
        gradient(record)


def test_an_array_that_can_be_hashed_is_named():
    class Foreign:
        def __dlpack__(self): ...

    for use in TRACING.values():
        with pytest.warns(sa.UsageWarning, match=r"the array at 0\.x .*sa\.tensor"):
            use({"w": X, "x": Foreign()})


def test_a_layer_in_the_body_of_a_class_is_named():
    class Net(Layer):
        SCALE = X
        a = X  # The instance has its own.
        head = Layer(X, 0)

    with pytest.warns(sa.UsageWarning, match="at head will not be trained.*class Net") as caught:
        sa.optim.SGD(0.1).init(Net(X, 0))
    assert len(caught) == 1


def test_a_graph_sees_a_change_to_an_object_that_compares_by_value():
    names = {"a"}
    graph = sa.trace(lambda x, names: x * len(names), X, names)
    names.add("b")
    with pytest.warns(sa.UsageWarning, match="names has changed"):
        graph(X, names)


def test_ordinary_statics_draw_no_warning_and_no_second_trace(tmp_path):
    class Mode(enum.Enum):
        FAST = 1

    class Suspicious:
        def __getattr__(self, name):
            raise AssertionError(name)

        value = property(lambda self: 1 / 0)

    jitted, logger = sa.jit(lambda x: x + 1), logging.getLogger()
    jitted(X)
    loop = Plain({str(n): n for n in range(10_000)}, None)
    loop.b = loop
    statics = [Mode.FAST, Suspicious(), jitted, sa.trace(abs, X), logger, np, loop, sa.F32, abs]
    statics += [pathlib.Path("."), sa.optim.AdamW(sa.optim.cosine_decay(0.1, 10)), np.float32(1)]
    tree, traces = {"w": X, "statics": statics}, []
    f = sa.jit(lambda tree: (traces.append(1), total(tree)))
    for use in USES.values():
        use(tree, tmp_path / "file")
        f(tree)
    assert len(traces) == 1


class Noted(dict): ...


def noted(scale):
    tree = Noted()
    tree.a = scale
    return tree


def set_a(config, value):
    config.a = value


CHANGES = {
    "attribute": (lambda: Plain(2, 0), lambda c: c.a, set_a),
    "slot": (lambda: PlainSlots(2, 0), lambda c: c.a, set_a),
    "dict's attribute": (lambda: noted(2), lambda c: c.a, set_a),
    "in a module": (lambda: Layer(Plain(2, 0), 0), lambda c: c.a.a, lambda c, x: set_a(c.a, x)),
    "list": (lambda: Plain([2], 0), lambda c: c.a[-1], lambda c, x: c.a.append(x)),
    "array": (lambda: Plain(np.array([2]), 0), lambda c: c.a.item(), lambda c, x: c.a.fill(x)),
    "method": (lambda: Plain(2, 0).both, lambda c: c()[0], lambda c, x: set_a(c.__self__, x)),
    "partial": (
        lambda: functools.partial(dict, a=2),
        lambda c: c()["a"],
        lambda c, x: c.keywords.update(a=x),
    ),
}


@pytest.mark.parametrize(("make", "read", "write"), CHANGES.values(), ids=CHANGES)
def test_a_static_object_that_changes_is_traced_again(make, read, write):
    traces, config = [], make()

    def scaled(x, config):
        traces.append(1)
        return x * read(config)

    f, graph = sa.jit(scaled), sa.trace(scaled, X, config)
    assert f(X, config).tolist() == f(X, config).tolist() == graph(X, config).tolist() == [2, 2]
    write(config, 5)
    assert f(X, config).tolist() == f(X, config).tolist() == [5, 5]
    assert len(traces) == 3
    with pytest.warns(sa.UsageWarning, match=r"graph scaled: config\.\S+ has changed"):
        graph(X, config)


def test_a_hidden_tensor_that_changes_is_traced_again():
    f, holder = sa.jit(lambda holder: holder.a * 2), Plain(None, 0)
    for value in (1.0, 5.0):
        holder.a = sa.tensor(value)
        with pytest.warns(sa.UsageWarning, match=r"0\.a is fixed in the trace"):
            assert f(holder).item() == 2 * value


def test_a_static_object_that_keeps_changing_is_named():
    f, config = sa.jit(lambda x, config: x * config.b), Plain(0, 0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for config.b in range(MAX_STATES + 2):
            assert f(X, config=config).tolist() == [config.b] * 2
    assert [str(w.message).partition(",")[0] for w in caught] == [
        "jit: argument config.b keeps changing"
    ]
