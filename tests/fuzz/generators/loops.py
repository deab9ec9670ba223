"""`scan`, `cond` and `while_loop` over trees, and the wrappers that keep a function's type."""

from ..sizes import ONE, size
from ..writing import FLOATS, Value, listed, need
from .calls import call_of
from .registry import generates

# A tree of a tensor, and the way back to that tensor.
TREES = (
    ("{0}", ""),
    ("{0}", ""),
    ("({0}, None)", "[0]"),
    ("(0.5, ({0}, {0}))", "[1][0]"),
    ('{{"k": {0}}}', '["k"]'),
    ('{{"k": {0}, "n": sa.tensor(1)}}', '["k"]'),
    ("[{0}, {0}]", "[1]"),
)
RECORDS = ("Stats({0})", ".mean"), ("Pair({0}, {0})", ".right")


def tree_of(f, x, has_scalar=True):
    trees = [tree for tree in TREES if has_scalar or "sa.tensor" not in tree[0]]
    is_declarable = x.dtype == "F32" and all(dim.is_declarable for dim in x.shape)
    return f.pick(*trees, *RECORDS * is_declarable)


def step_on(f, carry, x):
    """An expression in `carry` of the type of `x`, unless a mistake is pending."""
    if f.errs():
        return carry + f.pick(".sum(0)", "[None]", ".astype(I32)", "[..., 1:]", ".T", ".flatten()")
    other = f.like(x.dtype, x.shape)
    return f.pick(f"{carry} * 2", f"{carry} - {other}", f"{other}")


@generates("scan", weight=4)
def scan(f, name):
    init, count = f.tensor(FLOATS, most=2), f.size()
    row = f.tensor(FLOATS, most=2)
    (carry, in_carry), (ys, in_ys) = tree_of(f, init), tree_of(f, row)
    if f.chance(0.25):
        xs, x = f"None, {count}", str(row)
    else:
        first, second = (f.like(row.dtype, (count, *row.shape)) for _ in "ab")
        tree, leaf = tree_of(f, first, has_scalar=False)
        xs, x = f.pick((tree.format(first), f"x{leaf}"), (f"({first}, {second})", "(x[0] + x[1])"))
        xs += f.pick("", "", ", reverse=True", f", length={count}")
    step = f"lambda t, x: ({carry.format(step_on(f, f't{in_carry}', init))}, {ys.format(x)})"
    last, stacked = f.unpack(f"sa.scan({step}, {carry.format(init)}, {xs})", None, None)
    f.let(last + in_carry, init)
    f.let(stacked + in_ys, Value(row.dtype, (count, *row.shape)))


@generates("scan of a callee", weight=1.5)
def scan_of_a_callee(f, name):
    function, (x, *others), settings, result = call_of(f)
    count = f.size()
    xs = f.new(x.moved((count, *x.shape)))
    step = f"lambda _, t: (None, {function}({listed('t', *others, *settings)}))"
    f.let(f"sa.scan({step}, None, {xs})[1]", result.moved((count, *result.shape)))


@generates("scan of an Index", weight=0.5)
def scan_of_an_index(f, name):
    [into] = f.known_sizes(1)
    need(into.at_least(1))
    start, table = f.like("I64", (ONE,), into), f.like("F32", (into, into))
    step = f.pick(
        f"{table}.index_select(t).argmax(1)", "t * 0", f"({table}[:, :1].T).argmax(0)[:1]"
    )
    f.unpack(
        f"sa.scan(lambda t, _: ({step}, t), {start}, None, 3)",
        Value("I64", (ONE,)),
        Value("I64", (size(3), ONE)),
    )


@generates("cond", weight=2.5)
def cond(f, name):
    x = f.tensor(FLOATS, packed=True)
    tree, leaf = tree_of(f, x)
    first, second = (f"lambda t: {tree.format(step_on(f, 't', x))}" for _ in "ab")
    pred = f.pick(f"{f.like('Bool', ())}", f"{x}.sum() > 1")
    f.let(f.let(f"sa.cond({pred}, {first}, {second}, {x})") + leaf, x)


@generates("while_loop", weight=1.5)
def while_loop(f, name):
    need(not f.nested)  # A callee may be differentiated in reverse.
    x = f.tensor(FLOATS, packed=True)
    tree, leaf = tree_of(f, x)
    body = f"lambda t: (t[0] + 1, {tree.format(step_on(f, f't[1]{leaf}', x))})"
    # On lines of their own, so that no mistyping makes the loop endless.
    f.line(f"def {(test := f.variable())}(t: tuple[Tensor[I64], object]) -> Tensor[Bool]:")
    f.line("    return (t[0] < 3) & (t[0] > 0)")
    f.line(f"def {(after := f.variable())}(n: Tensor[I64]) -> Tensor[I64]:")
    f.line("    return n + 1")
    body = body.replace("t[0] + 1", f"{after}(t[0])")
    f.let(
        f.let(f"sa.while_loop({test}, {body}, (sa.tensor(1), {tree.format(x)}))") + f"[1]{leaf}", x
    )


@generates("remat", "checked", weight=4)
def wrapped(f, name):
    function, tensors, settings, result = call_of(f)
    f.let(f"{f.bind(f'sa.{name}({function})')}({listed(*tensors, *settings)})", result)
