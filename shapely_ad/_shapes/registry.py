"""The table that ties each public op to its shape rule."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from shapely_ad._shapes.arguments import within_rank_limit, within_size_limit
from shapely_ad._shapes.dims import ANY
from shapely_ad._shapes.errors import Undecidable
from shapely_ad._shapes.habits import making_advice, refuse_axis_first
from shapely_ad._shapes.values import ANY_TENSOR, UNDECIDED, Spec
from shapely_ad._shapes.wording import in_context, kind_of, tensors_among

_Function = TypeVar("_Function", bound=Callable[..., object])

# An op's `**kwargs`, as pairs. A name is None where the checker cannot read it.
Keywords: TypeAlias = tuple[tuple[str | None, object], ...]


@dataclass(frozen=True)
class Rule:
    """A function from an op's arguments, under the op's own names, to its result.

    The running op calls it with ints and the plugin with symbols. A method's rule takes the
    receiver first, `*args` arrive as one tuple, and parameters that do not bear on shapes may be
    left out.
    """

    label: str
    function: Callable[..., object]

    @cached_property
    def variadic(self) -> str | None:
        """The parameter that is `*args` in the op, which the rule declares as a tuple."""
        tuples = (p for p in self.parameters.values() if p.annotation == tuple[object, ...])
        return next((parameter.name for parameter in tuples), None)

    @cached_property
    def keywords(self) -> str | None:
        """The parameter that is `**kwargs` in the op."""
        return next((p.name for p in self.parameters.values() if p.annotation == Keywords), None)

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function, eval_str=True).parameters

    def __call__(self, *arguments: object) -> Any:
        try:
            if "index" in self.parameters:
                refuse_axis_first(self.label, dict(zip(self.parameters, arguments, strict=False)))
            admitted = list(arguments)
            for place, name in self._tensor_parameters:
                if place < len(admitted) and not isinstance(admitted[place], Spec):
                    admitted[place] = as_tensor(admitted[place], name)
            result = self.function(*admitted[: len(self.parameters)])
            for spec in tensors_among((result,)):
                within_size_limit(within_rank_limit(spec.shape))
            return result
        except (TypeError, ValueError, IndexError) as error:
            raise type(error)(in_context(self.label, arguments, str(error))) from None

    @cached_property
    def _tensor_parameters(self) -> list[tuple[int, str]]:
        numbered = enumerate(self.parameters.values())
        return [(place, p.name) for place, p in numbered if p.annotation is Spec]


RULES: dict[str, Rule] = {}


def rule(*ops: str, label: str | None = None) -> Callable[[_Function], _Function]:
    """Register a rule for ops named as in `Tensor.sum`, `concat` or `nn.conv2d`."""

    def register(function: _Function) -> _Function:
        for op in ops:
            name = op.removesuffix(".__call__").rpartition(".")[2]
            RULES[op] = Rule(label or name, function)
        return function

    return register


def as_tensor(value: object, name: str) -> Spec:
    if isinstance(value, Spec):
        return value
    if value == ANY:
        return ANY_TENSOR
    if value == UNDECIDED:
        raise Undecidable(f"{name} may be one of several types")
    kind = kind_of(value)
    raise TypeError(f"{name} must be a Tensor, not {kind}. {making_advice(kind)}")
