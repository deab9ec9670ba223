"""How this engine runs each primitive. One that is not here is a composite, and is decomposed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from shapely_ad._engines.cpu import kernels
from shapely_ad._engines.cpu.dense import copying
from shapely_ad._engines.cpu.dense.attention import attention as attend
from shapely_ad._engines.cpu.dense.attention import attention_grad
from shapely_ad._engines.cpu.dense.convolution import conv2d, conv2d_filter_grad, conv2d_input_grad
from shapely_ad._engines.cpu.dense.products import matmul
from shapely_ad._engines.cpu.dense.windows import has_no_blank_window, max_pool, max_pool_grad
from shapely_ad._engines.cpu.kernels import (
    bags,
    bounds,
    csr,
    draws,
    grouping,
    layout,
    ordering,
    products,
    running,
)
from shapely_ad._engines.cpu.kernels.searching import searchsorted
from shapely_ad._engines.cpu.kernels.slabs import by_elements, by_lines
from shapely_ad._engines.cpu.native import target
from shapely_ad._ir.dtypes import EVERY_CATEGORY, NUMBERS, SINGLE, Category
from shapely_ad._ir.primitive import AnyPrimitive, Primitive
from shapely_ad._ir.values import Params, Value, elements
from shapely_ad._ops import (
    attention,
    contraction,
    convolution,
    factorisations,
    functions,
    indexing,
    pooling,
    reductions,
    rows,
    sampling,
    searching,
    segments,
    solvers,
    sorting,
    special,
    structure,
    windows,
)
from shapely_ad._ops import csr as sparse
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.products import cumprod, prod
from shapely_ad._program_ops.cond import cond
from shapely_ad._program_ops.opaque_call import opaque_call
from shapely_ad._program_ops.remat import remat
from shapely_ad._program_ops.scan import scan
from shapely_ad._program_ops.while_loop import while_loop
from shapely_ad._shapes.dtypes import F32


class Fusion(Enum):
    """What a generated kernel does with a step."""

    # It computes the function of the primitive's name in `codegen.functions`.
    MAP = auto()
    REDUCE = auto()
    SELECT = auto()
    SCATTER = auto()
    # It reads the operand in place, by `views.after`.
    VIEW = auto()
    # Nothing: the step runs between kernels.
    NONE = auto()


class Lowering(NamedTuple):
    fusion: Fusion
    # The dtypes of the last operand for which the step fuses.
    dtypes: Category = EVERY_CATEGORY
    # What runs a step that does not fuse, where NumPy has nothing or something slower.
    kernel: Callable[..., Value] | None = None
    # The function with which a reduction combines two values.
    fold: str = ""
    # What runs such a step on large operands: with threads, and maybe after compiling.
    large: Callable[..., Any] | None = None
    # For a composite, whether `large` takes these operands. If not, it is decomposed.
    suits: Callable[..., bool] | None = None


def _each(lowering: Lowering, *primitives: AnyPrimitive) -> dict[AnyPrimitive, Lowering]:
    return dict.fromkeys(primitives, lowering)


def _by(kernel: Callable[..., Value]) -> Lowering:
    return Lowering(Fusion.NONE, kernel=kernel)


def _if_large(large: Callable[..., Any]) -> Lowering:
    return Lowering(Fusion.NONE, large=large)


def _in_slabs(
    share: Callable[[Primitive], Callable[..., Any]], *primitives: Primitive
) -> dict[AnyPrimitive, Lowering]:
    return {primitive: _if_large(share(primitive)) for primitive in primitives}


def _in_float32(
    primitive: AnyPrimitive,
    large: Callable[..., Any],
    also: Callable[..., bool] = lambda *operands, **params: True,
) -> dict[AnyPrimitive, Lowering]:
    def suits(*operands: Value, **params: Any) -> bool:
        values = *operands, *primitive.result_slots(operands, params)
        is_usual = operands[0].dtype == SINGLE and all(map(elements, values))
        return is_usual and also(*operands, **params)

    return {primitive: Lowering(Fusion.NONE, large=large, suits=suits)}


_MAP, _VIEW, _UNFUSED = Lowering(Fusion.MAP), Lowering(Fusion.VIEW), Lowering(Fusion.NONE)
# How many times as long as a move an op takes for each element, if it has no vector code.
_SLOW = 8
_OF_NUMBERS = Lowering(Fusion.MAP, NUMBERS)

LOWERINGS: dict[AnyPrimitive, Lowering] = {
    **_each(
        _MAP, e.divide, e.exp, e.is_finite, e.log, e.sigmoid, e.sqrt, e.tanh, e.multiply_no_nan
    ),
    **_each(_MAP, e.absolute, e.add, e.multiply, e.negate, e.relu, e.sign, e.subtract, e.convert),
    **_each(_MAP, e.equal, e.not_equal, e.logical_and, e.logical_not, e.logical_or),
    **_each(_OF_NUMBERS, e.less, e.less_equal, e.maximum, e.minimum),
    **_each(_MAP, functions.floor, functions.ceil, functions.trunc, functions.round_to_even),
    functions.log2: _MAP,
    special.erf: Lowering(Fusion.MAP, F32),
    special.normal_cdf: Lowering(Fusion.MAP, F32),
    e.where: Lowering(Fusion.MAP, large=kernels.where),
    structure.reduce_sum: Lowering(Fusion.REDUCE, NUMBERS, fold="add"),
    reductions.reduce_max: Lowering(Fusion.REDUCE, NUMBERS, fold="maximum"),
    reductions.reduce_min: Lowering(Fusion.REDUCE, NUMBERS, fold="minimum"),
    indexing.index_select: Lowering(Fusion.SELECT, kernel=kernels.index_select),
    indexing.index_add: Lowering(Fusion.SCATTER, kernel=kernels.index_add),
    structure.reshape: Lowering(Fusion.VIEW, large=copying.reshape),
    **_each(_VIEW, structure.broadcast, structure.permute, structure.strided_slice),
    **_each(_VIEW, windows.windows, rows.by_rows, e.stop_gradient),
    contraction.matmul: Lowering(Fusion.NONE, kernel=products.matmul, large=matmul),
    **_in_float32(convolution.conv2d, conv2d),
    **_in_float32(convolution.conv2d_input_grad, conv2d_input_grad),
    **_in_float32(convolution.conv2d_filter_grad, conv2d_filter_grad),
    **_in_float32(pooling.max_pool, max_pool, has_no_blank_window),
    **_in_float32(pooling.max_pool_grad, max_pool_grad, has_no_blank_window),
    **_in_float32(attention.attention, attend),
    **_in_float32(attention.attention_grad, attention_grad),
    structure.add_slices: _by(layout.add_slices),
    indexing.gather: _by(kernels.gather),
    indexing.scatter_add: _by(kernels.scatter_add),
    indexing.index_max: _by(kernels.index_max),
    indexing.index_min: _by(kernels.index_min),
    indexing.index_put: _by(kernels.index_put),
    indexing.in_range: _by(bounds.in_range),
    indexing.last_writes: _by(kernels.last_writes),
    indexing.flat_positions: _by(kernels.flat_positions),
    searching.searchsorted: _by(searchsorted),
    segments.bag_numbers: _by(bags.bag_numbers),
    segments.bag_sums: _by(bags.bag_sums),
    rows.group_numbers: _by(grouping.group_numbers),
    sparse.csr_matmul: _by(csr.csr_matmul),
    sparse.csr_matmul_transposed: _by(csr.csr_matmul_transposed),
    sparse.csr_sample: _by(csr.csr_sample),
    sampling.bits: _by(draws.bits),
    sampling.normal: _by(draws.normal),
    # These have no vector code, or can raise.
    **_in_slabs(by_elements, e.sin, e.cos, e.tan, e.atan, e.power, e.floor_divide, e.remainder),
    **_in_slabs(by_elements, functions.asin, functions.acos, functions.atan2, functions.log10),
    **_in_slabs(by_elements, functions.asinh, functions.acosh, special.lgamma, special.polygamma),
    **_each(_UNFUSED, sampling.bernoulli, sampling.truncated_quantile, special.gamma_moment),
    **_each(_UNFUSED, special.gamma_quantile, sampling.unit_interval, sampling.checked_argmax),
    # These do not write their elements in the order in which they read them.
    **_in_slabs(by_lines, reductions.argmax, reductions.argmin),
    **_in_slabs(partial(by_lines, cost=_SLOW), sorting.sort, prod, cumprod),
    reductions.argsort: _if_large(by_lines(reductions.argsort, ordering.argsort, _SLOW)),
    sorting.top_positions: _if_large(ordering.top_positions),
    reductions.cumsum: _if_large(running.cumsum),
    structure.concat: _if_large(copying.concatenate),
    structure.pad: _if_large(copying.pad),
    windows.overlap_add: _UNFUSED,
    # These are LAPACK's.
    **_each(_UNFUSED, solvers.solve, solvers.solve_triangular, solvers.inv),
    **_each(_UNFUSED, solvers.det, solvers.cofactors, solvers.slogdet, factorisations.cholesky),
    **_each(_UNFUSED, factorisations.eigh, factorisations.qr, factorisations.svd),
    # The programs that these hold are compiled apart.
    **_each(_UNFUSED, scan, cond, while_loop, remat, opaque_call),
}


def is_lowered(primitive: AnyPrimitive, operands: Sequence[Value], params: Params) -> bool:
    """Whether a step is taken as it is, and not decomposed."""
    if (way := LOWERINGS.get(primitive)) is None:
        return False
    return way.suits is None or (target.IS_ENABLED and way.suits(*operands, **params))
