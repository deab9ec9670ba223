"""`while_loop`: a loop whose length the values decide."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from shapely_ad._control.leaves import next_carry, specs_of, with_specs
from shapely_ad._ir.values import Value
from shapely_ad._program_ops.while_loop import looped
from shapely_ad._shapes.rules.control import check_predicate
from shapely_ad._tensor.checking import describe
from shapely_ad._transforms.derivatives import need_function
from shapely_ad._transforms.trees import arrays_of, with_data

_Carry = TypeVar("_Carry")


def while_loop(
    keep_going: Callable[[Any], Any], body: Callable[[Any], Any], init: _Carry
) -> _Carry:
    """Replace the carry with `body(carry)` for as long as `keep_going(carry)` is true.

    The carry is a tree that starts as `init`, and keeps its structure, dtypes and shapes.
    `keep_going` gives a `Bool` scalar. The loop works under `jit`, `vmap` and forward mode. For
    reverse mode, use `scan`.
    """
    need_function("while_loop", keep_going)
    need_function("while_loop", body)
    final = specs_of(init)

    def test(carry: list[Value]) -> list[Value]:
        pred = keep_going(with_data(init, carry))
        check_predicate("while_loop", describe(pred))
        return arrays_of(pred)

    def step(carry: list[Value]) -> list[Value]:
        nonlocal final
        carry, final = next_carry("while_loop", init, body(with_data(init, carry)))
        return carry

    last = with_data(init, looped(test, step, arrays_of(init)))
    result: _Carry = with_specs(last, final)
    return result
