"""Running the listed rule modules, and no other module of the project."""

from __future__ import annotations

import builtins
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from mypy_plugin._types.names import LIBRARY
from mypy_plugin._user_rules.listing import SECTION, Listing

_ALLOWED = frozenset((*sys.stdlib_module_names, LIBRARY, "typing_extensions"))
# Dataclasses look a class's module up by name. Under its own, it could hide one that mypy needs.
_PREFIX = "<shape rules>."


class RuleFault(Exception):
    """A rule cannot be found, or has failed. Its message is for the user."""


class RuleModules:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._modules: dict[str, ModuleType] = {}
        self._faults: dict[str, str] = {}

    def rule(self, fullname: str) -> Callable[..., object]:
        name, _, function = fullname.rpartition(".")
        if self._listing.problem is not None:
            raise RuleFault(f"cannot load the shape rule {fullname}: {self._listing.problem}")
        if name not in self._listing.sources:
            raise RuleFault(
                f"mypy does not run the shape rule {fullname}, since its module is not listed. "
                f'Add rules = ["{name}"] under [tool.{SECTION}] in pyproject.toml, or rules = '
                f"{name} under [{SECTION}] in mypy.ini"
            )
        if name not in self._faults:
            try:
                found = getattr(self._module(name), function)
            except (Exception, SystemExit) as error:
                cause = self.describe(error)
                self._faults[name] = f"cannot load the shape rules of {name}: {cause}"
            else:
                if not callable(found):
                    raise RuleFault(f"the shape rule {fullname} is not a function")
                return found  # type: ignore[no-any-return]
        raise RuleFault(self._faults[name])

    def describe(self, error: BaseException) -> str:
        """An exception on one line, with the last place in a rule module that it came through."""
        files = set(map(str, self._listing.paths.values()))
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in files]
        place = f", at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
        return " ".join(f"{type(error).__name__}: {error}".split())[:300] + place

    def _module(self, name: str) -> ModuleType:
        """A listed module, or else an empty package on the way to one."""
        if name in self._modules:
            return self._modules[name]
        module = self._modules[name] = ModuleType(_PREFIX + name)
        parent, _, child = name.rpartition(".")
        try:
            if name in self._listing.sources:
                self._run(name, module)
        except BaseException:
            del self._modules[name]
            raise
        if parent:
            setattr(self._module(parent), child, module)
        return module

    def _run(self, name: str, module: ModuleType) -> None:
        if (source := self._listing.sources[name]) is None:
            raise ModuleNotFoundError(f"there is no file for {name}. Add its folder to mypy_path")
        path = self._listing.paths[name]
        module.__file__ = str(path)
        module.__package__ = name if path.stem == "__init__" else name.rpartition(".")[0]
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        sys.modules[module.__name__] = module
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))

    def _import(
        self,
        name: str,
        names: Mapping[str, object] | None = None,
        local_names: object = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """An edit to any other module would go unseen by mypy's cache."""
        if level:
            name = resolve_name("." * level + name, str((names or {}).get("__package__")))
        listed, package = self._listing.sources, name.partition(".")[0]
        wanted = [f"{name}.{item}" for item in fromlist or ()]
        if name not in listed and package in _ALLOWED:
            return __import__(name, fromlist=fromlist or ())
        if name not in listed and not (wanted and all(module in listed for module in wanted)):
            raise ImportError(
                f"a rule module may import only the standard library, {LIBRARY} and other listed "
                f"modules, not {name}. Keep the rules in a module of their own"
            )
        for module in filter(listed.__contains__, [name, *wanted]):
            self._module(module)
        return self._module(name if fromlist else package)
