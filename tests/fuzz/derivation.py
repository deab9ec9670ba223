"""Which lines of a program the values on a line derive from, by its syntax alone."""

import ast
import re
from collections import defaultdict

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_STATEMENTS = (ast.stmt, ast.ExceptHandler)
_VARIABLE = re.compile(r"v\d+")
_GLOBAL = re.compile(r"p\d+_v\d+")


class Derivation:
    """Lines are numbered from 0. A variable derives from every line that binds or may change it."""

    def __init__(self, lines):
        self._reads = defaultdict(set)
        self._sources = defaultdict(set)
        self._containers = set()
        self._deferred = set()  # The lines that run later than they are reached.
        for definition in ast.parse("\n".join(lines)).body:
            self._visit(definition, definition.name, depth=0)
        for number, names in self._reads.items():
            for name in names & self._containers:
                self._sources[name].add(number)

    def sources(self, numbers, is_settled=lambda number, name: False):
        """These lines and all that they derive from, other than by way of a settled value.

        A closure may read a variable after it was bound again, so to a closure none is settled.
        """
        found, pending = set(numbers), list(numbers)
        while pending:
            reader = pending.pop()
            for scope, name in self._reads[reader]:
                bindings = self._sources[scope, name]
                is_late = reader in self._deferred and len(bindings) > 1
                for number in bindings - found:
                    if is_late or not is_settled(number, name):
                        found.add(number)
                        pending.append(number)
        return found

    def _visit(self, statement, scope, depth):
        number = statement.lineno - 1
        inner = [n for n in ast.iter_child_nodes(statement) if isinstance(n, _STATEMENTS)]
        own = [n for n in ast.iter_child_nodes(statement) if n not in inner]
        for node in (part for child in own for part in ast.walk(child)):
            if isinstance(node, ast.Lambda) or depth > 1:
                self._deferred.add(number)
            if isinstance(node, ast.Name) and (key := _key(scope, node.id)):
                if isinstance(node.ctx, ast.Store):
                    self._sources[key].add(number)
                    self._note_container(statement, key)
                if isinstance(node.ctx, ast.Load) or isinstance(statement, ast.AugAssign):
                    self._reads[number].add(key)
        if isinstance(statement, _DEFINITIONS) and (key := _key(scope, statement.name)):
            self._sources[key] |= _interface(statement)
        for child in inner:
            self._visit(child, scope, depth + isinstance(statement, ast.FunctionDef))

    def _note_container(self, statement, key):
        value, annotation = (getattr(statement, part, None) for part in ("value", "annotation"))
        if isinstance(value, ast.List | ast.Dict) or (
            annotation and ast.unparse(annotation).startswith("list[")
        ):
            self._containers.add(key)


def _key(scope, name):
    if _GLOBAL.match(name):
        return None, name
    return (scope, name) if _VARIABLE.fullmatch(name) else None


def _interface(definition):
    """The lines that a use of a definition relies on: all of a class, or a function's ends."""
    first = min(node.lineno for node in (definition, *definition.decorator_list))
    if isinstance(definition, ast.ClassDef):
        return set(range(first - 1, definition.end_lineno))
    returns = (node for node in ast.walk(definition) if isinstance(node, ast.Return))
    return {*range(first - 1, definition.lineno), *(node.lineno - 1 for node in returns)}
