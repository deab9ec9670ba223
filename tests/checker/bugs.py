"""Common shape bugs, each beside its fix, in a form that can be both checked and run."""

import re
from dataclasses import dataclass

import numpy as np

import shapely_ad as sa

SIZES = dict(zip("ABCDHKMNTVW", (6, 2, 4, 12, 3, 7, 11, 13, 5, 17, 16), strict=True))

HEADER = """\
from typing import Literal, TypeVar
import shapely_ad as sa
from shapely_ad import F32, F64, I64, Add, Bool, Div, Index, Mul, Tensor, nn
KEY = sa.random.key(0)
"""
HEADER += "".join(f'{name} = TypeVar("{name}", bound=int)\n' for name in SIZES)


@dataclass(frozen=True)
class Bug:
    """`inputs` is `x=B,D i=I64:B`: F32 unless told. A lower-case dim name is that dim's value."""

    name: str
    inputs: str
    wrong: str
    right: str
    returns: str | None = None

    def tensors(self):
        for item in self.inputs.split():
            name, _, spec = item.partition("=")
            dtype, _, dims = spec.rpartition(":")
            yield name, dtype or "F32", dims.split(",")

    def function(self, name, expression, literal=False):
        """One line of source. With `literal`, each dim is the size that it has in `run`."""
        parameters = [f"{x}: Tensor[{dtype}, {', '.join(s)}]" for x, dtype, s in self.tensors()]
        parameters += [f"{dim.lower()}: {dim}" for dim in self._dims()]
        returns = f"Tensor[F32, {self.returns}]" if self.returns else "object"
        signature = f"({', '.join(parameters)}) -> {returns}"
        if literal:
            signature = re.sub(r": ([A-Z])\b", lambda m: f": Literal[{m[1]}]", signature)
            signature = re.sub(r"\b[A-Z]\b", lambda m: str(SIZES[m[0]]), signature)
        return f"def {name}{signature}: return {expression}\n"

    def run(self, expression):
        scope = {"sa": sa, "nn": sa.nn, "KEY": sa.random.key(0), "F32": sa.F32, "I64": sa.I64}
        scope |= {dim.lower(): SIZES[dim] for dim in self._dims()}
        for name, dtype, dims in self.tensors():
            zeros = sa.tensor(np.zeros([SIZES.get(dim) or int(dim) for dim in dims], np.int64))
            scope[name] = zeros.astype(getattr(sa, dtype, sa.I64))
        return eval(expression, scope)

    def _dims(self):
        used = re.findall(r"(?<![\w.\"])[a-z](?![\w.\"])", f"{self.wrong} {self.right}")
        tensors = {name for name, _, _ in self.tensors()}
        return sorted({name.upper() for name in used if name not in tensors})


_HALVED = "B, Div[W, 2], Div[W, 2], C"
_HEADS = "x.reshape(b, t, h, d // h).transpose(1, 2)"

BUGS = [
    Bug("matmul: inner sizes", "x=M,K y=N,D z=K,D", "x @ y", "x @ z"),
    Bug("matmul: batch sizes", "x=B,M,K y=T,K,N z=B,K,N", "x @ y", "x @ z"),
    Bug("matmul: no transpose", "x=B,T,K y=B,T,K", "x @ y", "x @ y.mT"),
    Bug(
        "linear: input size", "x=B,K", "nn.Linear(d, 8, key=KEY)(x)", "nn.Linear(k, 8, key=KEY)(x)"
    ),
    Bug("column minus row", "x=B,1 y=B", "x - y", "x.squeeze(1) - y"),
    Bug("loss of column and row", "x=B,1 y=B", "nn.mse_loss(x, y)", "nn.mse_loss(x[:, 0], y)"),
    Bug("add: two sizes", "x=B,N y=B,M", "x + y", "x + x"),
    Bug("add: two dtypes", "x=N y=F64:N", "x + y", "x + y.astype(F32)"),
    Bug("gather: rank", "x=B,V i=I64:B", "x.gather(i, axis=1)", "x.gather(i[:, None], axis=1)"),
    Bug("gather: longer index", "x=B,V i=I64:T,K j=I64:B,K", "x.gather(i)", "x.gather(j)"),
    Bug("gather: shorter index", "x=T,V i=I64:B,K j=I64:T,K", "x.gather(i)", "x.gather(j)"),
    Bug("select: leading axes", "x=B,T,D i=I64:T j=I64:B", "x.select(i)", "x.select(j)"),
    Bug(
        "index_select: rank", "x=N,D i=I64:B,K", "x.index_select(i)", "x.index_select(i[0])", "K, D"
    ),
    Bug("float index", "x=N,D i=K", "x.index_select(i)", "x.index_select(i.astype(I64))"),
    Bug("ids into positions", "x=T,D y=V,D i=Index[V]:B", "x.index_select(i)", "y.index_select(i)"),
    Bug(
        "scatter_add: source",
        "x=N,D i=I64:M,D y=K,D z=M,D",
        "x.scatter_add(i, y, axis=0)",
        "x.scatter_add(i, z, axis=0)",
    ),
    Bug("index_add: source", "x=N,D i=I64:M y=K,D z=M,D", "x.index_add(i, y)", "x.index_add(i, z)"),
    Bug("narrow: past a size", "x=B,10", "x.narrow(1, 8, 4)", "x.narrow(1, 6, 4)"),
    Bug("narrow: past a symbol", "x=B,T", "x.narrow(1, 1, t)", "x.narrow(1, 0, t)"),
    Bug("where: float mask", "x=B,N", "sa.where(x, x, 0)", "sa.where(x > 0, x, 0)"),
    Bug("where: mask size", "x=B,N y=Bool:B,M", "sa.where(y, x, 0)", "sa.where(x > 0, x, 0)"),
    Bug(
        "where: mask meets heads",
        "x=B,H,T,T y=Bool:B,T,T",
        "sa.where(y, x, 0)",
        "sa.where(y[:, None], x, 0)",
    ),
    Bug("reshape: literal count", "x=4,6", "x.reshape(5, 5)", "x.reshape(3, 8)"),
    Bug("reshape: count in a batch", "x=B,4,6", "x.reshape(b, 25)", "x.reshape(b, 24)"),
    Bug("reshape: axis left out", "x=B,T,D", "x.reshape(b, d)", "x.reshape(b * t, d)"),
    Bug("heads: undivided", "x=B,T,D", "x.reshape(b, t, h, d)", "x.reshape(b, t, h, d // h)"),
    Bug(
        "heads: flattened in the wrong order",
        "x=B,T,D",
        f"{_HEADS}.flatten(2)",
        f"{_HEADS}.transpose(1, 2).flatten(2)",
        "B, T, D",
    ),
    Bug(
        "heads: merged with no transpose",
        "x=B,H,T,K",
        "x.reshape(b, t, h * k)",
        "x.transpose(1, 2).reshape(b, t, h * k)",
    ),
    Bug("concat: other axis", "x=A,D y=B,K", "sa.concat((x, y))", "sa.concat((x, x))"),
    Bug("concat: tuple", "x=A,D y=B,D", "sa.concat((x, x))", "sa.concat((x, y))", "Add[A, B], D"),
    Bug("concat: list", "x=A,D y=B,D", "sa.concat([x, x])", "sa.concat([x, y])", "Add[A, B], D"),
    Bug("split: literal sizes", "x=B,10", "x.split([3, 4], axis=1)", "x.split([3, 7], axis=1)"),
    Bug(
        "split: symbolic sizes",
        "x=A y=K",
        "sa.concat((x, y)).split([a, a])",
        "sa.concat((x, y)).split([a, k])",
    ),
    Bug("stack: sizes", "x=B,N y=B,M", "sa.stack((x, y))", "sa.stack((x, x))"),
    Bug("squeeze: not 1", "x=B,N y=B,1", "x.squeeze(1)", "y.squeeze(1)"),
    Bug("permute: repeated axis", "x=B,T,D", "x.permute(0, 1, 1)", "x.permute(0, 2, 1)"),
    Bug("sum: no such axis", "x=B,T", "x.sum(2)", "x.sum(1)"),
    Bug("softmax: no such axis", "x=B,T", "x.softmax(2)", "x.softmax(1)"),
    Bug("conv2d: channels", "x=B,8,8,C y=A,3,3,K z=A,3,3,C", "nn.conv2d(x, y)", "nn.conv2d(x, z)"),
    Bug(
        "Conv2d: channels",
        "x=B,8,8,K",
        "nn.Conv2d(c, a, 3, key=KEY)(x)",
        "nn.Conv2d(k, a, 3, key=KEY)(x)",
    ),
    Bug(
        "Conv2d: no padding",
        "x=B,W,W,C",
        "nn.Conv2d(c, a, 3, key=KEY)(x)",
        "nn.Conv2d(c, a, 3, padding=1, key=KEY)(x)",
        "B, W, W, A",
    ),
    Bug(
        "Conv2d: filter too large",
        "x=B,2,2,C",
        "nn.Conv2d(c, a, 5, key=KEY)(x)",
        "nn.Conv2d(c, a, 2, key=KEY)(x)",
    ),
    Bug("max_pool: window", "x=B,W,W,C", "nn.max_pool(x, 4)", "nn.max_pool(x, 2)", _HALVED),
    Bug("avg_pool: window", "x=B,W,W,C", "nn.avg_pool(x, 4)", "nn.avg_pool(x, 2)", _HALVED),
    Bug(
        "einsum: shared letter",
        "x=M,K y=N,D z=K,D",
        'sa.einsum("ij,jk->ik", x, y)',
        'sa.einsum("ij,jk->ik", x, z)',
    ),
    Bug("repeat: other axis", "x=B,D", "x.repeat(2, 1)", "x.repeat(1, 2)", "B, Mul[2, D]"),
    Bug("broadcast_to: not 1", "x=B,K y=B,1", "x.broadcast_to((b, n))", "y.broadcast_to((b, n))"),
    Bug(
        "cross_entropy: classes first",
        "x=B,T,V i=I64:B,T",
        "nn.cross_entropy(x.transpose(1, 2), i)",
        "nn.cross_entropy(x, i)",
    ),
    Bug(
        "cross_entropy: one side shifted",
        "x=B,T,V i=I64:B,T",
        "nn.cross_entropy(x, i[:, 1:])",
        "nn.cross_entropy(x[:, :-1], i[:, 1:])",
    ),
    Bug("returned transposed", "x=B,D", "x.T", "x.relu()", "B, D"),
]
