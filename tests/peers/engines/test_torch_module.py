"""`to_torch`, under PyTorch's own tools."""

import copy
import dataclasses
import io
from typing import NamedTuple

import pytest

import shapely_ad as sa
from shapely_ad import F32, Tensor, nn

from .support import assert_same
from .test_placing import IDS, KEY, Batch, Net

torch = pytest.importorskip("torch")
# PyTorch's compilers use parts of it that it has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def weights_of(module):
    return {path: sa.wrap(x) for path, x in module.state_dict().items()}


def test_parameters_and_buffers_have_the_models_paths(on_torch):
    model = on_torch(Net())
    module = sa.to_torch(model)
    assert set(module.state_dict()) == set(sa.to_dict(model))
    assert set(dict(module.named_buffers())) == {"mask", "norm.running_mean", "norm.running_var"}
    assert_same(sa.wrap(module(on_torch(IDS).unwrap())), model(IDS.realize(int)))
    module.load_state_dict({path: x + 1 for path, x in module.state_dict().items()})
    assert_same(model, Net())
    assert_same(sa.from_dict(weights_of(module), like=model), sa.tree_map(lambda x: x + 1, model))


def test_to_changes_the_dtype_and_the_device():
    module, ids = sa.to_torch(Net()), torch.tensor([1, 2])
    assert module.to(torch.float64)(ids).dtype == torch.float64
    assert module.to("meta", torch.bfloat16)(ids.to("meta")).is_meta


def test_autocast_narrows_products_and_keeps_our_types(on_torch):
    layer, x = nn.Linear(64, 3, key=KEY), sa.random.normal(KEY, (2, 64))
    with torch.autocast(on_torch.device, torch.bfloat16):
        out = sa.wrap(sa.to_torch(on_torch(layer))(on_torch(x).unwrap()))
    assert_same(out, layer(x), tolerance=0.02)
    assert (out - layer(x)).abs().max() > 1e-4


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_training_mode_updates_the_statistics(backend, on_torch):
    module = sa.to_torch(on_torch(Net())).train()
    forward = torch.compile(module, backend=backend, fullgraph=True) if backend else module
    model = Net()
    for ids in (IDS.realize(int), sa.tensor([1, 2, 3]), sa.tensor([6, 6, 1, 0, 2])):
        out = forward(on_torch(ids).unwrap())
        out.sin().sum().backward()
        expected, model = nn.with_batch_statistics(model, lambda model, ids=ids: model(ids))
        assert_same(sa.wrap(out), expected)
    assert_same(sa.from_dict(weights_of(module), like=model), model)


def test_a_convolution_and_its_norm_train_with_the_layouts_kept(on_torch):
    model = nn.Sequential(nn.Conv2d(3, 4, 3, key=KEY), nn.RunningBatchNorm(4))
    images = sa.random.normal(KEY, (2, 6, 5, 3))
    module = sa.to_torch(on_torch(model)).train()
    forward = torch.compile(module, fullgraph=True, options={"layout_optimization": False})
    expected, model = nn.with_batch_statistics(model, lambda model: model(images))
    assert_same(sa.wrap(forward(on_torch(images).unwrap())), expected)
    assert_same(sa.from_dict(weights_of(module), like=model), model)


def test_compiled_code_takes_trees_branches_and_checks_indices(on_torch):
    def f(table, given, scale):
        row = sa.cond(given["at"] < 9, lambda: table[given["at"]].sqrt(), lambda: table.sum(0))
        return {"row": row * scale, "rest": (sa.arange(2), None)}

    compiled = torch.compile(sa.to_torch(f), backend="aot_eager", fullgraph=True)
    table = on_torch(sa.tensor([[0.0, 0.0], [4.0, 9.0]])).unwrap().requires_grad_()

    def call(at):
        return compiled(table, {"at": on_torch(sa.tensor(at)).unwrap()}, scale=2.0)

    assert call(1)["row"].tolist() == [4, 6] and call(1)["rest"][0].device == table.device
    call(9)["row"].sum().backward()
    assert table.grad.tolist() == [[2, 2], [2, 2]]
    if on_torch.device == "cpu":  # On CUDA a failed assertion ends the process's use of the GPU.
        with pytest.raises(RuntimeError, match="an index is out of range"):
            call(-1)


class Pair(NamedTuple):
    first: Tensor[F32, 2]
    second: float


@dataclasses.dataclass(frozen=True)
class Record:
    pairs: list[Pair]


def test_compiled_code_takes_records_and_several_modules(on_torch):
    first = sa.to_torch(lambda record: {"pair": Pair(record.pairs[0].first * 2, 3.0)})
    second = sa.to_torch(lambda pair: Record([Pair(pair.first + pair.second, 0.0)]))
    f = torch.compile(lambda x: second(**first(x)), backend="aot_eager", fullgraph=True)
    out = f(Record([Pair(on_torch(sa.ones(2)).unwrap(), 1.0)]))
    assert (type(out), type(out.pairs), out.pairs[0].first.tolist()) == (Record, list, [5, 5])


def test_any_number_of_modules_compile():
    for count in range(10):
        module = sa.to_torch(lambda x, count=count: x + count)
        assert torch.compile(module, backend="eager", fullgraph=True)(torch.ones(())) == 1 + count


def test_compiled_code_is_broken_off_at_our_own_tensors():
    model, ids = Net(), torch.tensor([1, 2])
    module, expected = sa.to_torch(model), model(sa.tensor(ids), KEY)
    assert_same(sa.wrap(torch.compile(module, backend="eager")(ids, KEY)), expected)

    def block(ids):
        return sa.vmap(lambda row: row * 2)(model(sa.wrap(ids + 0), KEY)).unwrap() / 2

    assert_same(sa.wrap(torch.compile(block, backend="eager")(ids)), expected)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_model_whose_shapes_depend_on_values_runs_uncompiled(backend):
    compiled = torch.compile(sa.to_torch(lambda x: x[x > 0] * 2), backend=backend)
    assert [compiled(torch.tensor(x)).tolist() for x in ([1, -1], [2, 3])] == [[2], [4, 6]]


def test_arguments_take_the_names_in_the_annotations():
    class Centred(nn.Module):
        def __call__(self, x: Tensor[F32, Batch, int]):
            return x - x.mean(Batch)

    module, x = sa.to_torch(Centred()), torch.tensor([[1.0], [3.0]])
    assert module(x).tolist() == module(x=x.double()).tolist() == [[-1], [1]]
    with pytest.raises(sa.ShapeError, match="no axis is named Batch"):
        module(x[0])


def test_under_autocast_it_takes_what_pytorchs_layers_give(on_torch):
    model = torch.nn.Sequential(torch.nn.Linear(2, 4), sa.to_torch(nn.Linear(4, 3, key=KEY)))
    x = torch.rand(5, 2, device=on_torch.device)
    expected = model.to(x.device)(x)
    with torch.autocast(on_torch.device, torch.bfloat16):
        assert_same(sa.wrap(model(x)), sa.wrap(expected), tolerance=0.03)
        half = sa.wrap(x.bfloat16())
        assert (half**2).unwrap().dtype == half.exp().unwrap().dtype == torch.bfloat16


def test_torch_func_transforms_it():
    module, ids = sa.to_torch(Net()), torch.tensor([[1, 2], [3, 3]])

    def loss(weights, ids):
        return torch.func.functional_call(module, weights, (ids,)).sin().sum()

    each = torch.func.vmap(torch.func.grad(loss), (None, 0))
    found = each(dict(module.named_parameters()), ids)["table.weight"]
    expected = sa.vmap(lambda ids: sa.grad(lambda m: m(ids).sin().sum())(Net()))(sa.tensor(ids))
    assert_same(sa.wrap(found), expected.table.weight)
    with pytest.raises(IndexError, match="out of range"):
        each(dict(module.named_parameters()), -ids)


def test_copies_and_pickles_stand_alone():
    module, ids, file = sa.to_torch(Net()), torch.tensor([1, 2]), io.BytesIO()
    expected, twin = module(ids), copy.deepcopy(module)
    torch.save(module, file)
    del module
    assert twin(ids).equal(expected)
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=False)(ids).equal(expected)


def test_an_exported_lookup_does_not_wrap_a_negative_index(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    ids = torch.tensor([1, 2])
    program = torch.onnx.export(sa.to_torch(Net()), (ids,), input_names=["ids"], dynamo=True)
    program.save(tmp_path / "net.onnx")
    session = runtime.InferenceSession(tmp_path / "net.onnx")
    (out,) = session.run(None, {"ids": ids.numpy() + 3})
    assert_same(sa.tensor(out), Net()(sa.tensor([4, 5])))
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, {"ids": -ids.numpy()})


def test_refusals():
    class Clashing(Net):
        def __init__(self):
            self.training = sa.ones(1)

    with pytest.raises(ValueError, match="the path training"):
        sa.to_torch(Clashing())
    with pytest.raises(TypeError, match="a model or a function"):
        sa.to_torch({"w": sa.ones(1)})
    module = sa.to_torch(Net())
    module.unused = torch.nn.Parameter(torch.ones(3))
    with pytest.raises(sa.ShapeError, match="unused"):
        module(torch.tensor([1]))
