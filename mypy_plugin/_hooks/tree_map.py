"""The type of `sa.tree_map`, found by applying its function to the type of each tensor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mypy.nodes import ARG_POS, ConditionalExpr, LambdaExpr
from mypy.plugin import FunctionContext, FunctionSigContext
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    Type,
    TypeVarId,
    TypeVarTupleType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.trials import on_trial
from mypy_plugin._compat.types import any_type
from mypy_plugin._reporting.verdicts import judge, leave_unchecked
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.functions import apply
from mypy_plugin._solver.trees import TreeMapping
from mypy_plugin._types.decode import as_spec
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_tensor, members
from mypy_plugin._types.names import TENSOR
from shapely_ad._shapes.dims import Unknown
from shapely_ad._shapes.dtypes import F32, F64
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.values import ANY_TENSOR


def free_the_tree(encode: Encoder, ctx: FunctionSigContext) -> CallableType:
    """The type that is expected of the result says nothing of the tree that is given."""
    signature = ctx.default_signature
    function, *trees = signature.arg_types
    return signature.copy_modified(
        arg_types=[function, *[encode.instance("builtins.object")] * len(trees)],
        ret_type=any_type(),
        variables=[],
    )


def map_tree(encode: Encoder, ctx: FunctionContext) -> Type:
    site = Site(ctx.api, ctx.context)
    if not all(ctx.arg_types[:2]):
        return ctx.default_return_type
    if any(kind != ARG_POS for kinds in ctx.arg_kinds for kind in kinds):
        leave_unchecked(site, "tree_map", "the number of trees is not known")
        return ctx.arg_types[1][0] if ctx.arg_kinds[1] == [ARG_POS] else any_type()
    mapping = _Applying(site, encode, Argument(ctx.arg_types[0][0], ctx.args[0][0]))
    mapped = partial(mapping.of, ctx.arg_types[1][0], ctx.arg_types[2])
    result = judge(site, mapped, "tree_map: {}".format)
    return as_expected(site, result) if isinstance(result, Type) else any_type()


class _Applying(TreeMapping):
    def __init__(self, site: Site, encode: Encoder, function: Argument) -> None:
        super().__init__(site, encode)
        self._function = function
        self._trials: dict[tuple[Type, ...], Type | None] = {}
        self._checked: set[tuple[Type, ...]] = set()

    def leaf(self, tensor: Instance, partners: Sequence[Type]) -> Type:
        leaves = tensor, *partners
        if not self.in_record:
            return self._result(leaves)
        if len(set(leaves)) == 1 and self._keeps_any_shape(tensor.args[0], len(partners)):
            return tensor
        result = self._tried(leaves)
        if result is None and isinstance(self._function.expression, LambdaExpr):
            self._result(leaves)  # An op refuses the tensor, where a def may only be too narrow.
            return tensor
        # A class may know sizes that the type of a field does not, as Conv2d does of its filters.
        if result is None or _is_vague(tensor) or _is_vague(result):
            if result is not None and self._only_converts(tensor, result, len(partners)):
                return result
            unchecked(f"the function must keep the type of {self.site.show(tensor)}")
            return tensor
        return self._result(leaves)

    def keeps(self, typ: Type, partners: Sequence[Type]) -> bool:
        single, double = self.encode.element(F32), self.encode.element(F64)
        if any(partner != typ for partner in partners):
            unchecked("the trees must have the same shapes")
        on_double = self._tried(self._probes(double, len(partners)))
        return self._keeps_any_shape(single, len(partners)) and (
            on_double is None or on_double == self._probes(double, 0)[0]
        )

    def _keeps_any_shape(self, dtype: Type, partners: int) -> bool:
        """Whether the function gives back the type of any tensor of this dtype."""
        probes = self._probes(dtype, partners)
        return self._tried(probes) == probes[0] and self._result(probes) == probes[0]

    def _only_converts(self, tensor: Instance, result: Type, partners: int) -> bool:
        """Whether the function changes the dtype, and keeps any shape."""
        given = get_proper_type(result)
        if partners or not is_tensor(given):
            return False
        return self._tried(self._probes(tensor.args[0], 0)) == self._probes(given.args[0], 0)[0]

    def _probes(self, dtype: Type, partners: int) -> tuple[Type, ...]:
        anything = self.encode.instance("builtins.tuple", self.encode.instance("builtins.object"))
        name = TypeVarId(1, namespace="tree_map")
        axes = TypeVarTupleType("Leaf", "Leaf", name, anything, anything, any_type())
        return (self.encode.instance(TENSOR, dtype, UnpackType(axes)),) * (partners + 1)

    def _apply(self, leaves: tuple[Type, ...]) -> Type:
        return apply(self.site, self.encode, self._function, [Argument(leaf) for leaf in leaves])

    def _tried(self, leaves: tuple[Type, ...]) -> Type | None:
        if leaves not in self._trials:
            self._trials[leaves] = on_trial(self.site, partial(self._apply, leaves))
        return self._trials[leaves]

    def _result(self, leaves: tuple[Type, ...]) -> Type:
        """What the function gives, with what it finds reported."""
        result = self._tried(leaves)
        if result is None and _branches(self._function):
            unchecked("the function must suit each tensor in the branch that it takes")
            return self.encode.tensor(ANY_TENSOR)
        if leaves not in self._checked:
            self._checked.add(leaves)
            self._apply(leaves)
        if result is not None and any(isinstance(t, AnyType) for t in members(result)):
            unchecked("the function's result has no known type")
            result = None
        return self.encode.tensor(ANY_TENSOR) if result is None else result


def _is_vague(typ: Type) -> bool:
    proper = get_proper_type(typ)
    if is_tensor(proper):
        return any(isinstance(dim, Unknown) for dim in as_spec(proper).shape)
    return isinstance(proper, AnyType)


def _branches(function: Argument) -> bool:
    """As in `lambda w: w.T if w.ndim == 2 else w`, where no tensor meets both arms."""
    node = function.expression
    return isinstance(node, LambdaExpr) and isinstance(node.expr(), ConditionalExpr)
