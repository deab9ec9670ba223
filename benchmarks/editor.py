"""The language server under edits to an example model: its latency, and its memory over time.

Every function of the model is edited in turn, a few times over as in typing. An edit is timed from
its notification until its diagnostics and its hints have arrived, and both must show that edit.
"""

import argparse
import ast
import itertools
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from editor_client import Server, running_server

EXAMPLES = Path(__file__).parents[1] / "examples"
CONFIG = "[mypy]\nstrict = True\nallow_redefinition = True\nignore_missing_imports = True\n"
KINDS = "within a function", "to a signature"
EDITS_PER_FUNCTION = 4
# A fast typist's pause between keys.
PAUSE_SECONDS = 0.1


class Edit(NamedTuple):
    text: str
    size: int
    """No other edit has this size, and a fresh answer must show it."""
    is_wrong: bool


_sizes = itertools.count(10_000)


def edited(source: str, function: ast.FunctionDef, kind: str) -> Edit:
    size, lines = next(_sizes), source.split("\n")
    added = [f"spare = sa.zeros(({size},))" if kind == KINDS[0] else "spare = spares[0]"]
    added += ["spare.sum(1)"] * (size % 3 == 0)
    last = function.body[-1]
    lines[last.lineno - 1 : last.lineno - 1] = [" " * last.col_offset + line for line in added]
    if kind == KINDS[1]:
        line, column = _end((function.args.defaults or function.args.args)[-1])
        parameter = f", *spares: sa.Tensor[sa.F32, {size}]"
        lines[line - 1] = lines[line - 1][:column] + parameter + lines[line - 1][column:]
    return Edit("\n".join(lines), size, is_wrong=len(added) > 1)


def _end(node: ast.arg | ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def edits(source: str, kind: str) -> Iterator[Edit]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef) and (kind == KINDS[0] or node.args.args):
            yield from (edited(source, node, kind) for _ in range(EDITS_PER_FUNCTION))


def timed(server: Server, file: Path, edit: Edit) -> float:
    start = time.perf_counter()
    server.change(file, edit.text)
    hints = server.hints(file)
    seconds = time.perf_counter() - start
    diagnostics = server.diagnostics[file.as_uri()]
    is_fresh = any(str(edit.size) in hint["label"] for hint in hints)
    if not is_fresh or bool(diagnostics) != edit.is_wrong:
        sys.exit(f"a wrong answer to edit {edit.size}: {diagnostics}")
    return seconds


def measure_latency(server: Server, file: Path, source: str, kind: str) -> None:
    times = []
    for edit in edits(source, kind):
        time.sleep(PAUSE_SECONDS)
        times.append(1e3 * timed(server, file, edit))
    median, slow = statistics.median(times), statistics.quantiles(times, n=10)[-1]
    print(f"{len(times)} edits {kind}: median {median:.0f} ms, 90th percentile {slow:.0f} ms")


def measure_memory(server: Server, file: Path, source: str, count: int) -> None:
    endless = (edit for kind in itertools.cycle(KINDS) for edit in edits(source, kind))
    sizes = [server.megabytes()]
    for done, edit in enumerate(itertools.islice(endless, count), 1):
        timed(server, file, edit)
        if done % max(1, count // 10) == 0:
            sizes.append(server.megabytes())
    print(f"MiB over {count} more edits: {', '.join(f'{size:.1f}' for size in sizes)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="llama", help="a module of examples/ (default: llama)")
    parser.add_argument("--memory-edits", type=int, default=1000, metavar="N")
    args = parser.parse_args()
    if not (EXAMPLES / f"{args.model}.py").exists():
        parser.error(f"there is no examples/{args.model}.py")
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(EXAMPLES, Path(temporary, "examples").resolve())
        (folder / "mypy.ini").write_text(CONFIG)
        file = folder / f"{args.model}.py"
        source = file.read_text(encoding="utf-8")
        for cache in ("no cache", "a cache"):
            with running_server(folder) as server:
                start = time.perf_counter()
                server.open(file, source)
                if not server.hints(file):
                    sys.exit(f"the server gave no hints: {server.diagnostics}")
                print(f"first hints, with {cache}: {time.perf_counter() - start:.1f} s", flush=True)
                if cache == "a cache":
                    for kind in KINDS:
                        measure_latency(server, file, source, kind)
                    if args.memory_edits > 0:
                        measure_memory(server, file, source, args.memory_edits)


if __name__ == "__main__":
    main()
