"""Trees: replacing fields, mapping over leaves, and records in and out of functions."""

from ..sizes import size
from ..writing import Value, need, put
from .calls import call_of
from .registry import generates


def linear(f, n_in, n_out):
    """A layer of these sizes, unless a mistake is pending."""
    if f.errs():
        n_in, n_out = f.pick((n_out, n_in), (n_in, n_out + 1), (f.size(), n_out), (n_in, f.size()))
    return f"nn.Linear({n_in}, {n_out}, key=KEY)"


def use(f, model, n_in, n_out):
    lead = f.known_sizes(f.pick(0, 1))
    f.let(f"{model}({f.like('F32', (*lead, n_in))})", Value("F32", (*lead, n_out)))


@generates("replace", weight=2)
def replace(f, name):
    n_in, width, n_out, other = f.known_sizes(4)
    model = f.bind(f"Net({n_in}, {width}, {n_out})")
    match f.rng.randrange(5):
        case 0:
            change, n_out = f"head={linear(f, width, other)}", other
        case 1:
            change = f"body=[{linear(f, n_in, width)}]"
        case 2:
            change = f"gain={f.like('F32', (width,))}"
        case 3:
            change = f"head=sa.replace({model}.head, weight={f.like('F32', (width, n_out))})"
        case _:
            change = f"gain=None, head={linear(f, width, n_out)}"
    changed = f.bind(f"sa.replace({model}, {change})")
    f.let(f"{changed}.head.weight", Value("F32", (width, n_out)))
    use(f, changed, n_in, n_out)


@generates("replace in a record", weight=1.2)
def replace_in_record(f, name):
    x = f.known()
    y = f.like("F32", x.shape)
    f.let(
        f.pick(
            f"sa.replace(Pair({x}, {x}), right={y}).right",
            f"dataclasses.replace(Pair({x}, {x}), right={y}).right",
            f"Stats({x})._replace(mean={y}).mean",
        ),
        x,
    )


def leaf_function(f, x):
    """A function of one tensor, and what it makes of `x`."""
    if not f.nested and f.chance(0.2):
        function, (x, *others), settings, result = call_of(f)
        need(x.dtype == result.dtype == "F32" and x.into is None)
        return f"lambda t: {function}({', '.join(map(str, ['t', *others, *settings]))})", x, result
    function, shape = f.pick(
        ("lambda t: t * 2", x.shape),
        ("Tensor.relu", x.shape),
        ("sa.zeros_like", x.shape),
        ("lambda t: t.sum(0)", x.shape[1:]),
        ("lambda t: t[None]", (size(1), *x.shape)),
        ("lambda t: sa.concat((t, t))", put(x.shape, 0, x.shape[0] * 2)),
    )
    return function, x, x.moved(shape)


@generates("tree_map", weight=2)
def tree_map(f, name):
    function, x, result = leaf_function(f, f.known(least=1))
    tree, leaf = f.pick(
        ("[{0}, {0}]", "[1]"),
        ('{{"k": {0}}}', '["k"]'),
        ("({0}, 0.5, [{0}])", "[2][0]"),
        ("Stats({0})", ".mean"),
        ("Pair({0}, {0})", ".right"),
        ("[Stats({0})]", "[0].mean"),
    )
    trees = tree.format(x)
    if f.chance(0.3):
        function, result = "lambda p, q: p - q", x
        trees += ", " + tree.format(f.like("F32", x.shape))
    f.let(f.let(f"sa.tree_map({function}, {trees})") + leaf, result)


@generates("tree_map on a module")
def tree_map_on_module(f, name):
    n_in, width, n_out = f.known_sizes(3)
    model = f.bind(f"Net({n_in}, {width}, {n_out})")
    step = "p - 0.1 * q"
    if f.errs():
        step = f.pick("p.sum(0)", "p[None]", "p.astype(F64)", "p[..., 1:]", "p @ q", "p[1:] - q")
    grads = f.bind(f"sa.grad(lambda t: t({f.like('F32', (n_in,))}).sum())({model})")
    stepped = f.bind(f"sa.tree_map(lambda p, q: {step}, {model}, {grads})")
    f.let(f"{stepped}.head.weight", Value("F32", (width, n_out)))
    use(f, stepped, n_in, n_out)


@generates("TypedDict")
def typed_dict(f, name):
    x = f.known(least=2, most=2)
    rows, width = x.shape
    if f.chance(0.5):
        sample = f.bind(f"sample_of({x})")
    else:
        display = f'{{"x": {x}, "y": {f.like("F32", (rows,))}}}'
        sample = f.bind(display, f"Sample[{rows.annotation}, {width.annotation}]")
    f.let(f'{sample}["y"]', x.moved([rows]))
    f.let(f"residual({sample}, {f.like('F32', (width,))})", x.moved([rows]))


@generates("NamedTuple")
def named_tuple(f, name):
    x = f.known(least=2, most=2)
    y = x.moved(x.shape[:1])
    split = f.bind(f"split_of({x})" if f.chance(0.5) else f"Split({x}, {f.like('F32', y.shape)})")
    if f.chance(0.5):
        f.unpack(split, x, y)
    else:
        f.let(f"{split}.y", y)


@generates("record under vmap", weight=1.5)
def record_under_vmap(f, name):
    x = f.known(least=3)
    count, rows, _ = x.shape
    match f.rng.randrange(6):
        case 0:
            f.let(f"sa.vmap(stats_of)({x}).mean", x.moved(put(x.shape, 1)))
        case 1:
            f.let(f'sa.vmap(sample_of)({x})["y"]', x.moved((count, rows)))
        case 2:
            f.let(f"sa.vmap(lambda t: Pair(t, t))({x}).left", x)
        case 3:
            f.let(f"sa.vmap(gap)(Pair({x}, {f.like('F32', x.shape)}))", x)
        case 4:
            f.let(f"sa.vmap(split_of)({x}).y")  # No `Split` has these shapes.
        case _:
            samples, weight = f.bind(f"sa.vmap(sample_of)({x})"), f.like("F32", x.shape[2:])
            f.let(f"sa.vmap(residual, (0, None))({samples}, {weight})", x.moved((count, rows)))


@generates("recursive alias", weight=0.7)
def recursive_alias(f, name):
    x = f.known(least=1, most=1)
    nest = f.pick("{0}", "[{0}, {1}]", "[[{1}], {0}]").format(x, f.like("F32", x.shape))
    if f.chance(0.4):
        nest = f.bind(nest, f"Nest[{x.shape[0].annotation}]")
    f.let(f"first_of({nest})", x)
