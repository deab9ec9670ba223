"""The routes that both engines take."""

from __future__ import annotations

from shapely_ad._engines.foreign import derivatives, expansions, guards, lookups
from shapely_ad._engines.foreign.attention import attend
from shapely_ad._engines.foreign.engine import Route
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ops.attention import attention

SHARED_ROUTES: dict[AnyPrimitive, Route] = {
    **lookups.ROUTES,
    **guards.ROUTES,
    **expansions.ROUTES,
    **derivatives.ROUTES,
    attention: attend,
}
