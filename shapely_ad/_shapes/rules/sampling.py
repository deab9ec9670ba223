"""Rules for `sa.random`."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_int, as_shape, as_size, find_axis, is_sequence, replaced
from shapely_ad._shapes.dims import ANY, UNKNOWN
from shapely_ad._shapes.dtypes import F32, I64, Bool, IndexInto
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import degenerate
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.promotion import as_dtype, is_a, need_float, scalar_dtype
from shapely_ad._shapes.proofs import at_most
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.rules.layout import broadcast_to
from shapely_ad._shapes.values import UNDECIDED, Spec, pack_position
from shapely_ad._shapes.wording import kind_of, show_shape

_KEY_FIX = "Make one with sa.random.key(seed), or take one row of sa.random.split"


def check_key(given: object) -> None:
    if not isinstance(given, Spec) and given not in (ANY, UNDECIDED):
        raise TypeError(f"the first argument must be a key, not {kind_of(given)}. {_KEY_FIX}")
    key = as_tensor(given, "key")
    if is_a(key.dtype, I64) is False:
        raise DTypeError(f"the first argument must be a key. {_KEY_FIX}")
    same_shape(key.shape, (2,), "the key given", "a key", _KEY_FIX)


@rule("random.split")
def split(key: object, n: object = 2) -> Spec:
    check_key(key)
    # This counts steps or layers, not data, so its sign is not worth listing as unchecked.
    count = as_int(n, "n")
    if isinstance(count, int) and count < 0:
        raise degenerate(f"n must be at least 0, but is {count}")
    return Spec(I64, (count if count == UNKNOWN else as_size(n, "n"), 2))


@rule("nn.init.zeros", "nn.init.ones", "nn.init.constant")
@rule("nn.init.uniform", "nn.init.normal", "nn.init.truncated_normal")
@rule("random.uniform", "random.normal", "random.truncated_normal")
def floats(key: object, shape: object, dtype: object = F32) -> Spec:
    check_key(key)
    return Spec(need_float(as_dtype(dtype), "the result"), as_shape(shape))


@rule("random.bernoulli")
def bernoulli(key: object, p: object, shape: object = None) -> Spec:
    check_key(key)
    if is_sequence(p):
        raise TypeError("p comes before the shape. Write bernoulli(key, p, shape)")
    chances = Spec(F32, ()) if scalar_dtype(p) else as_tensor(p, "p")
    need_float(chances.dtype, "p")
    return Spec(Bool, (chances if shape is None else broadcast_to(chances, shape)).shape)


@rule("random.randint")
def randint(key: object, shape: object, low: object, high: object) -> Spec:
    check_key(key)
    if at_most(as_int(low, "low") + 1, as_int(high, "high")) is False:
        raise degenerate(f"no integer is at least {low} and below {high}. Raise high")
    return Spec(I64, as_shape(shape))


@rule("random.permutation")
def permutation(key: object, n: object) -> Spec:
    check_key(key)
    size = as_size(n, "n")
    return Spec(IndexInto(size), (size,))


@rule("random.categorical")
def categorical(key: object, logits: Spec, axis: object = -1) -> Spec:
    check_key(key)
    need_float(logits.dtype, "the logits")
    place = find_axis(logits.shape, axis)
    if logits.shape[place] == 0:
        raise degenerate("there are no classes to draw from. Check for size 0 first")
    return Spec(IndexInto(logits.shape[place]), replaced(logits.shape, place))


@rule("random.gamma")
def gamma(key: object, alpha: Spec) -> Spec:
    check_key(key)
    return Spec(need_float(alpha.dtype, "alpha"), alpha.shape)


@rule("nn.init.xavier_uniform", "nn.init.xavier_normal", "nn.init.fan_in_uniform")
@rule("nn.init.kaiming_uniform", "nn.init.kaiming_normal", "nn.init.orthogonal")
def scaled_weights(key: object, shape: object, dtype: object = F32) -> Spec:
    spec = floats(key, shape, dtype)
    if len(spec.shape) < 2 and pack_position(spec.shape) is None:
        raise ShapeError(
            f"a weight of {show_shape(spec.shape)} has no axes for its inputs and outputs. "
            "Give two axes or more, or use nn.init.uniform"
        )
    return spec
