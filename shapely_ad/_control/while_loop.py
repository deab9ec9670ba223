"""`while_loop`: a loop whose length the values decide."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from shapely_ad._control.leaves import specs_of, with_specs
from shapely_ad._shapes.rules.control import check_carry, check_predicate
from shapely_ad._tensor.checking import describe
from shapely_ad._transforms.derivatives import need_function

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
    first = final = specs_of(init)
    carry = init
    while True:
        pred = keep_going(carry)
        check_predicate("while_loop", describe(pred))
        if not pred.item():
            result: _Carry = with_specs(carry, final)
            return result
        out = body(carry)
        final = check_carry("while_loop", first, specs_of(out))
        carry = with_specs(out, first)
