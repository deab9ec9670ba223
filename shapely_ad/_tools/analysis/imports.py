"""Reading imports, and walking their graph."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from shapely_ad._tools.analysis.disk import Stamp, stamp
from shapely_ad._tools.analysis.messages import source_on_disk

Imports = Mapping[str, Sequence[str]]

_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from +(\.*)([\w.]*) +import\b *(\([^)]*|[^\n;]+)|import +([^\n;]+))", re.M
)
_LISTED = re.compile(r"(?:^|[,(])\s*(\w[\w.]*)")


class Import(NamedTuple):
    name: str
    level: int
    """The number of dots before a relative name."""

    @property
    def top(self) -> str:
        return self.name.partition(".")[0]

    def absolute(self, package: str) -> str:
        if self.level == 0:
            return self.name
        return ".".join(filter(None, (package.rsplit(".", self.level - 1)[0], self.name)))


def dependencies(imports: Imports, start: str) -> list[str]:
    """`start` and all that it needs, each after what it imports, unless they form a cycle."""
    order: list[str] = []
    seen, stack = {start}, [(start, iter(imports.get(start, ())))]
    while stack:
        name = next((name for name in stack[-1][1] if name not in seen), None)
        if name is None:
            order.append(stack.pop()[0])
        else:
            seen.add(name)
            stack.append((name, iter(imports.get(name, ()))))
    return order


def dependents(imports: Imports, names: Iterable[str]) -> set[str]:
    """`names` and all that needs one of them."""
    importers: dict[str, list[str]] = defaultdict(list)
    for importer, imported in imports.items():
        for name in imported:
            importers[name].append(importer)
    found = set(names)
    pending = list(found)
    while pending:
        fresh = set(importers[pending.pop()]) - found
        found |= fresh
        pending.extend(fresh)
    return found


def imports_in(text: str) -> tuple[Import, ...]:
    """Whatever may be a module in the text's imports. It need not parse."""
    found: list[Import] = []
    for dots, module, members, modules in _IMPORT.findall(text):
        listed = _LISTED.findall(re.sub("#.*", "", members or modules))
        if members:
            listed = [module, *(f"{module}.{name}".lstrip(".") for name in listed)]
        found += (Import(name, len(dots)) for name in listed)
    return tuple(dict.fromkeys(found))


def imports_of_file(path: str) -> tuple[Import, ...]:
    return _imports_of_file(path, stamp(path))


@lru_cache(maxsize=4096)
def _imports_of_file(path: str, seen: Stamp) -> tuple[Import, ...]:
    return imports_in(source_on_disk(path).text)
