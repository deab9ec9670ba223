"""Which hook gets which name.

Only the first plugin to claim a name is asked about it, so this one claims no more than it needs.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from mypy.nodes import (
    Decorator,
    FuncDef,
    MypyFile,
    OverloadedFuncDef,
    SymbolNode,
    SymbolTableNode,
    TypeInfo,
    TypeVarExpr,
    Var,
)
from mypy.types import CallableType, Type, TypeVarType, get_proper_type

from mypy_plugin._compat.types import nested_types
from mypy_plugin._hooks import defaults, fields, operations, records, sequential, transforms
from mypy_plugin._hooks.aliases import Aliases
from mypy_plugin._hooks.annotations import Annotations, refuse_axis_subclass
from mypy_plugin._hooks.calls import Calls
from mypy_plugin._hooks.partials import PARTIAL, Partials
from mypy_plugin._hooks.user_rules import UserRules, rule_of
from mypy_plugin._hooks.values import ValueHooks
from mypy_plugin._reporting.guard import Hook, HookPair
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.identity import LibraryFunctions
from mypy_plugin._types.kinds import is_form, is_named_axis
from mypy_plugin._types.names import (
    ARITHMETIC,
    ATTACHMENT,
    CALLABLES,
    CSR,
    INIT,
    SEQUENTIAL,
    SHAPELESS,
    TENSOR,
    TRANSFORMED,
    WRITERS,
    in_library,
)
from mypy_plugin._types.scope import carries_sizes, is_generic_in_sizes, mentions_shapes, takes_dims
from mypy_plugin._user_rules.loading import RuleModules
from shapely_ad._shapes.rules import RULES

_NONE: HookPair = None, None
_OPERATORS = {
    f"{ARITHMETIC}.{name}": name for name in ("Add", "Sub", "Mul", "Div", "Given", "OrAny")
}
_OP_PREFIXES = {
    "_tensor": "",
    "_batches": "",
    "random": "random.",
    "linalg": "linalg.",
    "nn": "nn.",
    "sparse": "sparse.",
}


class Hooks:
    def __init__(
        self,
        lookup: Callable[[str], SymbolTableNode | None],
        module_named: Callable[[str], MypyFile | None],
        rule_modules: RuleModules,
    ) -> None:
        self._lookup = lookup
        self.encode = Encoder(lookup)
        self._annotations = Annotations(self.encode)
        self._values = ValueHooks(self.encode)
        self._rules = UserRules(self.encode, rule_modules)
        self._calls = Calls(self.encode, module_named, self._rules)
        self._library = LibraryFunctions(self.encode, module_named)
        self._partials = Partials(self.encode, self._library, self._calls.is_ours)
        own: HookPair = self._calls.hide_shapes, self._calls.match_shapes
        aliases = Aliases(self._library, self.for_function, own)
        self._user_call: HookPair = aliases.signature, aliases.call
        # Each is kept with the type that it was worked out from, which the daemon may replace.
        self._fields: dict[str, tuple[Type, Hook | None]] = {}
        self._shaped: dict[str, tuple[Type, bool]] = {}

    def for_annotation(self, fullname: str) -> Hook | None:
        if self._annotations.hands_back():
            return None
        if fullname in CALLABLES:
            return self._annotations.function
        if fullname in _OPERATORS:
            return partial(self._annotations.operator, _OPERATORS[fullname])
        node = self._node(fullname)
        if not isinstance(node, TypeVarExpr) and takes_dims(node):
            return partial(self._annotations.generic, fullname)
        if self._annotations.is_nested or in_library(fullname):
            return None
        # The variable of `def f[N: int]` has a full name, but is in no table.
        unlisted = node is None and not _is_local(fullname)
        return self._annotations.variable if unlisted or isinstance(node, TypeVarExpr) else None

    def for_base_class(self, fullname: str) -> Hook | None:
        base = self._node(fullname) if _may_have_shapes(fullname) else None
        if isinstance(base, TypeInfo) and is_named_axis(base):
            return partial(refuse_axis_subclass, base)
        return None

    def for_assigned_call(self, fullname: str) -> Hook | None:
        return defaults.record_field if fullname == defaults.DEFAULT else None

    def for_attribute(self, fullname: str) -> Hook | None:
        if hook := self._values.for_attribute(fullname):
            return hook
        if not _may_have_shapes(fullname):
            return None
        if fullname.startswith("shapely_ad._tensor."):
            op = f"Tensor.{fullname.rpartition('.')[2]}"
            node = self._node(fullname) if op in RULES else None
            is_property = isinstance(node, Decorator) and node.var.is_property
            return partial(operations.attribute, self.encode, op) if is_property else None
        if fullname.startswith("shapely_ad.nn.") and fullname.rpartition(".")[2].startswith("bias"):
            return partial(fields.bias, self.encode)
        node = self._node(fullname)
        if not isinstance(node, Var | Decorator | OverloadedFuncDef) or node.type is None:
            return None
        known = self._fields.get(fullname)
        if known is None or known[0] is not node.type:
            hook = fields.hook_for(self.encode, node.info, node.type)
            known = self._fields[fullname] = node.type, hook
        return known[1]

    def for_function(self, fullname: str) -> HookPair:
        if hook := self._values.for_function(fullname):
            return None, hook
        if fullname == PARTIAL:
            return None, self._partials.build
        if fullname in operations.BUILTINS:
            return None, partial(operations.call_builtin, self.encode, fullname)
        if not _may_have_shapes(fullname):
            return _NONE
        if _is_local(fullname):  # Only the hook can see its signature.
            return self._user_call
        node = self._node(fullname)
        if in_library(fullname):
            return self._library_function_hooks(fullname, node)
        if isinstance(node, TypeInfo) and node.typeddict_type is not None:
            computed = node.is_generic() and any(map(is_form, nested_types(node.typeddict_type)))
            return None, partial(records.build, self.encode, node) if computed else None
        if isinstance(node, TypeInfo):
            constructor = node.get("__init__" if node.tuple_type is None else "__new__")
            shaped = constructor is not None and self._is_shaped(fullname, constructor.node)
            return self._user_call if shaped or is_generic_in_sizes(node) else _NONE
        return self._user_call if self._is_shaped(fullname, node) else _NONE

    def _library_function_hooks(self, fullname: str, node: SymbolNode | None) -> HookPair:
        package, name = fullname.split(".")[1], fullname.rpartition(".")[2]
        if isinstance(node, FuncDef | Decorator) and node.info:  # Such as Tensor.relu, unbound.
            return self.for_method(f"{TENSOR}.{name}") if package == "_tensor" else _NONE
        if fullname == SEQUENTIAL:
            return None, sequential.keep_lambdas
        if package in _OP_PREFIXES:
            op = _OP_PREFIXES[package] + ("init." if fullname.startswith(INIT) else "") + name
            return self._op_hooks(op)
        return transforms.hooks_for(self.encode, name)

    def for_method(self, fullname: str) -> HookPair:
        owner, _, name = fullname.rpartition(".")
        if hook := self._values.for_method(fullname):
            return None, hook
        if owner == TENSOR:
            return self._op_hooks(f"Tensor.{name}")
        if owner in WRITERS:
            return self._op_hooks(f"Tensor.at.{name}")
        if owner == PARTIAL:
            return None, self._partials.call if name == "__call__" else None
        if owner == ATTACHMENT and name == "__call__":
            return None, self._rules.attach
        if owner == CSR:
            return self._op_hooks(f"sparse.CSR.{name}")
        if owner == TRANSFORMED and name == "__call__":
            return partial(transforms.hide_signature, self.encode), partial(
                transforms.call_transformed, self.encode
            )
        if not _may_have_shapes(owner):
            return _NONE
        if "@" in owner:  # A local class.
            return self._user_call
        info = self._node(owner)
        definer = info.get_containing_type_info(name) if isinstance(info, TypeInfo) else None
        # A class that is held in a field is called as a method, but under its own name.
        if (definer is None or isinstance(definer.names[name].node, TypeInfo)) and "." in fullname:
            return (
                self.for_function(fullname) if isinstance(self._node(fullname), TypeInfo) else _NONE
            )
        return _NONE if definer is None else self._inherited_hooks(definer, name)

    def _inherited_hooks(self, definer: TypeInfo, name: str) -> HookPair:
        if hook := self._values.for_method(f"{definer.fullname}.{name}"):
            return None, hook
        if definer.fullname == SEQUENTIAL and name == "__call__":
            return None, partial(sequential.call_layers, self.encode)
        if definer.fullname.startswith("shapely_ad.nn."):
            return self._op_hooks(f"nn.{definer.name}.{name}")
        node = definer.names[name].node
        if isinstance(node, OverloadedFuncDef) and not node.is_property:
            return None, self._calls.match_shapes if self._is_shaped(node.fullname, node) else None
        # The signature of a field such as `__call__: F` is seen only once F is filled in.
        is_open = isinstance(node, Var) and isinstance(get_proper_type(node.type), TypeVarType)
        # A class method that is called on its class sets the class's own variables.
        builds = isinstance(node, Decorator) and node.func.is_class and is_generic_in_sizes(definer)
        shaped = is_open or builds or self._is_shaped(f"{definer.fullname}.{name}", node)
        return self._user_call if shaped else _NONE

    def _op_hooks(self, op: str) -> HookPair:
        if op not in RULES:
            return _NONE
        return partial(operations.relax, self.encode, op), partial(operations.call, self.encode, op)

    def _node(self, fullname: str) -> SymbolNode | None:
        symbol = self._lookup(fullname)
        return None if symbol is None else symbol.node

    def _is_shaped(self, fullname: str, node: SymbolNode | None) -> bool:
        declared = _type_of(node)
        if declared is None:
            return False
        known = self._shaped.get(fullname)
        if known is None or known[0] is not declared:
            proper = get_proper_type(declared)
            sized = isinstance(proper, CallableType) and (
                carries_sizes(proper) or bool(rule_of(proper))
            )
            is_variable = isinstance(node, Var) and not in_library(fullname)
            is_alias = is_variable and bool(self._library.of_type(declared))
            shaped = sized or is_alias or mentions_shapes(declared)
            known = self._shaped[fullname] = declared, shaped
        return known[1]


def _may_have_shapes(fullname: str) -> bool:
    return fullname.partition(".")[0] not in SHAPELESS


def _is_local(fullname: str) -> bool:
    return "." not in fullname or "@" in fullname


def _type_of(node: SymbolNode | None) -> Type | None:
    return node.type if isinstance(node, Var | FuncDef | Decorator | OverloadedFuncDef) else None
