"""Names for the arrays that this layer handles."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Operand: TypeAlias = Array | np.generic
Shape: TypeAlias = tuple[int, ...]

# A kernel's array parameters, which are flat, contiguous and aligned.
Input: TypeAlias = Annotated[Array, "read-only"]
Output: TypeAlias = Annotated[Array, "writable"]
