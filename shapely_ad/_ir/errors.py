"""The errors that transforms and engines catch from each other."""

from __future__ import annotations


class TracerError(RuntimeError):
    """A value from inside a transform was used in a way that the transform cannot follow."""

    # The interpreter that hid the values, if reading them was the fault.
    _hidden_by: object = None


class OutOfRange(IndexError):
    """An index holds a value that is negative, or too large for its axis."""

    def __init__(self, value: int, axis: int, size: int) -> None:
        super().__init__(f"index {value} is out of range for axis {axis}, of size {size}")
        self.value = value
        self.axis = axis
        self.size = size

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.value, self.axis, self.size), self.__dict__


class BadOffsets(IndexError, ValueError):
    """Offsets do not divide an index into runs."""


def closure_error(op: str, transform: str) -> TracerError:
    return TracerError(
        f"{op} is a custom op that closes over a tensor which {transform} is tracing. "
        "Pass that tensor as an argument"
    )


def higher_order_error(op: str, transform: str) -> TracerError:
    return TracerError(
        f"{op} is a custom op that reads the values of a tensor which {transform} is "
        "differentiating. For higher derivatives, write its forward and backward functions with "
        "tensor ops. Otherwise keep to the first (in check_grads, order=1), and pass every tensor "
        "as an argument"
    )
