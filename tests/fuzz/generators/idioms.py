"""The ways in which everyday Python calls ops, and loops over tensors and layers."""

import itertools

from ..sizes import measured
from ..writing import FLOATS, Value, listed, need, put, written
from .calls import call_of
from .registry import add_statement, generates
from .trees import linear, use


@generates("partial", weight=2)
def partial(f, name):
    x, (n_in, n_out) = f.known(least=1), f.known_sizes(2)
    match f.rng.randrange(5):
        case 0:
            place = f.rng.randrange(x.rank)
            join = f.bind(f"functools.partial(sa.concat, axis={place})")
            shape = put(x.shape, place, x.shape[place] * 2)
            f.let(f"{join}([{x}, {f.like('F32', x.shape)}])", x.moved(shape))
        case 1:
            make = f.bind(f"functools.partial(nn.Linear, {n_in}, key=KEY)")
            use(f, f"{make}({n_out})", n_in, n_out)
        case 2:
            rest = f.bind(f"functools.partial(remainder, head={f.like('F32', (n_in,))})")
            f.let(f"{rest}({f.like('F32', (n_in + n_out,))})", Value("F32", (n_out,)))
        case 3:
            score = f.global_name()
            f.define(f"""
                @functools.partial(sa.vmap, in_axes=(None, 0))
                def {score}(w: Tensor[F32, A], x: Tensor[F32, A]) -> Tensor[F32]:
                    return w @ x
            """)
            weight, rows = f.like("F32", (n_in,)), f.like("F32", (n_out, n_in))
            f.let(f"{score}({weight}, {rows})", Value("F32", (n_out,)))
        case _:
            function, tensors, settings, result = call_of(f)
            arguments, count = [*tensors, *settings], f.rng.randint(0, len(tensors))
            bound = f.bind(f"functools.partial({listed(function, *arguments[:count])})")
            f.let(f"{bound}({listed(*arguments[count:])})", result)


@generates("alias", weight=1.5)
def alias(f, name):
    x, (n_in, n_out) = f.known(least=1), f.known_sizes(2)
    match f.rng.randrange(5):
        case 0:
            f.let(f"{f.bind('sa.zeros')}({written(x.shape)})", x)
        case 1:
            f.let(f"{f.bind('nn.mse_loss')}({x}, {f.like('F32', x.shape)})", x.moved(()))
        case 2:
            use(f, f"{f.bind('nn.Linear')}({n_in}, {n_out}, key=KEY)", n_in, n_out)
        case 3:
            f.let(f"{f.bind('sa.vmap')}(lambda t: t.sum())({x})", x.moved(x.shape[:1]))
        case _:
            function, tensors, settings, result = call_of(f)
            f.let(f"{f.bind(function)}({listed(*tensors, *settings)})", result)


@generates("builtin sum")
def builtin_sum(f, name):
    x = f.tensor(FLOATS)
    y = f.like(x.dtype, x.shape)
    text, shape = f.pick(
        (f"[{x}, {y}]", x.shape),
        (f"({x}, {y})", x.shape),
        (f"t.sum() for t in [{x}, {y}]", ()),
        (f"[{x} for _ in range(steps)], {y}", x.shape),
    )
    f.let(f"sum({text})", x.moved(shape))


@generates("stack of a comprehension", weight=1.5)
def comprehension(f, name):
    x = f.tensor(FLOATS, least=1)
    place = f.rng.randrange(x.rank)
    need(1 <= x.shape[place].largest <= 8 and x.shape[place].at_least(1))
    need(x.shape[0].at_least(1) and f.may_count(x.shape[0], x.shape[place]))
    f.line(f"skip_if_empty({x})")
    match f.rng.randrange(4):
        case 0:
            rows = f"{x}[{':, ' * place}i] for i in range({f.dim(x, place)})"
            f.let(f"sa.stack([{rows}], axis={place})", x)
        case 1:
            f.let(f"sa.stack([t * {f.like(x.dtype, x.shape[1:])} for t in {x}])", x)
        case 2:
            result = f.variable()
            kept = measured(f"{result}.shape[0]", x.shape[0].largest)
            rows = f"t for i, t in enumerate({x}) if i % 2 == 0"
            f.let(f"sa.stack([{rows}])", x.moved(put(x.shape, 0, kept)), result)
        case _:
            shape = put(x.shape, 0, x.shape[0] * 3)
            f.let(f"sa.concat([{x} for _ in range(3)])", x.moved(put(shape, 0, shape[0].hide())))


@generates("growing cache", weight=1.5)
def growing_cache(f, name):
    rows, width = f.known_sizes(2)
    step, empty = f.like("F32", (rows, width)), f"sa.zeros((0, {width}))"
    start, body, keys = f.pick(
        (f"[{empty}]", "grown({0}, {1})", "[0]"),
        (f"[{empty}]", "[sa.concat((t, {1})) for t in {0}]", "[0]"),
        (f"({empty}, {empty})", "(sa.concat(({0}[0], {1})), {0}[1])", "[0]"),
        (f'{{"k": {empty}}}', '{{"k": sa.concat(({0}["k"], {1}))}}', '["k"]'),
    )
    cache = f.bind(start)
    with f.block("for _ in range(steps):"):
        f.line(f"{cache} = {body.format(cache, step)}")
        if f.chance(0.3):
            add_statement(f)
    f.let(f"{f.let(cache + keys)}.sum(0)", Value("F32", (width,)))


@generates("stages", weight=1.5)
def stages(f, name):
    """A loop over layers, of which each takes what the one before it gives."""
    rows, *widths = f.known_sizes(f.pick(4, 5))
    layers = [linear(f, *pair) for pair in itertools.pairwise(widths)]
    chain = f.pick(written(layers), f"[{listed(*layers)}]")
    chain = f.bind(chain) if f.chance(0.5) else chain
    state, stage = f.bind(f.like("F32", (rows, widths[0]))), f.variable()
    with f.block(f"for {stage} in {chain}:"):
        f.line(f"{state} = {stage}({state}){f.pick('', '.relu()')}")
    f.reveal(state)
    f.let(f"{state}.realize({rows}, {widths[-1]})", Value("F32", (rows, widths[-1])))
