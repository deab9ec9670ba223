"""The language server under random edits, renames, deletions and branch switches.

Now and then, and at the end, its errors must equal those of a `check` with no cache, and its hints
those of a new server. A crash, a hang or a difference ends the run with a failure.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from editor_client import COMMAND, Server, running_server

# Each module may import those before it, in any of these ways.
MODULES = ["pk/base.py", "pk/layers.py", "pk/model.py", "parts/head.py", "utils.py", "train.py"]
IMPORTS = [
    "from {module} import make as source",
    "import {module}\nsource = {module}.make",
    "from {package} import {stem}\nsource = {stem}.make",
]
TEMPLATE = """\
import shapely_ad as sa
{imported}

class Layer(sa.nn.Module):
    def __init__(self) -> None:
        self.weight = sa.zeros(({field}, 2))

def make() -> sa.Tensor[sa.F32, 2, {result}]:
    x = source() @ Layer().weight
    return x @ sa.ones((2, {local}))

shown = make().{op}
"""
SIZES = "field", "result", "local"
ACTIONS = {"edit": 70, "half type": 8, "save": 6, "reopen": 4, "write": 6}
ACTIONS |= {"rename": 2, "delete": 2, "switch branch": 2}


class Soak:
    def __init__(self, server: Server, root: Path, seed: int) -> None:
        self._server, self._root, self._random = server, root, random.Random(seed)
        self._holes = {name: self._new_holes(name) for name in MODULES}
        self._open: dict[str, str] = {}
        (root / "pk").mkdir()
        (root / "pk" / "__init__.py").touch()
        (root / "parts").mkdir()
        for name in MODULES:
            self._write(name)
        for name in MODULES[-3:]:
            self._reopen(name)

    def step(self) -> str:
        [action] = self._random.choices(list(ACTIONS), list(ACTIONS.values()))
        name, shown = self._random.choice(MODULES), self._random.choice(list(self._open))
        path = self._root / name
        match action:
            case "edit":
                self._type(shown, self._mutated(shown))
            case "half type":
                self._type(shown, self._text(shown) + "def half(")
            case "save":
                (self._root / shown).write_text(self._text(shown))
            case "reopen":
                self._reopen(name)
            case "write":
                path.write_text(self._mutated(name))
            case "rename":  # Away, or back.
                for old, new in (path, path.with_suffix(".old")), (path.with_suffix(".old"), path):
                    if old.exists():
                        old.replace(new)
                        break
            case "delete":
                path.unlink(missing_ok=True)
            case "switch branch":
                for name in MODULES:
                    (self._root / name).unlink(missing_ok=True)
                    self._holes[name] = self._new_holes(name)
                    if self._random.random() < 0.9:
                        self._write(name)
        if self._random.random() < 0.8:  # Or else the next step comes while mypy is busy.
            self._server.hints(self._root / self._random.choice(list(self._open)))
        return action

    def compare(self, cache: Path | None) -> int:
        """Save every buffer, and give the number of errors on which all agree."""
        for name in self._open:
            self._type(name, self._text(name))
            self._write(name)
        files = [self._root / name for name in self._open]
        hints = [self._server.hints(file) for file in files]
        errors = sorted(
            (name, found["range"]["start"]["line"] + 1, found["message"].partition("\n")[0])
            for name, file in zip(self._open, files, strict=True)
            for found in self._server.diagnostics[file.as_uri()]
            if found["severity"] == 1
        )
        with tempfile.TemporaryDirectory() as temporary:
            copy = Path(temporary, "project").resolve()
            shutil.copytree(self._root, copy, ignore=shutil.ignore_patterns(".mypy_cache"))
            if cache:
                shutil.copytree(cache, copy / ".mypy_cache")
            command = [*COMMAND, "check", "--format", "json", *self._open]
            report = json.loads(subprocess.run(command, cwd=copy, stdout=subprocess.PIPE).stdout)
            with running_server(copy) as fresh:
                for name, text in self._open.items():
                    fresh.open(copy / name, text)
                expected_hints = [fresh.hints(copy / name) for name in self._open]
        expected = sorted(
            (found["path"], found["line"], found["message"])
            for found in report["diagnostics"]
            if found["path"] in self._open and found["severity"] == "error"
        )
        if (errors, hints) != (expected, expected_hints):
            sys.exit(f"the server has\n{errors}\n{hints}\nand not\n{expected}\n{expected_hints}")
        return len(errors)

    def _new_holes(self, name: str) -> dict[str, object]:
        choose = self._random.choice
        imported = "def source() -> sa.Tensor[sa.F32, 2, 3]: return sa.ones((2, 3))"
        if earlier := MODULES[: MODULES.index(name)]:
            module = choose(earlier).removesuffix(".py").replace("/", ".")
            package, _, stem = module.rpartition(".")
            form = choose(IMPORTS if package else IMPORTS[:2])
            imported = form.format(module=module, package=package, stem=stem)
        sizes = {hole: choose([3, 3, 3, self._random.randrange(4, 10**6)]) for hole in SIZES}
        return {"imported": imported, "op": choose(["T", "sum(1)", "sum(2)"]), **sizes}

    def _mutated(self, name: str) -> str:
        [hole] = self._random.choices(["imported", "op", *SIZES], [1, 5, 5, 5, 10])
        self._holes[name][hole] = self._new_holes(name)[hole]
        return self._text(name)

    def _text(self, name: str) -> str:
        return TEMPLATE.format_map(self._holes[name])

    def _write(self, name: str) -> None:
        (self._root / name).write_text(self._text(name))

    def _type(self, name: str, text: str) -> None:
        self._open[name] = text
        self._server.change(self._root / name, text)

    def _reopen(self, name: str) -> None:
        if name not in self._open:
            self._open[name] = self._text(name)
            self._server.open(self._root / name, self._open[name])
        if len(self._open) > 3:
            del self._open[oldest := next(iter(self._open))]
            self._server.close(self._root / oldest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--comparisons", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a .mypy_cache of the library, to start from")
    args = parser.parse_args()
    if not 0 < args.comparisons <= args.steps:
        parser.error("give at least one comparison, and no more than there are steps")
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary).resolve()
        if args.cache:
            shutil.copytree(args.cache, root / ".mypy_cache")
        with running_server(root, "--all-errors") as server:
            soak, done = Soak(server, root, args.seed), Counter[str]()
            sizes, errors, longest = [], 0, 0.0
            for step in range(1, args.steps + 1):
                start = time.perf_counter()
                done[soak.step()] += 1
                longest = max(longest, time.perf_counter() - start)
                if step % max(1, args.steps // 10) == 0:
                    sizes.append(server.megabytes())
                if (args.steps - step) % (args.steps // args.comparisons) == 0:
                    errors += soak.compare(args.cache)
    print(", ".join(f"{action}: {count}" for action, count in done.most_common()))
    print(f"longest step: {longest:.1f} s; errors compared: {errors}, all equal")
    print(f"MiB: {', '.join(f'{size:.0f}' for size in sizes)}")


if __name__ == "__main__":
    main()
