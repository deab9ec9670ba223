"""Places where a shape passes from one type to another with no op to check it."""

from ..sizes import VARIABLES
from ..writing import Value, need
from .registry import add_statement, generates
from .trees import linear


@generates("Protocol")
def protocol(f, name):
    n_in, n_out, encoder = f.fixed_size(), f.fixed_size(), f.global_name()
    given, result = (Value("F32", (VARIABLES[0], width)) for width in (n_in, n_out))
    f.define(f"""
        class {encoder}(Protocol):
            def __call__(self, x: {given.annotation}, /) -> {result.annotation}: ...
    """)
    layer = linear(f, n_in, n_out)
    layer = f.pick(layer, f"nn.Sequential({layer}, Tensor.relu)")
    encode, (rows,) = f.bind(layer, encoder), f.known_sizes(1)
    f.let(f"{encode}({f.like('F32', (rows, n_in))})", Value("F32", (rows, n_out)))


@generates("Callable field", weight=1.5)
def callable_field(f, name):
    n_in, n_out = f.known_sizes(2)
    given, result = Value("F32", (n_in,)), Value("F32", (n_out,))
    signature = f"Callable[[{given.annotation}], {result.annotation}]"
    function = (
        linear(f, n_in, n_out) if f.chance(0.7) else f"lambda t: t @ {f.like('F32', (n_in, n_out))}"
    )
    match f.rng.randrange(3):
        case 0:
            apply = f.bind(function, signature)
        case 1:
            apply = f.bind(f"[{function}]", f"list[{signature}]") + "[0]"
        case _:
            holder = f"Head[{n_in.annotation}, {n_out.annotation}]"
            apply = f.bind(f"Head({function})", holder) + ".apply"
    f.let(f"{apply}({f.like('F32', given.shape)})", result)


@generates("field set in __init__", weight=0.7)
def field_in_init(f, name):
    need(not f.nested)
    n_in, n_out, owner = f.fixed_size(), f.fixed_size(), f.global_name()
    given, result = Value("F32", (n_in,)), Value("F32", (n_out,))
    made = f.pick(f"{n_out} + 1", n_in) if f.errs() else n_out
    f.define(f"""
        class {owner}(nn.Module):
            head: Callable[[{given.annotation}], {result.annotation}]
            def __init__(self, batch: Batch, time: Time, wide: Wide, deep: Deep) -> None:
                self.head = nn.Linear({n_in}, {made}, key=KEY)
    """)
    f.let(f"{owner}(batch, time, wide, deep).head({f.like('F32', given.shape)})", result)


@generates("override")
def override(f, name):
    """The subclass spells the same size in another way or, by mistake, another size."""
    a, x = VARIABLES[0], f.known(least=1, most=1)
    first, second = f.pick(
        (lambda n: n * 2, lambda n: n + n),
        (lambda n: n * 2 + 2, lambda n: (n + 1) * 2),
        (lambda n: n - n // 2, lambda n: (n + 1) // 2),
    )
    declared = made = second(a)
    if f.errs():
        made = f.pick(made + 1, a)
        declared = f.pick(made, made, made.hide())
    base, child = f.global_name(), f.global_name()
    for header, result, length in (
        (base, first(a), first(a)),
        (f"{child}({base})", declared, made),
    ):
        f.define(f"""
            class {header}:
                def forward(self, x: Tensor[F32, A]) -> Tensor[F32, {result.annotation}]:
                    a = x.shape[0]
                    return sa.ones(({length},))
        """)
    f.let(f"{f.bind(f'{child}()', base)}.forward({x})", x.moved([first(x.shape[0])]))


@generates("mutable container", weight=1.5)
def mutable_container(f, name):
    x = f.known(least=1, most=1)
    widens, y = f.blunder and f.chance(0.3), f.like("F32", x.shape)
    if f.chance(0.25):
        table = f.bind(f'{{"k": {x}}}')
        f.line(f.pick(f'{table}["j"] = {y}', f'{table}.update({{"j": {y}}})'))
        f.let(f'{table}["j"]', x)
        return
    history = f.bind(f"[{x}]")
    if widens:
        f.line(f"{f.bind(history, 'list[Tensor[F32, int]]')}.append({y})")
    else:
        change = f.pick(
            "{}.append({})", "{}[0] = {}", "{} += [{}]", "{}.extend([{}])", "remember({}, {})"
        )
        f.line(change.format(history, y))
    f.let(f"{history}[-1]", x)


@generates("closure", weight=1.5)
def closure(f, name):
    """A function that reads a variable, which may be bound again before the call."""
    x = f.known()
    state, read = f.bind(x), f.variable()
    if f.chance(0.4):
        f.line(f"{read} = lambda: {state} * 2")
    else:
        may_return, f.may_return = f.may_return, False
        with f.block(f"def {read}() -> {x.annotation}:"):
            if f.chance(0.5):
                add_statement(f)
            f.line(f"return {state} * 2")
        f.may_return = may_return
    if f.blunder or f.chance(0.6):
        f.line(f"{state} = {f.like('F32', x.shape)}")
    f.let(f"{read}()", x)


@generates("lost shape", weight=2)
def lost_shape(f, name):
    """A shape that the checker loses, some ops on it, and then a declaration."""
    x = f.known(least=1)
    given = f.like("F32", x.shape)
    if f.chance(0.3):
        unannotated = f.global_name()
        f.define(f"def {unannotated}(p, q): return p + q")
        lost = f.let(f"{unannotated}({x}, {given})")
    else:
        lost = f.let(
            f.pick("opaque({})", "sa.tensor(opaque({}))", "cast(Tensor, {})").format(given)
        )
    for _ in range(f.pick(0, 1, 2)):
        lost = f.let(f.pick(f"{lost} + {x}", f"{x} * {lost}", f"{lost}.relu()", f"{lost}[None][0]"))
    match f.rng.randrange(3):
        case 0:
            f.let(f.bind(lost, x.annotation), x)
        case 1:
            f.let(f"dot({x}, {lost})")
        case _:
            history = f.bind(f"[{x}]")
            f.line(f"{history}.append({lost})")
            f.let(f"{history}[-1]", x)
