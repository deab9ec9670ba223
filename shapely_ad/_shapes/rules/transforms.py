"""What transforms ask of the functions and arguments that they are given."""

from __future__ import annotations

from shapely_ad._shapes.arguments import is_sequence
from shapely_ad._shapes.dims import ANY
from shapely_ad._shapes.dtypes import Float, decay, show_dtype
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.matching import has_unknown_rank
from shapely_ad._shapes.promotion import is_a
from shapely_ad._shapes.values import UNDECIDED, Spec
from shapely_ad._shapes.wording import kind_of, show_shape


def check_loss(transform: str, out: object, has_aux: bool) -> None:
    """A gradient is taken of a float scalar."""
    if has_aux and out not in (ANY, UNDECIDED):
        if not is_sequence(out) or len(out) != 2:
            raise ShapeError(f"{transform}: with has_aux=True the function must return (loss, aux)")
        out = out[0]
    if out in (ANY, UNDECIDED) or (isinstance(out, Spec) and has_unknown_rank(out.shape)):
        unchecked(f"the function given to {transform} must return a scalar")
    elif not isinstance(out, Spec):
        fix = "For more results, pass has_aux=True" if is_sequence(out) else "Return the tensor"
        raise ShapeError(
            f"{transform}: the function must return a scalar tensor, not {kind_of(out)}. {fix}"
        )
    elif out.shape:
        raise ShapeError(
            f"{transform}: the function must return a scalar, but returns {show_shape(out.shape)}. "
            "Reduce it with sum() or mean(), or use sa.jacrev for the whole Jacobian"
        )
    elif is_a(out.dtype, Float) is False:
        raise DTypeError(
            f"{transform}: the function must return a float, but returns "
            f"{show_dtype(decay(out.dtype))}, which has no derivative"
        )


def check_differentiable(transform: str, argument: object) -> None:
    """Refuse an argument that is not a float tensor, where it is known to hold none either."""
    if not isinstance(argument, Spec):
        raise DTypeError(
            f"{transform}: the argument is {kind_of(argument)}, with no float tensor to "
            "differentiate. Make one with sa.tensor"
        )
    if is_a(argument.dtype, Float) is False:
        raise DTypeError(
            f"{transform}: the argument is {show_dtype(decay(argument.dtype))}, which has no "
            "derivative. Convert it with astype(F32)"
        )
