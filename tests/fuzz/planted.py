"""mypy with five faults planted in the shape rules, for the fuzzer to find."""

from mypy.__main__ import console_entry

from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.rules import RULES
from shapely_ad._shapes.values import Spec

mse_loss = RULES["nn.mse_loss"].function


@rule("Tensor.transpose")
def moves_nothing(x, a, b):
    return x


@rule("sparse.CSR.astype")
def converts_nothing(x, dtype):
    return x


@rule("nn.mse_loss")
def compares_nothing(a, b):
    return Spec(a.dtype, ())


@rule("Tensor.flip")
def wants_a_scalar(x, axis):
    return mse_loss(x, Spec(x.dtype, ()))


@rule("Tensor.narrow")
def breaks(x, axis, start, length):
    raise KeyError(axis)


if __name__ == "__main__":
    console_entry()
