"""The examples and the page that show each job on PyTorch and JAX."""

import os
import subprocess
import sys

import pytest

import shapely_ad as sa
from tests.checker.harness import CONFIG, errors, run_mypy
from tests.examples.support import EXAMPLES, load, run_script, source_of
from tests.project import test_docs

from .support import assert_same

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

PAGE = test_docs.ROOT / "docs" / "engines.md"
WITHOUT_PEERS = f"""{CONFIG}
[mypy-jax.*,optax.*,torch.*]
follow_imports = skip
ignore_missing_imports = True
"""


def test_a_typed_block_gets_our_gradients_and_learns(capsys):
    example = load("torch_block")
    given = [sa.random.normal(sa.random.key(0), shape) for shape in ((2, 3, 4), (4, 4), (4,))]
    leaves = [x.unwrap().requires_grad_() for x in sa.place(given, "torch")]
    example.pooled(*map(sa.wrap, leaves)).unwrap().sin().sum().backward()
    expected = sa.grad(lambda given: example.pooled(*given).sin().sum())(given)
    assert_same([sa.wrap(x.grad) for x in leaves], expected)
    example.main()
    assert float(capsys.readouterr().out.split()[-1].rstrip("%")) > 95


def test_mypy_catches_a_bug_in_the_block_and_passes_the_page(tmp_path):
    (tmp_path / "block.py").write_text(
        source_of("torch_block").replace("* x).sum(1)", "* x).sum(0)")
    )
    (tmp_path / "page.py").write_text("\n".join(lines := test_docs.program(PAGE)))
    found = errors(run_mypy(tmp_path, ".", config=WITHOUT_PEERS))
    marked = [number for number, line in enumerate(lines, 1) if "# error:" in line]
    assert [message.line for message in found if message.file == "page.py"] == marked
    (bug,) = (message for message in found if message.file == "block.py")
    assert bug.code == "return-value"


def test_the_page_runs(tmp_path):
    test_docs.test_code_runs(PAGE, tmp_path)


def test_a_model_that_pytorch_trains_comes_back(on_torch):
    shared, example = load("small_vit"), load("torch_module")
    model, batch = shared.fresh_model(), shared.digits(99)
    with torch._inductor.config.patch(compile_threads=1):
        trained = example.train(model, 30, on_torch.device, compiles=True)
    assert trained.cls_token.engine == "numpy"
    assert shared.loss(trained, *batch) < 0.7 * shared.loss(model, *batch)


def test_two_processes_give_the_weights_of_one_and_resume(tmp_path):
    example = load("torch_distributed")
    example.train(tmp_path / "one", steps=6, rank=0, processes=1)
    example.train(tmp_path / "two", steps=2, rank=0, processes=1)
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    launcher += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    script = [EXAMPLES / "torch_distributed.py", "--checkpoint", tmp_path / "two", "--steps", "5"]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, *launcher, *script]
    result = subprocess.run(command, env=loopback, capture_output=True, text=True, timeout=300)
    assert "trained steps 2 to 5" in result.stdout, result.stderr
    example.train(tmp_path / "two", steps=6, rank=0, processes=1)
    assert_same(sa.load(tmp_path / "two"), sa.load(tmp_path / "one"))


def test_two_devices_give_the_weights_of_one_and_resume(tmp_path):
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "cpu":
        pytest.skip("the example would take the GPUs")
    example = load("jax_sharded")
    example.train(tmp_path / "one", steps=5, devices=1)
    example.train(tmp_path / "two", steps=2, devices=2)
    result = run_script("jax_sharded.py", "--checkpoint", "two", "--steps", 5, cwd=tmp_path)
    assert "trained steps 2 to 5" in result.stdout, result.stderr
    assert_same(sa.load(tmp_path / "two"), sa.load(tmp_path / "one"))


def test_onnx_runtime_gives_our_outputs(tmp_path):
    pytest.importorskip("onnxruntime")
    assert load("onnx_export").run(tmp_path / "vit.onnx") < 1e-5
