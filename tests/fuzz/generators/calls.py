"""Calls of users' generic functions and modules, plain and transformed."""

import re

from ..sizes import ONE, VARIABLES, size
from ..writing import (
    FLOATS,
    Function,
    Unfit,
    Value,
    dtype_value,
    is_known,
    listed,
    need,
    put,
    written,
)
from .registry import add_statement, generates

MAX_JACOBIAN = 40_000


@generates("prelude function", weight=4)
def prelude_function(f, name):
    """The functions of `prelude.py`, whose dims the checker must solve for."""
    m, n, k = f.known_sizes(3)
    lead = f.tensor(most=2, packed=True).shape
    need(is_known(*lead))
    dtype = f.pick(*FLOATS)
    match f.rng.randrange(9):
        case 0:
            f.let(f"halve({f.like(dtype, (*lead, n * 2))})", Value(dtype, (*lead, n)))
        case 1:
            f.let(f"drop_first({f.like('F32', (n + 1,))})", Value("F32", (n,)))
        case 2:
            a, b = (f.like(dtype, (*lead, n)) for _ in "ab")
            f.let(f"dot({a}, y={b})", Value(dtype, lead))
        case 3:
            need(m.at_least(1))
            f.let(f"unflatten({f.like('F32', (m * n,))}, {m})", Value("F32", (m, n)))
        case 4:
            table, index = f.like("F32", (m, n)), f.like("I64", lead, m)
            need(index.into is not None and index.name.startswith("x"))
            f.let(f"look_up({table}, {index})", Value("F32", (*lead, n)))
        case 5:
            a, b = f.like("F32", (m,)), f.like("F32", (m + n,))
            f.let(f"remainder({b}, {a})", Value("F32", (n,)))
        case 6:
            f.let(f"Block({m}, {n})({f.like('F32', (*lead, m))})", Value("F32", (*lead, n * 2)))
        case 7:
            x = f.like("F32", (n * 2 + 2,))
            function, length = f.pick(("halve", n + 1), ("lambda t: t[1:]", n * 2 + 1))
            f.let(f"twice({function}, {x})", Value("F32", (size(2), length)))
        case _:
            parts = ", ".join(str(f.like("F32", (m, k))) for _ in "ab")
            f.let(f"add_up([{parts}])", Value("F32", (k, m)))


def new_callee(f):
    """A random generic function, and the tensor that it returns."""
    need(not f.nested)
    callee = Function(f.global_name(), f.rng, nested=True)
    for _ in range(f.pick(1, 2, 3)):
        add_statement(callee)
    results = [x for x in callee.pool if not any(d.hidden or d.merges_back for d in x.shape)]
    need(results and callee.parameters)
    result = Value(results[-1].dtype, results[-1].shape)
    callee.line(f"return {results[-1]}")
    callee.returns = result.annotation
    f.callees.append(callee)
    return callee, result


def call_of(f):
    """A callee's name, the tensors and the settings for a call of it, and what it returns."""
    callee, result = new_callee(f)
    sizes = {variable.source: f.size() for variable in VARIABLES}
    need(is_known(*sizes.values()) and (not callee.drops_names or f.may_count(*sizes.values())))
    real = f.pick(*FLOATS)

    def here(dim):
        need(not dim.local)
        try:
            found = eval(re.sub(r"-?\d+", r"size(\g<0>)", dim.source), {"size": size}, sizes)
        except ZeroDivisionError:
            raise Unfit from None
        need(found.at_least(0))
        return found

    for guarded, passing in callee.guards.items():  # One may be in terms of an earlier one.
        sizes[guarded.source] = here(passing)

    def instance(x):
        dtype = real if x.dtype == "Real" else x.dtype
        return Value(dtype, tuple(map(here, x.shape)), x.into and here(x.into))

    wanted = list(map(instance, callee.parameters))
    tensors = [f.new(x) if x.into else f.like(x.dtype, x.shape) for x in wanted]
    given = sizes | {"real": dtype_value(real)}
    settings = [given.get(name, name) for name in callee.settings()]
    return callee.name, tensors, settings, instance(result)


@generates("callee", weight=4)
def callee(f, name):
    function, tensors, settings, result = call_of(f)
    f.let(f"{function}({listed(*tensors, *settings)})", result)


@generates("transform", weight=5)
def transform(f, name):
    function, (x, *others), settings, result = call_of(f)
    rest = [*others, *settings]
    closure = f"lambda t: {function}({listed('t', *rest)})"
    floats = x.dtype in FLOATS and result.dtype in FLOATS
    match f.pick(*["vmap"] * 3, "jit", *["grad", "grad", "jacobian", "jvp", "vjp"] * 2 * floats):
        case "jit":
            f.let(f"sa.jit({function})({listed(x, *rest)})", result)
        case "vmap":
            count, place = f.size(), f.rng.randint(0, x.rank)
            xs = f.new(x.moved((*x.shape[:place], count, *x.shape[place:])))
            in_axes = written([place, *[None] * len(rest)])
            direct = f"sa.vmap({function}, {in_axes})({listed(xs, *rest)})"
            call = f.pick(direct, f"sa.vmap({closure}, {place})({xs})")
            f.let(call, result.moved((count, *result.shape)))
        case "grad":
            f.unpack(f"sa.value_and_grad({closure}.sum())({x})", result.moved(()), x)
        case "jacobian":
            need(max(x.elements, result.elements) ** 2 <= MAX_JACOBIAN)
            call = f"sa.{f.pick('jacfwd', 'jacrev')}({function})({listed(x, *rest)})"
            f.let(call, result.moved(result.shape + x.shape))
        case "jvp":
            f.unpack(f"sa.jvp({closure}, ({x},), ({f.like(x.dtype, x.shape)},))", result, result)
        case _:
            out, pullback = f.unpack(f"sa.vjp({closure}, {x})", result, None)
            f.unpack(f"{pullback}({out})", x)


@generates("transformed lambda", weight=2)
def transformed_lambda(f, name):
    x = f.tensor(FLOATS, least=1)
    need(x.elements <= 200)
    match f.rng.randrange(4):
        case 0:
            y = f.stretchable(x.dtype, x.shape)
            f.let(f"sa.grad(lambda t: (t * {y}).sum())({x})", x)
        case 1:
            y = f.like(x.dtype, (x.shape[0], *f.shape(0, 1)))
            f.let(f"sa.vmap(sa.outer)({x}, {y})", x.moved(x.shape + y.shape[1:]))
        case 2:
            f.let(f"sa.hessian(lambda t: (t * t).sum())({x})", x.moved(x.shape * 2))
        case _:
            shape = put(x.shape, 0, x.shape[0], ONE)
            f.let(f"sa.vmap(sa.grad(lambda t: t.sin().sum()))({x}[:, None])", x.moved(shape))
