"""Rules for ops that bring images to a given height and width."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_option
from shapely_ad._shapes.findings import degenerate
from shapely_ad._shapes.promotion import need_float
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.rules.windows import IMAGES, as_pair, laid_out
from shapely_ad._shapes.values import Spec

MODES = ("nearest", "bilinear", "bicubic")


@rule("nn.resize")
def resize(x: Spec, size: object, mode: object = "nearest") -> Spec:
    as_option(mode, "mode", MODES)
    return adaptive_avg_pool(x, size)


@rule("nn.adaptive_avg_pool")
def adaptive_avg_pool(x: Spec, size: object) -> Spec:
    dtype = need_float(x.dtype)
    batch, height, width, channels = laid_out(x.shape, IMAGES)
    wanted = as_pair(size, "size", least=0)
    if 0 in (height, width) and all(isinstance(side, int) and side for side in wanted):
        raise degenerate("the image has no pixels to take values from. Check for size 0 first")
    return Spec(dtype, (batch, *wanted, channels))
