"""Each model of the zoo, at a small size, on each engine."""

import re

import pytest

import shapely_ad as sa
from shapely_ad._transforms.trees import leaves
from tests.examples import small_runs
from tests.examples.support import ZOO, load, run_script

from .support import assert_same

KEY = sa.random.key(0)


def ids(high, *shape):
    return sa.random.randint(KEY, shape, 0, high)


def floats(*shape, dtype=sa.F32):
    return sa.random.uniform(KEY, shape, dtype)


def llama(example):
    model = small_runs.small_llama(example)
    return model, lambda m: m(ids(11, 2), m(ids(11, 4), m.empty_caches())[1])


def bert(example):
    return small_runs.small_bert(example), lambda m: m(*example.padded([[1, 2, 3], [4]], 11))


def resnet(example):
    model = example.ResNet(example.Body(2, KEY), 5, KEY)
    return model, lambda m: example.loss(m, floats(4, 40, 36, 3), ids(5, 4))


def vit(example):
    config = example.Config(grid=2, patch=3, heads=2, head=4, hidden=5, classes=7, depth=1)
    return example.ViT(config, KEY), lambda m: m(floats(2, 6, 6, 3))


def whisper(example):
    model = example.Whisper(example.Config(11, 7, 13, 6, 3, 4, 17, 1, 1), KEY)
    return model, lambda m: m.decoder(ids(11, 4), m.encoder(floats(26, 7)))


def diffusion(example):
    model = sa.tree_map(lambda x: x + 0.01, example.UNet(KEY))  # Its last layer starts at zero.
    return model, lambda m: example.loss(m, floats(2, 8, 8, 1), ids(10, 2), KEY)


def lstm(example):
    model, beams = example.Writer(example.Vocab(9), KEY), example.Beam(3)
    return model, lambda m: example.beam_search(m, ids(9, 4), beams, 5)


def mixture_of_experts(example):
    example.EXPERTS = example.Expert(2)
    return example.Model(KEY), lambda m: example.loss(m, ids(256, 6, 8), ids(256, 6))


def recommender(example):
    example.ITEMS, example.USERS = example.Item(300), example.User(7)
    batch = example.generate(KEY)
    return example.Recommender(KEY), lambda m: m(batch)


def kalman(example):
    system = example.System(example.MOTION, example.SENSORS)
    noise = example.Noise(sa.ones((), sa.F64), sa.ones(3, sa.F64))
    return noise, lambda m: system.filter(m, floats(5, 3, dtype=sa.F64))


def gaussian_process(example):
    return example.Process(3), lambda m: m.predict(
        *example.generate(6, KEY), floats(2, 3, dtype=sa.F64)
    )


@pytest.mark.parametrize("name", ZOO)
def test_the_same_outputs(name, target):
    model, run = globals()[name](load(name))
    call = run if name == "mixture_of_experts" else target.at_once(run)
    assert_same(call(target(model)), run(model), target.engine)


@pytest.mark.parametrize("name", [name for name in ZOO if name != "mixture_of_experts"])
def test_no_tensor_stays_on_the_host_with_the_meta_device(name):
    torch = pytest.importorskip("torch")
    devices = set()

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            out = func(*args, **kwargs or {})
            devices.update(x.device.type for x in (*args, out) if isinstance(x, torch.Tensor))
            return out

    model, run = globals()[name](load(name))
    model = sa.place(model, "torch", "meta")
    with Watching():
        out = run(model)
        grads = sa.grad(lambda m: next(x for x in leaves(run(m)) if x.dtype != sa.I64).sum())(model)
    assert devices == {x.device for x in leaves(out)} == {"meta"}
    assert "meta" in {x.device for x in leaves(grads)}


def test_the_command_line_chooses_the_engine(target, tmp_path):
    def numbers(*options):
        result = run_script("gaussian_process.py", *options, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return [float(number) for number in re.findall(r"-?\d+\.\d+", result.stdout)]

    found = numbers("--engine", target.engine, "--device", target.device)
    assert found and found == pytest.approx(numbers(), rel=1e-4)
