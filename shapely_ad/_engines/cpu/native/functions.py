"""Each elementwise primitive as straight-line code, which serves scalars and vectors alike.

The C library's `exp`, `log` and `tanh` take one value at a time, so these are polynomials. They
are within a few units in the last place, and treat zeros, infinities and NaN as NumPy does.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np

from shapely_ad._engines.cpu.native.llvm import ir
from shapely_ad._engines.cpu.native.target import cpu
from shapely_ad._engines.cpu.native.terms import LANES, Term, call

_LN2 = Decimal(2).ln()
# Few enough bits that its product with an exponent is exact, in either dtype.
_LN2_HIGH = round(math.log(2) * 2**12) / 2**12
_LN2_LOW = float(_LN2 - Decimal(_LN2_HIGH))
# By item size, the terms of a series that reach full precision.
_EXP_TERMS = {4: 7, 8: 13}
_LOG_TERMS = {4: 5, 8: 11}
# The exponential of this is still far from the subnormals, which are slow.
_NEGLIGIBLE = -70.0
# Beyond this, tanh rounds to 1.
_TANH_LIMIT = 20.0
# With t = 1 / (1 + 0.3 z), the normal tail beyond z is t P(t) exp(-z² / 2). P is a least-squares
# fit for z up to 14.5, where float32 ends, and is within 2e-7 of the true value, relatively.
_TAIL_SCALE = 0.3
_TAIL = (
    *(0.1196285629, 0.1207713944, 0.09976394942, 0.1291931725),
    *(-0.05513883994, 0.2082136466, -0.1584395137, 0.0360076182),
)
# Taylor's series in x², which is exact in float32 up to 1.
_ERF_SERIES = [
    2 / math.sqrt(math.pi) * (-1) ** k / math.factorial(k) / (2 * k + 1) for k in range(11)
]


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.intrinsic("fmuladd", x, coefficient)
    return total


def _split_exponential(x: Term) -> tuple[Term, Term]:
    """An integer `n` and a small `p`, such that `exp(x)` is `2**n * (1 + p)`."""
    # Adding this rounds to an integer, which is then in the low bits.
    shift = x.like(1.5 * 2.0 ** np.finfo(x.dtype).nmant)
    shifted = x.intrinsic("fmuladd", 1 / math.log(2), shift)
    n = shifted - shift
    rest = n.intrinsic("fmuladd", -_LN2_LOW, n.intrinsic("fmuladd", -_LN2_HIGH, x))
    series = [1 / math.factorial(k + 1) for k in range(_EXP_TERMS[x.dtype.itemsize])]
    return shifted.viewed("i") - shift.viewed("i"), rest * _polynomial(rest, series)


def _power_of_two(n: Term) -> Term:
    info = np.finfo(f"f{n.dtype.itemsize}")
    return ((n + (info.maxexp - 1)) << info.nmant).viewed("f")


def _scaled(x: Term, n: Term) -> Term:
    """`x * 2**n`. In two factors, the scale reaches subnormals and infinity."""
    if x.is_vector and x.dtype == np.float32 and cpu().has("avx512f"):
        every_lane, usual_rounding = ir.IntType(LANES)(-1), ir.IntType(32)(4)
        operands = x.value, n.to(x.dtype).value, x.value, every_lane, usual_rounding
        name = "llvm.x86.avx512.mask.scalef.ps.512"
        return Term(x.builder, call(x.builder, name, x.value.type, *operands), x.dtype)
    half = n >> 1
    return x * _power_of_two(half) * _power_of_two(n - half)


def exp(x: Term) -> Term:
    info = np.finfo(x.dtype)
    # Multiplying down to zero is slow on some CPUs, and masked logits would do it all the time.
    vanishes = x < (info.minexp - info.nmant - 1) * math.log(2)
    limit = (info.maxexp + 1) * math.log(2)
    n, p = _split_exponential(vanishes.choose(0, x.like(limit).at_most(x)))
    return vanishes.choose(0, _scaled(p + 1, n))


def exp_of_negative(x: Term) -> Term:
    """A quicker `exp`, for weights beside one that is 1. Those too small to count are zero."""
    vanishes = x < _NEGLIGIBLE
    n, p = _split_exponential(x)
    return vanishes.choose(0, ((p + 1).viewed("i") + (n << np.finfo(x.dtype).nmant)).viewed("f"))


def tanh(x: Term) -> Term:
    size = absolute(x)
    n, p = _split_exponential((size > _TANH_LIMIT).choose(_TANH_LIMIT, size) * 2)
    scale = _power_of_two(n)
    less_one = scale.intrinsic("fmuladd", p, scale - 1)
    return (less_one / (less_one + 2)).intrinsic("copysign", x)


def _logarithm(x: Term, join: Callable[[Term, Term], Term]) -> Term:
    """`join(n, log(m))`, where `x` is `m * 2**n`, with `m` within a factor of sqrt(2) of 1."""
    info = np.finfo(x.dtype)
    is_subnormal = x < float(info.smallest_normal)
    bits = is_subnormal.choose(x * 2.0**info.nmant, x).viewed("i")
    n = (bits - x.like(math.sqrt(0.5)).viewed("i")) >> info.nmant
    m = (bits - (n << info.nmant)).viewed("f")
    power = is_subnormal.choose(n - info.nmant, n).to(x.dtype)
    s = (m - 1) / (m + 1)
    series = [2 / (2 * k + 1) for k in range(_LOG_TERMS[x.dtype.itemsize])]
    ordinary = (x < math.inf).choose(join(power, s * _polynomial(s * s, series)), x)
    return (x > 0).choose(ordinary, x.equals(0).choose(x.like(-math.inf), math.nan))


def log(x: Term) -> Term:
    def join(n: Term, rest: Term) -> Term:
        return n.intrinsic("fmuladd", _LN2_HIGH, n.intrinsic("fmuladd", _LN2_LOW, rest))

    return _logarithm(x, join)


def log2(x: Term) -> Term:
    return _logarithm(x, lambda n, rest: rest.intrinsic("fmuladd", 1 / math.log(2), n))


def normal_cdf(x: Term) -> Term:
    t = x.like(1) / absolute(x).intrinsic("fmuladd", _TAIL_SCALE, 1)
    tail = t * _polynomial(t, _TAIL) * exp(x * x * -0.5)
    return (x < 0).choose(tail, x.like(1) - tail)


def erf(x: Term) -> Term:
    size = absolute(x)
    far = (x.like(1) - normal_cdf(size * -math.sqrt(2)) * 2).intrinsic("copysign", x)
    return (size < 1).choose(x * _polynomial(x * x, _ERF_SERIES), far)


def absolute(x: Term) -> Term:
    return x.intrinsic("fabs") if x.is_float else (x < 0).choose(-x, x)


def _multiply_no_nan(a: Term, b: Term) -> Term:
    return (a.differs(0) & b.differs(0)).choose(a * b, 0)


def _sign(x: Term) -> Term:
    return (x > 0).choose(1, (x < 0).choose(-1, absolute(x)))


def _maximum(a: Term, b: Term) -> Term:
    return a.is_nan().choose(a, a.at_least(b))


def _minimum(a: Term, b: Term) -> Term:
    return a.is_nan().choose(a, a.at_most(b))


FUNCTIONS: dict[str, Callable[..., Term]] = {
    "abs": absolute,
    "add": operator.add,
    "and": operator.and_,
    "ceil": lambda x: x.intrinsic("ceil"),
    "convert": lambda x: x,  # Every result is converted to its node's dtype.
    "divide": operator.truediv,
    "equal": Term.equals,
    "erf": erf,
    "exp": exp,
    "floor": lambda x: x.intrinsic("floor"),
    "is_finite": lambda x: absolute(x) < math.inf,
    "less": operator.lt,
    "less_equal": operator.le,
    "log": log,
    "log2": log2,
    "maximum": _maximum,
    "minimum": _minimum,
    "multiply": operator.mul,
    "negate": operator.neg,
    "normal_cdf": normal_cdf,
    "not": operator.invert,
    "not_equal": Term.differs,
    "or": operator.or_,
    "relu": lambda x: (x <= 0).choose(0, x),
    "multiply_no_nan": _multiply_no_nan,
    "round": lambda x: x.intrinsic("rint"),
    "sigmoid": lambda x: x.like(1) / (exp(-x) + 1),
    "sign": _sign,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "subtract": operator.sub,
    "tanh": tanh,
    "trunc": lambda x: x.intrinsic("trunc"),
    "where": Term.choose,
}
