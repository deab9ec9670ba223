"""Ops that find or count values, and those on bags and segments."""

from ..sizes import measured, size
from ..writing import FLOATS, NUMBERS, Value, need
from .registry import generates


@generates("searchsorted", weight=0.6)
def searchsorted(f, name):
    rows = f.tensor(NUMBERS, least=1, packed=True)
    shape = f.shape() if rows.rank == 1 else (*rows.shape[:-1], f.size())
    side = f.pick("", ', side="right"')
    f.let(f"sa.searchsorted({rows}, {f.like(rows.dtype, shape)}{side})", Value("I64", shape))


@generates("bincount", weight=0.5)
def bincount(f, name):
    n = f.size()
    f.let(f"sa.bincount({f.index(f.shape(), n)}, {n})", Value("I64", (n,)))


@generates("unique", "Tensor.nonzero", weight=0.8)
def sized_by_values(f, name):
    x, result = f.tensor(), f.variable()
    count = measured(f"{result}.shape[0]", x.elements)
    if name == "unique":
        f.let(f"sa.unique({x})", x.moved((count,)), result)
    else:
        f.let(f"{x}.nonzero()", Value("I64", (count, size(x.rank))), result)


@generates("nn.embedding_bag", weight=0.7)
def embedding_bag(f, name):
    table, bags = f.tensor(FLOATS, least=2, most=2), f.size()
    need(bags.at_least(1))
    index, mode = f.index((f.size(),), table.shape[0]), f.pick("", ', "mean"')
    call = f"nn.embedding_bag({table}, {index}, sa.zeros(({bags},), I64){mode})"
    f.let(call, Value(table.dtype, (bags, table.shape[1])))


@generates("nn.segment_softmax", weight=0.7)
def segment_softmax(f, name):
    scores, n = f.tensor(FLOATS, least=1), f.size()
    f.let(f"nn.segment_softmax({scores}, {f.index(scores.shape[:1], n)}, {n})", scores)
