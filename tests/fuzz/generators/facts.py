"""Guards on sizes, and ops that rely on them: where the guard holds or, by mistake, elsewhere."""

import contextlib

from ..sizes import GUARDED, NAMED, ONE, size
from ..writing import Value, need, put
from .registry import add_statement, generates

_GUARDS = ("assert", "raise", "return", "if", "else")


def guarded_size(f, passing):
    """A symbol of which nothing is known yet. Runs will often give it the `passing` size."""
    need(not passing.hidden and passing not in NAMED)
    symbol = f.pick(*(s for s in GUARDED if s not in f.guards))
    f.guards[symbol] = passing
    return symbol


@contextlib.contextmanager
def under(f, holds, fails):
    """A place where the condition `holds` is known, its negation being `fails`."""
    if f.errs():
        with _unguarded(f, holds, fails):
            yield
        return
    if f.chance(0.2):
        holds, fails = f"steps >= 0 and {holds}", f"steps < 0 or {fails}"
    elif f.chance(0.1):
        holds, fails = f"not ({fails})", f"not ({holds})"
    with contextlib.ExitStack() as suites:
        match f.pick(*_GUARDS):
            case "assert":
                f.line(f"assert {holds}")
            case "if":
                suites.enter_context(f.block(f"if {holds}:"))
            case "else":
                with f.block(f"if {fails}:"):
                    f.line("pass")
                suites.enter_context(f.block("else:"))
            case leave:
                with f.block(f"if {fails}:"):
                    f.line("return" if leave == "return" and f.may_return else "raise Skip")
        if f.chance(0.3):
            add_statement(f)
        yield


@contextlib.contextmanager
def _unguarded(f, holds, fails):
    """A place near a guard that does not reach it."""
    if f.chance(0.3):
        with f.block(f.pick(f"if {fails}:", f"if flag or {holds}:")):
            yield
        return
    header, body = f.pick(
        ("if flag:", f"assert {holds}"),
        ("for _ in range(steps % 2):", f"assert {holds}"),
        (f"if {holds}:", "pass"),
        (f"if {holds}:", "raise Skip"),
        (f"if flag and {fails}:", "raise Skip"),
        ("with contextlib.suppress(AssertionError):", f"assert {holds}"),
        ("try:", f"assert {holds}"),
    )
    with f.block(header):
        f.line(body)
    if header == "try:":
        with f.block("except AssertionError:"):
            f.line("pass")
    yield


def size_as_value(f, x, place):
    text = f.dim(x, place)
    return f.bind(text) if ".shape" in text and f.chance(0.3) else text


def combine(f, x, y):
    """An op that needs two tensors to have one shape, which is that of `x`."""
    text, shape = f.pick(
        (f"{x} + {y}", x.shape),
        (f"sa.stack(({x}, {y}))", (size(2), *x.shape)),
        (f"nn.mse_loss({y}, {x})", ()),
        (f"dot({x}, {y})", x.shape[:-1]),
    )
    f.let(text, x.moved(shape))


@generates("sizes are equal", weight=2)
def equal_sizes(f, name):
    x = f.known(least=1)
    place = f.rng.randrange(x.rank)
    y = f.new(x.moved(put(x.shape, place, guarded_size(f, x.shape[place]))))
    left, right = f.rng.sample([size_as_value(f, t, place) for t in (x, y)], 2)
    with under(f, f"{left} == {right}", f"{left} != {right}"):
        combine(f, x, y)


@generates("shapes are equal")
def equal_shapes(f, name):
    x = f.known(least=1, most=2)
    y = f.new(x.moved(guarded_size(f, dim) for dim in x.shape))
    with under(f, f"{y}.shape == {x}.shape", f"{x}.shape != {y}.shape"):
        combine(f, x, y)


@generates("size is a literal")
def literal_size(f, name):
    literal, (width,) = size(f.pick(1, 1, 2, 3)), f.known_sizes(1)
    x = f.new(Value("F32", (guarded_size(f, literal), width)))
    length = size_as_value(f, x, 0)
    with under(f, f"{length} == {literal}", f"{length} != {literal}"):
        if literal == ONE:
            f.let(f"{x}.squeeze(0)", x.moved([width]))
        else:
            f.let(f"{f.like('F32', (literal,))} @ {x}", x.moved([width]))


@generates("size is divisible")
def divisible_size(f, name):
    parts, (rows, part) = f.pick(2, 2, 3), f.known_sizes(2)
    x = f.new(Value("F32", (rows, guarded_size(f, part * parts))))
    rest = f"{size_as_value(f, x, 1)} % {parts}"
    with under(f, f"{rest} == 0", f.pick(rest, f"{rest} != 0")):
        if parts == 2 and f.chance(0.3):
            f.let(f"halve({x})")
        else:
            pieces = f.unpack(f"{x}.chunk({parts}, -1)", *[None] * parts)
            f.let(f"{pieces[0]} * {pieces[-1]}")
