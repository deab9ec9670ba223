"""How each transform treats an op that brings its own derivative."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from shapely_ad._core.primitive import Tracer, Value, innermost
from shapely_ad._core.recording import Recorder
from shapely_ad._primitives.structure import or_zeros
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._transforms.batching import Batched, Batcher, map_over
from shapely_ad._transforms.forward import Dual, Forward, is_float, with_data
from shapely_ad._transforms.linearity import transposed
from shapely_ad._transforms.opaque import NeedsValues, refuse_closure
from shapely_ad._transforms.reverse import Reverse
from shapely_ad._transforms.trees import leaves, with_leaves


class CustomRule(NamedTuple):
    """An op over trees.

    `forward(*args)` gives `(out, residuals)`, and `backward(residuals, cotangent)` a cotangent or
    None for each tensor in `args`.
    """

    name: str
    call: Callable[..., Any]
    forward: Callable[..., tuple[Any, Any]]
    backward: Callable[[Any, Any], Sequence[AnyTensor | None]]


def apply_rule(rule: CustomRule, args: tuple[Any, ...]) -> Any:
    values = [x._data for x in leaves(args)]
    top = innermost(values)
    if isinstance(top, Forward):
        return _differentiate(rule, args, top)
    beneath = list(_unbatched(values))
    if any(isinstance(x, Dual) for x in beneath):
        if isinstance(top, Batcher):
            return _batch(rule, args, top)
        if isinstance(top, Recorder) and top.transform in ("jit", "trace"):
            # The program would hold neither the rule nor, if the body drops it, the derivative.
            reason = "it takes a closed-over tensor that is being differentiated. Pass that in"
            raise NeedsValues.of(rule.name, top, reason)
    for value in beneath:
        if isinstance(value, Tracer) and isinstance(value.owner, Recorder):
            value.owner.hides_rules = True
    return rule.call(*args)


def _unbatched(values: Sequence[Value]) -> Iterator[Value]:
    for value in values:
        while isinstance(value, Batched):
            value = value.stack
        yield value


def _differentiate(rule: CustomRule, args: tuple[Any, ...], forward: Forward) -> Any:
    primals, tangents = forward.separate([x._data for x in leaves(args)])
    out, residuals = rule.forward(*with_data(args, primals))
    refuse_closure(rule.name, forward.level, [x._data for x in leaves((out, residuals))])
    floats = [x._data for x in leaves(out) if is_float(x)]

    def with_floats(replacements: Iterator[Value]) -> Any:
        return with_data(out, [next(replacements) if is_float(x) else x._data for x in leaves(out)])

    def backward(cotangents: Sequence[Value | None]) -> list[Value | None]:
        results = rule.backward(residuals, with_floats(map(or_zeros, cotangents, floats)))
        return [None if x is None else x._data for x in results]

    out_tangents: Sequence[Value | None]
    if isinstance(forward, Reverse):
        out_tangents = forward.tape.apply_opaque(tangents, floats, backward)
    else:
        out_tangents = transposed(rule.name, backward, floats, tangents)
        refuse_closure(rule.name, forward.level, list(out_tangents))
    return with_floats(map(forward.join, floats, out_tangents))


def _batch(rule: CustomRule, args: tuple[Any, ...], batcher: Batcher) -> Any:
    """Apply the rule of the mapped op, so that the derivative beneath the batch still finds one."""
    axes = [0 if batcher.owns(x._data) else None for x in leaves(args)]

    def mapped(f: Callable[..., Any]) -> Callable[..., Any]:
        def call(*stacks: Any) -> Any:
            out = map_over(f, stacks, axes, batcher.size)
            # An enclosing vmap maps this call in turn, at a later level, and then checks it.
            outer = innermost([x._data for x in leaves(stacks)])
            if outer is None or outer.level < batcher.level:
                refuse_closure(rule.name, batcher.level, [x._data for x in leaves(out)])
            return out

        return call

    def backward(*given: Any) -> list[AnyTensor | None]:
        results = map_over(rule.backward, given, [0] * len(leaves(given)), batcher.size)
        pairs = zip(results, axes, strict=True)
        return [x.sum(0) if x is not None and axis is None else x for x, axis in pairs]

    stacks = [batcher.show_axis(x) if batcher.owns(x._data) else x for x in leaves(args)]
    whole = CustomRule(rule.name, mapped(rule.call), mapped(rule.forward), backward)
    out = apply_rule(whole, with_leaves(args, stacks))
    return with_leaves(out, map(batcher.hide_axis, leaves(out)))
