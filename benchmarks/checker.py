"""What the plugin adds to mypy's time: on a large package without tensors, and on model code."""

import argparse
import ast
import importlib.util
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

GPT2 = Path(__file__).parents[1] / "examples" / "gpt2.py"
MODEL_PARTS = {"Config", "Attention", "Block", "GPT2", "loss"}
COUNTER = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
SETTINGS = "[mypy]\nallow_redefinition = True\nignore_missing_imports = True\n"


def run_mypy(folder: Path, target: str, plugin: bool, counted: bool) -> tuple[float, str]:
    """The CPU seconds, or billions of instructions, and the output of a run with nothing cached."""
    (folder / "mypy.ini").write_text(SETTINGS + "plugins = mypy_plugin\n" * plugin)
    shutil.rmtree(folder / ".mypy_cache", ignore_errors=True)
    command = [*COUNTER * counted, sys.executable, "-m", "mypy", target]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode > 1:
        sys.exit(f"mypy failed on {target}:\n{result.stdout}{result.stderr}")
    if counted:
        [count] = re.findall(r"I +refs: +([\d,]+)", result.stderr)
        return int(count.replace(",", "")) / 1e9, result.stdout
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, result.stdout


def compare(label: str, folder: Path, target: str, args: argparse.Namespace) -> tuple[str, str]:
    """Print the least cost of each, and give the outputs without and with the plugin."""
    runs = [
        [run_mypy(folder, target, plugin, args.instructions) for plugin in (False, True)]
        for _ in range(1 if args.instructions else args.rounds)
    ]
    (plain, plain_output), (ours, our_output) = map(min, zip(*runs, strict=True))
    print(f"{label:44} {plain:9.2f} {ours:9.2f} {ours - plain:+9.2f} {ours / plain - 1:+7.1%}")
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
    parser.add_argument(
        "--instructions", action="store_true", help="count with Valgrind: slower, but free of noise"
    )
    args = parser.parse_args()
    if args.instructions and shutil.which(COUNTER[0]) is None:
        parser.error("--instructions needs Valgrind")
    unit = "Billions of instructions" if args.instructions else "CPU seconds"
    print(f"{unit:44} {'mypy':>9} {'+ plugin':>9} {'added':>9}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        spec = importlib.util.find_spec(args.package)
        if spec is None or spec.origin is None:
            parser.error(f"{args.package} is not installed")
        copy = Path(shutil.copytree(Path(spec.origin).parent, folder / args.package))
        label = f"{args.package}, {count_lines(copy):,} lines without tensors"
        plain, ours = compare(label, folder, args.package, args)
        if plain != ours:
            sys.exit("the plugin changed mypy's messages")

        code = model_code()
        (models := folder / "models").mkdir()
        for lines in (2_500, 10_000, 40_000):
            for number in range(-(-lines // code.count("\n"))):
                (models / f"model_{number}.py").write_text(code)
            label = f"{count_lines(models):,} lines of model code"
            _, ours = compare(label, folder, "models", args)
            if "Success" not in ours:
                sys.exit(ours)


if __name__ == "__main__":
    main()
