"""Tensors whose shape bugs are type errors, with derivatives of any order and fast indexing."""

from shapely_ad import linalg, nn, optim, random, rules, sparse
from shapely_ad._annotations import fields as _fields
from shapely_ad._annotations.checked import checked
from shapely_ad._annotations.shape_rule import shape_rule
from shapely_ad._batches import batches
from shapely_ad._bridges.placing import place, to_torch, wrap
from shapely_ad._checkpoints import from_dict, load, save, to_dict
from shapely_ad._control.cond import cond
from shapely_ad._control.eval_shape import eval_shape
from shapely_ad._control.remat import remat
from shapely_ad._control.scan import scan
from shapely_ad._control.while_loop import while_loop
from shapely_ad._engines.cpu.kernels import get_num_threads, set_num_threads
from shapely_ad._graphs.graph import Graph, trace
from shapely_ad._ir.errors import TracerError
from shapely_ad._shapes.arithmetic import Add, Div, Mul, Sub, default
from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dtypes import (
    BF16,
    F16,
    F32,
    F64,
    I32,
    I64,
    Bool,
    DType,
    Float,
    Index,
    Integer,
)
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._tensor.combining import (
    atan2,
    concat,
    einsum,
    logaddexp,
    maximum,
    meld,
    minimum,
    outer,
    stack,
    where,
)
from shapely_ad._tensor.making import (
    arange,
    eye,
    from_dlpack,
    full,
    full_like,
    indices,
    linspace,
    one_hot,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from shapely_ad._tensor.rearranging import rearrange
from shapely_ad._tensor.searching import bincount, searchsorted, unique
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.batching import vmap
from shapely_ad._transforms.custom import custom_vjp
from shapely_ad._transforms.custom_op import custom_op
from shapely_ad._transforms.derivatives import (
    grad,
    jvp,
    linearize,
    stop_gradient,
    value_and_grad,
    vjp,
)
from shapely_ad._transforms.donation import recover
from shapely_ad._transforms.finite_differences import check_grads
from shapely_ad._transforms.jacobians import hessian, jacfwd, jacrev
from shapely_ad._transforms.jit import jit
from shapely_ad._transforms.trees import replace, tree_map
from shapely_ad._transforms.trees.freezing import freeze, unfreeze
from shapely_ad._warnings import UsageWarning

__all__ = [
    "BF16",
    "F16",
    "F32",
    "F64",
    "I32",
    "I64",
    "Add",
    "Axis",
    "Bool",
    "DType",
    "DTypeError",
    "Div",
    "Float",
    "Graph",
    "Index",
    "Integer",
    "Mul",
    "ShapeError",
    "Sub",
    "Tensor",
    "TracerError",
    "UsageWarning",
    "arange",
    "atan2",
    "batches",
    "bincount",
    "check_grads",
    "checked",
    "concat",
    "cond",
    "custom_op",
    "custom_vjp",
    "default",
    "einsum",
    "eval_shape",
    "eye",
    "freeze",
    "from_dict",
    "from_dlpack",
    "full",
    "full_like",
    "get_num_threads",
    "grad",
    "hessian",
    "indices",
    "jacfwd",
    "jacrev",
    "jit",
    "jvp",
    "linalg",
    "linearize",
    "linspace",
    "load",
    "logaddexp",
    "maximum",
    "meld",
    "minimum",
    "nn",
    "one_hot",
    "ones",
    "ones_like",
    "optim",
    "outer",
    "place",
    "random",
    "rearrange",
    "recover",
    "remat",
    "replace",
    "rules",
    "save",
    "scan",
    "searchsorted",
    "set_num_threads",
    "shape_rule",
    "sparse",
    "stack",
    "stop_gradient",
    "tensor",
    "to_dict",
    "to_torch",
    "trace",
    "tree_map",
    "unfreeze",
    "unique",
    "value_and_grad",
    "vjp",
    "vmap",
    "where",
    "while_loop",
    "wrap",
    "zeros",
    "zeros_like",
]

_fields.teach_pydantic()
