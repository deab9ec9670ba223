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
    Var,
)
from mypy.plugin import AttributeContext
from mypy.types import CallableType, Type, TypeVarType, get_proper_type

from mypy_plugin._compat.types import nested_types
from mypy_plugin._hooks import operations, sequential, transforms
from mypy_plugin._hooks.annotations import Annotations, record_default, refuse_axis_subclass
from mypy_plugin._hooks.calls import Calls
from mypy_plugin._hooks.values import ValueHooks
from mypy_plugin._reporting.guard import Hook, HookPair
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_bounded_by, is_form, is_named_axis
from mypy_plugin._types.names import (
    ARITHMETIC,
    CSR,
    INT,
    SEQUENTIAL,
    TENSOR,
    TRANSFORMED,
    in_library,
)
from mypy_plugin._types.scope import carries_sizes, mentions_shapes, takes_dims
from shapely_ad._shapes.rules import RULES

_NONE: HookPair = None, None
_OPERATORS = {
    f"{ARITHMETIC}.{name}": name for name in ("Add", "Sub", "Mul", "Div", "Given", "OrAny")
}
_OP_PREFIXES = {
    "_tensor": "",
    "_batches": "",
    "random": "random.",
    "nn": "nn.",
    "sparse": "sparse.",
}
# Nothing in these packages has a shape in its signature, and most calls go to them.
_SHAPELESS = frozenset(("builtins", "typing", "collections", "numpy", "os", "re", "pathlib"))


class Hooks:
    def __init__(
        self,
        lookup: Callable[[str], SymbolTableNode | None],
        module_named: Callable[[str], MypyFile | None],
    ) -> None:
        self._lookup = lookup
        self._encode = Encoder(lookup)
        self._annotations = Annotations(self._encode)
        self._values = ValueHooks(self._encode)
        self._calls = Calls(self._encode, module_named)
        self._user_call: HookPair = self._calls.hide_shapes, self._calls.match_shapes
        self._shaped: dict[str, tuple[Type, bool]] = {}

    def for_annotation(self, fullname: str) -> Hook | None:
        if self._annotations.hands_back() or not _may_have_shapes(fullname):
            return None
        if fullname in _OPERATORS:
            return partial(self._annotations.operator, _OPERATORS[fullname])
        if takes_dims(self._node(fullname)):
            return partial(self._annotations.generic, fullname)
        return None

    def for_base_class(self, fullname: str) -> Hook | None:
        base = self._node(fullname) if _may_have_shapes(fullname) else None
        if isinstance(base, TypeInfo) and is_named_axis(base):
            return partial(refuse_axis_subclass, base)
        return None

    def for_assigned_call(self, fullname: str) -> Hook | None:
        return record_default if fullname == f"{ARITHMETIC}.default" else None

    def for_attribute(self, fullname: str) -> Hook | None:
        if hook := self._values.for_attribute(fullname):
            return hook
        if not _may_have_shapes(fullname):
            return None
        if fullname.startswith("shapely_ad._tensor."):
            op = f"Tensor.{fullname.rpartition('.')[2]}"
            node = self._node(fullname) if op in RULES else None
            is_property = isinstance(node, Decorator) and node.var.is_property
            return partial(operations.attribute, self._encode, op) if is_property else None
        declared = _type_of(self._node(fullname))
        if declared is not None and any(map(is_form, nested_types(declared))):
            return self._work_out_attribute
        return None

    def _work_out_attribute(self, ctx: AttributeContext) -> Type:
        return self._encode.canonical(ctx.default_attr_type)

    def for_function(self, fullname: str) -> HookPair:
        if hook := self._values.for_function(fullname):
            return None, hook
        if fullname in operations.BUILTINS:
            return None, partial(operations.call_builtin, self._encode, fullname)
        if not _may_have_shapes(fullname):
            return _NONE
        if "." not in fullname:  # A local name, whose signature only the hook can see.
            return self._user_call
        node = self._node(fullname)
        if in_library(fullname):
            return self._library_function_hooks(fullname, node)
        if isinstance(node, TypeInfo):
            sized = any(is_bounded_by(variable, INT) for variable in node.defn.type_vars)
            constructor = node.get("__init__" if node.tuple_type is None else "__new__")
            shaped = constructor is not None and self._is_shaped(fullname, constructor.node)
            return self._user_call if sized or shaped else _NONE
        return self._user_call if self._is_shaped(fullname, node) else _NONE

    def _library_function_hooks(self, fullname: str, node: SymbolNode | None) -> HookPair:
        package, name = fullname.split(".")[1], fullname.rpartition(".")[2]
        if isinstance(node, FuncDef | Decorator) and node.info:  # Such as Tensor.relu, unbound.
            return self.for_method(f"{TENSOR}.{name}") if package == "_tensor" else _NONE
        if fullname == SEQUENTIAL:
            return None, sequential.keep_lambdas
        if package in _OP_PREFIXES:
            op = _OP_PREFIXES[package] + name
            return self._op_hooks(op)
        return transforms.hooks_for(self._encode, name)

    def for_method(self, fullname: str) -> HookPair:
        owner, _, name = fullname.rpartition(".")
        if hook := self._values.for_method(fullname):
            return None, hook
        if owner == TENSOR:
            return self._op_hooks(f"Tensor.{name}")
        if owner == CSR:
            return self._op_hooks(f"sparse.CSR.{name}")
        if owner == TRANSFORMED and name == "__call__":
            return partial(transforms.hide_signature, self._encode), partial(
                transforms.call_transformed, self._encode
            )
        info = self._node(owner) if _may_have_shapes(owner) else None
        definer = info.get_containing_type_info(name) if isinstance(info, TypeInfo) else None
        return _NONE if definer is None else self._inherited_hooks(definer, name)

    def _inherited_hooks(self, definer: TypeInfo, name: str) -> HookPair:
        if hook := self._values.for_method(f"{definer.fullname}.{name}"):
            return None, hook
        if definer.fullname == SEQUENTIAL and name == "__call__":
            return None, partial(sequential.call_layers, self._encode)
        if definer.fullname.startswith("shapely_ad.nn."):
            return self._op_hooks(f"nn.{definer.name}.{name}")
        node = definer.names[name].node
        if isinstance(node, OverloadedFuncDef) and not node.is_property:
            return None, self._calls.match_shapes if self._is_shaped(node.fullname, node) else None
        # The signature of a field such as `__call__: F` is seen only once F is filled in.
        is_open = isinstance(node, Var) and isinstance(get_proper_type(node.type), TypeVarType)
        shaped = is_open or self._is_shaped(f"{definer.fullname}.{name}", node)
        return self._user_call if shaped else _NONE

    def _op_hooks(self, op: str) -> HookPair:
        if op not in RULES:
            return _NONE
        return partial(operations.relax, self._encode, op), partial(
            operations.call, self._encode, op
        )

    def _node(self, fullname: str) -> SymbolNode | None:
        symbol = self._lookup(fullname)
        return None if symbol is None else symbol.node

    def _is_shaped(self, fullname: str, node: SymbolNode | None) -> bool:
        declared = _type_of(node)
        if declared is None:
            return False
        known = self._shaped.get(fullname)
        if known is None or known[0] is not declared:  # Under the daemon, signatures change.
            proper = get_proper_type(declared)
            sized = isinstance(proper, CallableType) and carries_sizes(proper)
            known = self._shaped[fullname] = declared, sized or mentions_shapes(declared)
        return known[1]


def _may_have_shapes(fullname: str) -> bool:
    return fullname.partition(".")[0] not in _SHAPELESS


def _type_of(node: SymbolNode | None) -> Type | None:
    return node.type if isinstance(node, Var | FuncDef | Decorator | OverloadedFuncDef) else None
