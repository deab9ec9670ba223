"""Each layer imports only from those before it, and heavy packages load only when used."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = [
    "_shapes",
    "rules",
    "_warnings",
    "_interrupts",
    "_ir",
    "_ops",
    "_interpreters",
    "_program_ops",
    "_engines",
    "_tensor",
    "_annotations",
    "_transforms",
    "_control",
    "_files",
    "_graphs",
    "sparse",
    "_checkpoints",
    "random",
    "linalg",
    "_batches",
    "nn",
    "optim",
    "_tools",
]
PLUGIN_LAYERS = [
    "_compat",
    "_types",
    "_flow",
    "_reporting",
    "_solver",
    "_user_rules",
    "_hooks",
    "_review",
    "_library",
    "_plugin",
]


def imports(path):
    """The dotted name of everything that the files at `path` import, in any scope."""
    for file in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level <= 1, f"{file} leaves its package by a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layers_used_by(path, package="shapely_ad"):
    return {name.split(".")[1] for name in imports(path) if name.startswith(f"{package}.")}


def test_every_module_is_in_a_layer():
    found = {path.stem for path in (ROOT / "shapely_ad").iterdir()}
    assert found - {"__init__", "__pycache__", "py"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_earlier_ones(layer):
    assert layers_used_by(ROOT / "shapely_ad" / layer) <= set(LAYERS[: LAYERS.index(layer) + 1])


@pytest.mark.parametrize("layer", ["_transforms", "_control", "_graphs"])
def test_generic_code_knows_no_engine(layer):
    assert "_engines" not in layers_used_by(ROOT / "shapely_ad" / layer)


def test_shape_rules_are_plain_python():
    packages = {name.partition(".")[0] for name in imports(ROOT / "shapely_ad" / "_shapes")}
    assert packages - sys.stdlib_module_names <= {"shapely_ad", "typing_extensions"}


def test_the_plugin_uses_only_the_shape_rules():
    for layer in PLUGIN_LAYERS:
        assert layers_used_by(ROOT / "mypy_plugin" / layer) <= {"_shapes"}


def test_the_plugin_is_layered_too():
    found = {path.stem for path in (ROOT / "mypy_plugin").iterdir()}
    assert found - {"__init__", "__main__", "__pycache__", "py"} == set(PLUGIN_LAYERS)
    for place, layer in enumerate(PLUGIN_LAYERS):
        used = layers_used_by(ROOT / "mypy_plugin" / layer, "mypy_plugin")
        assert used <= set(PLUGIN_LAYERS[: place + 1]), layer


def loaded_by(statement):
    code = f"{statement}; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_importing_the_library_loads_nothing_heavy():
    heavy = {"numba", "llvmlite", "scipy", "mypy", "safetensors", "pydantic_core"}
    assert not loaded_by("import shapely_ad") & heavy


def test_loading_the_plugin_loads_nothing_heavy():
    loaded = loaded_by("import mypy_plugin; mypy_plugin.plugin('2.0')")
    assert not loaded & {"shapely_ad", "numpy", "numba", "scipy", "pygls"}


def test_the_hooks_load_without_the_library_which_still_works_afterwards():
    hooks = (
        "from mypy_plugin._library import defer_library; defer_library(); "
        "import mypy_plugin._hooks.dispatch, mypy_plugin._review.review"
    )
    assert not loaded_by(hooks) & {"numpy", "shapely_ad.nn"}
    used = "from shapely_ad import nn, ones; assert nn.LayerNorm(2)(ones((2,))).shape == (2,)"
    assert "numpy" in loaded_by(f"{hooks}; {used}")
