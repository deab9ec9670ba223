"""What the plugin adds to mypy's time: on a large package without tensors, and on model code."""

import argparse
import ast
import importlib.util
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

GPT2 = Path(__file__).parents[1] / "examples" / "gpt2.py"
MODEL_PARTS = {"Config", "Attention", "Block", "GPT2", "loss"}
SETTINGS = "[mypy]\nallow_redefinition = True\nignore_missing_imports = True\n"


def run_mypy(folder: Path, target: str, plugin: bool) -> tuple[float, str]:
    """The CPU seconds and the output of one run, with nothing cached."""
    (folder / "mypy.ini").write_text(SETTINGS + "plugins = mypy_plugin\n" * plugin)
    shutil.rmtree(folder / ".mypy_cache", ignore_errors=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(
        [sys.executable, "-m", "mypy", target], cwd=folder, capture_output=True, text=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode > 1:
        sys.exit(f"mypy failed on {target}:\n{result.stdout}{result.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, result.stdout


def compare(label: str, folder: Path, target: str, rounds: int) -> tuple[str, str]:
    """Print the least time of each, and give the outputs without and with the plugin."""
    runs = [[run_mypy(folder, target, plugin) for plugin in (False, True)] for _ in range(rounds)]
    (plain, plain_output), (ours, our_output) = map(min, zip(*runs, strict=True))
    print(
        f"{label:44} {plain:7.2f} s {ours:7.2f} s {ours - plain:+7.2f} s {ours / plain - 1:+6.0%}"
    )
    return plain_output, our_output


def model_code() -> str:
    """The GPT-2 example's model alone, in which nearly every line has tensor ops."""
    source = GPT2.read_text()
    body = ast.parse(source).body
    end = max(n.end_lineno or 0 for n in body if getattr(n, "name", "") in MODEL_PARTS)
    return "".join(source.splitlines(keepends=True)[:end])


def count_lines(folder: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--package", default="_pytest", help="an installed, typed package")
    args = parser.parse_args()
    print(f"{'CPU time':44} {'mypy':>9} {'+ plugin':>9} {'added':>9}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        spec = importlib.util.find_spec(args.package)
        if spec is None or spec.origin is None:
            parser.error(f"{args.package} is not installed")
        copy = Path(shutil.copytree(Path(spec.origin).parent, folder / args.package))
        label = f"{args.package}, {count_lines(copy):,} lines without tensors"
        plain, ours = compare(label, folder, args.package, args.rounds)
        if plain != ours:
            sys.exit("the plugin changed mypy's messages")

        code = model_code()
        (models := folder / "models").mkdir()
        for lines in (2_500, 10_000, 40_000):
            for number in range(-(-lines // code.count("\n"))):
                (models / f"model_{number}.py").write_text(code)
            label = f"{count_lines(models):,} lines of model code"
            _, ours = compare(label, folder, "models", args.rounds)
            if "Success" not in ours:
                sys.exit(ours)


if __name__ == "__main__":
    main()
