"""Spellings from other libraries, and what to write here."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import ANY
from shapely_ad._shapes.values import Spec

KEYWORDS = {
    "dim": "axis",
    "dim0": "a",
    "dim1": "b",
    "dims": "axis",
    "axes": "axis",
    "keepdim": "keepdims",
    "start_dim": "start",
    "end_dim": "end",
    "src": "source",
    "chunks": "n",
    "shifts": "shift",
    "repeats": "count",
    "padding_idx": "padding_index",
}

_GRADIENT = "take gradients of a function, with sa.grad(f)(x)"
_PLACE = 'write sa.place(x, engine, device), as in sa.place(x, "torch", "cuda")'
ATTRIBUTES = {
    "backward": _GRADIENT,
    "bincount": "write sa.bincount(index, n)",
    "bool": "write x.astype(Bool)",
    "clamp": "write x.clip(min, max)",
    "clone": "tensors are immutable, so none needs a copy",
    "contiguous": "every op takes any layout, so leave it out",
    "cpu": 'write sa.place(x, "numpy")',
    "cuda": _PLACE,
    "detach": "write sa.stop_gradient(x)",
    "dim": "write x.ndim",
    "double": "write x.astype(F64)",
    "expand": "write x.broadcast_to(shape)",
    "float": "write x.astype(F32)",
    "grad": _GRADIENT,
    "index_put": "write x.at[i, j].set(value), or .add(value) to accumulate",
    "long": "write x.astype(I64)",
    "masked_fill": "write sa.where(mask, value, x)",
    "matmul": "write a @ b",
    "pow": "write x ** n",
    "ravel": "write x.flatten()",
    "requires_grad": _GRADIENT,
    "scatter": "write x.at[key].set(value), x.scatter_at(coords, source) or x.scatter_add(i, v)",
    "size": "write x.shape, or x.numel() for the number of elements",
    "swapaxes": "write x.transpose(a, b)",
    "to": f"if it is for a device, {_PLACE}. For a dtype, write x.astype(dtype)",
    "topk": "write x.top_k(k, axis)",
    "unique": "write sa.unique(x)",
    "view": "write x.reshape(...)",
}

SELECT = (
    "select takes one index tensor. For one position of an axis, subscript: x[:, 2]. "
    "For several, write x.index_select(index, axis)"
)

SCIPY_PRODUCT = (
    "a tensor cannot be multiplied by a SciPy sparse matrix. Convert it with "
    "sa.sparse.from_scipy(matrix), or leave the library with x.numpy() @ matrix"
)


def type_name(value: object) -> str:
    """The name of a value's type, with its library where it could be taken for one of ours."""
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    if library in ("jax", "jaxlib") and hasattr(kind, "__dlpack__"):
        return "jax.Array"
    is_confusing = library == "torch" or (kind.__name__ == "Tensor" and library != "shapely_ad")
    return f"{library}.{kind.__name__}" if is_confusing else kind.__name__


def making_advice(kind: str) -> str:
    """How to make a tensor of a value whose `type_name` this is."""
    can_wrap = kind in ("torch.Tensor", "torch.Parameter", "jax.Array")
    return f"Make one with sa.tensor{', which copies it, or with sa.wrap' * can_wrap}"


def keyword_advice(
    op: str, given: Iterable[str | None], accepted: Collection[object]
) -> str | None:
    for keyword in given:
        if keyword in KEYWORDS and keyword not in accepted and KEYWORDS[keyword] in accepted:
            return f"{op} has no argument {keyword}=. Write {KEYWORDS[keyword]}= instead"
    return None


def refuse_axis_first(op: str, arguments: Mapping[str, object]) -> None:
    """PyTorch writes `x.gather(1, index)`."""
    index = arguments.get("index")
    if is_dim(index) and index != ANY and isinstance(arguments.get("axis"), Spec):
        source = "source, " if "source" in arguments else ""
        axis = index if isinstance(index, int) else "..."
        raise TypeError(f"the axis comes last. Write x.{op}(index, {source}axis={axis})")
