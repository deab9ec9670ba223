"""The types of `scan`, `cond`, `while_loop` and `eval_shape`, by calling their functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from mypy.nodes import ARG_POS, LambdaExpr
from mypy.plugin import FunctionContext, FunctionSigContext
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    TupleType,
    Type,
    UninhabitedType,
    get_proper_type,
)

from mypy_plugin._compat.calling import written_arguments
from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.trials import on_trial
from mypy_plugin._compat.types import (
    any_type,
    has_instance,
    is_subtype_covariantly,
    make_simplified_union,
    remove_instance_last_known_values,
)
from mypy_plugin._reporting.verdicts import judge
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.functions import apply, signature_of, spread_out
from mypy_plugin._solver.leaves import Leaves, displayed, with_keys
from mypy_plugin._solver.trees import EachTensor, TreeMapping
from mypy_plugin._types.decode import as_spec, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_tensor
from mypy_plugin._types.names import INDEX
from mypy_plugin._types.written import argument_value
from shapely_ad._shapes.dtypes import IndexInto, decay
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.rules import control
from shapely_ad._shapes.values import Spec, join, join_dtypes

NAMES = frozenset(("scan", "cond", "while_loop", "eval_shape"))
_LEFT_TO_HOOK = frozenset(("f", "init", "pred", "if_true", "if_false", "keep_going", "body"))


def free_the_arguments(encode: Encoder, ctx: FunctionSigContext) -> CallableType:
    """Leave the functions and the trees to the hook, so that one mistake is one error."""
    signature, anything = ctx.default_signature, encode.instance("builtins.object")
    return signature.copy_modified(
        arg_types=[
            anything if name in _LEFT_TO_HOOK else declared
            for name, declared in zip(signature.arg_names, signature.arg_types, strict=True)
        ],
        ret_type=any_type(),
        variables=[],
    )


def call(encode: Encoder, name: str, ctx: FunctionContext) -> Type:
    site = Site(ctx.api, ctx.context)
    count = {"cond": 3, "eval_shape": 1}.get(name, len(ctx.args))
    given = [
        Argument(types[0], nodes[0]) if types else None
        for types, nodes in zip(ctx.arg_types[:count], ctx.args[:count], strict=True)
    ]
    if None in given[:3]:  # mypy reports the missing argument.
        return ctx.default_return_type

    def rule() -> Type:
        if any(kind.is_star() for kinds in ctx.arg_kinds[:count] for kind in kinds):
            raise Undecidable("the functions and the trees are not passed one by one")
        rest = [a for a in written_arguments(ctx) if a.expression in ctx.args[-1]]
        operands = spread_out(rest) if count < len(ctx.args) else []
        typed: Type = getattr(_Control(site, encode), name)(*given, *operands)
        return typed

    result = judge(site, rule, f"{name}: {{}}".format)
    return as_expected(site, result) if isinstance(result, Type) else any_type()


class _Control:
    """A method for each of `NAMES`, which takes that function's arguments."""

    def __init__(self, site: Site, encode: Encoder) -> None:
        self._site = site
        self._encode = encode

    def scan(
        self, f: Argument, init: Argument, xs: Argument, length: Argument | None, reverse: object
    ) -> Type:
        site, encode = self._site, self._encode

        def lower(spec: Spec) -> Type:
            if not spec.shape and rows.in_record:  # Its type may stand for a stack of records.
                raise ShapeError
            return encode.tensor(control.one_step(spec) if spec.shape else spec)

        rows = EachTensor(site, encode, lower)
        x = rows.of(self._given(f, 1, xs))
        leaves = Leaves(site, encode, "the tensors of xs must share their leading axis")
        steps = control.scan_length(
            leaves.of(xs, in_records=not rows.is_lost),
            length and argument_value(site, length.type, length.expression),
        )

        def step(carry: Type) -> Argument:
            return self._called(f, [Argument(carry), Argument(x)])

        carry = self._settled(self._given(f, 0, init), lambda c: self._item(step(c), 0).type)
        out = step(carry)
        control.check_step_result(argument_value(site, out.type, out.expression))
        self._check_carry("scan", init, self._item(out, 0))
        stacked = EachTensor(site, encode, lambda y: encode.tensor(control.all_steps(y, steps)))
        y = self._known(with_keys(site, encode, self._item(out, 1)), "y")
        return encode.tuple([carry, stacked.of(y)])

    def while_loop(self, keep_going: Argument, body: Argument, init: Argument) -> Type:
        def step(carry: Type) -> Argument:
            return self._called(body, [Argument(carry)])

        carry = self._settled(self._given(body, 0, init), lambda carry: step(carry).type)
        pred = self._called(keep_going, [Argument(carry)])
        control.check_predicate("while_loop", as_value(pred.type))
        self._check_carry("while_loop", init, step(carry))
        return carry

    def cond(
        self, pred: Argument, if_true: Argument, if_false: Argument, *operands: Argument
    ) -> Type:
        site, encode = self._site, self._encode
        control.check_predicate("cond", as_value(pred.type))
        outs = [self._called(f, self._operands(f, operands)) for f in (if_true, if_false)]
        leaves = Leaves(site, encode, "both branches must give the same tree")
        control.check_branches(*leaves.side_by_side(*outs))
        first, second = (with_keys(site, encode, out) for out in outs)
        if any(isinstance(get_proper_type(typ), AnyType) for typ in (first, second)):
            return any_type()
        if first != second:
            first, second = map(remove_instance_last_known_values, (first, second))
        # One branch runs, so the result has only the sizes that both are known to give.
        joined = _Joining(site, encode, lambda a, b: join([a, b])).of(first, [second])
        covers = all(is_subtype_covariantly(typ, joined) for typ in (first, second))
        is_one_kind = is_tensor(get_proper_type(first)) and is_tensor(get_proper_type(second))
        return joined if covers or is_one_kind else make_simplified_union([first, second])

    def eval_shape(self, f: Argument, *args: Argument) -> Type:
        out = self._called(f, self._operands(f, args))
        return self._known(with_keys(self._site, self._encode, out), "the result")

    def _called(self, f: Argument, arguments: Sequence[Argument]) -> Argument:
        """What a function gives, with the source of that if it is a lambda."""
        result = apply(self._site, self._encode, f, arguments)
        node, is_any = f.expression, isinstance(get_proper_type(result), AnyType)
        has_source = isinstance(node, LambdaExpr) and not is_any
        return Argument(
            result, node.expr() if isinstance(node, LambdaExpr) and has_source else None
        )

    def _given(self, f: Argument, place: int, tree: Argument) -> Type:
        """The type of a tree that goes to this parameter of a function."""
        signature = None if isinstance(f.expression, LambdaExpr) else signature_of(f.type)
        declared = signature.arg_types[place:] if signature else []
        typ = with_keys(self._site, self._encode, tree, declared[0] if declared else None)
        return remove_instance_last_known_values(typ)

    def _operands(self, f: Argument, operands: Sequence[Argument]) -> list[Argument]:
        return [
            Argument(self._given(f, place, x))
            if x.kind == ARG_POS and displayed(x.expression)
            else x
            for place, x in enumerate(operands)
        ]

    def _item(self, pair: Argument, place: int) -> Argument:
        if len(written := displayed(pair.expression) or {}) == 2 and place in written:
            return Argument(self._site.type_of(written[place]), written[place])
        typ = get_proper_type(pair.type)
        is_pair = isinstance(typ, TupleType) and len(typ.items) == 2
        return Argument(typ.items[place] if isinstance(typ, TupleType) and is_pair else any_type())

    def _settled(self, carry: Type, step: Callable[[Type], Type]) -> Type:
        """The carry at every step: an `Index` at the first may be another at the second."""
        while has_instance(carry, frozenset([INDEX])):
            after = on_trial(self._site, partial(step, carry)) or any_type()
            wider = _Joining(self._site, self._encode, _with_both_dtypes).of(carry, [after])
            if wider == carry or isinstance(get_proper_type(wider), AnyType):
                break
            carry = wider
        return carry

    def _check_carry(self, op: str, init: Argument, after: Argument) -> None:
        leaves = Leaves(self._site, self._encode, "each step must give the tree that it is given")
        control.check_carry(op, *leaves.side_by_side(init, after))

    def _known(self, typ: Type, what: str) -> Type:
        if isinstance(get_proper_type(typ), AnyType):
            unchecked(f"the type of {what} is not known")
        return typ


class _Joining(TreeMapping):
    """A tree's type, with each tensor's changed by the one at its place in another tree."""

    def __init__(self, site: Site, encode: Encoder, both: Callable[[Spec, Spec], object]) -> None:
        super().__init__(site, encode)
        self._both = both

    def leaf(self, tensor: Instance, partners: Sequence[Type]) -> Type:
        other = as_value(partners[0])
        if isinstance(get_proper_type(partners[0]), UninhabitedType) or not isinstance(other, Spec):
            return tensor
        joined = self._both(as_spec(tensor), other)
        return tensor if joined == as_spec(tensor) else self.encode.value(joined)

    def keeps(self, typ: Type, partners: Sequence[Type]) -> bool:
        return True


def _with_both_dtypes(before: Spec, after: Spec) -> Spec:
    is_same = isinstance(before.dtype, IndexInto) and decay(before.dtype) == decay(after.dtype)
    return Spec(join_dtypes(before.dtype, after.dtype), before.shape) if is_same else before
