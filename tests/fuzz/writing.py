"""A function under construction: its parameters, its lines and the tensors that they make."""

from __future__ import annotations

import contextlib
import math
import re
import textwrap
from dataclasses import dataclass, replace

from .sizes import GUARDED, NAMED, NEWTYPES, ONE, PACK, PLAIN_INT, VARIABLES, Size, size

# Real is a type variable, bound by Float.
FLOATS = ("F32", "F32", "F32", "F64", "Real")
INTEGERS = ("I64", "I32")
NUMBERS = FLOATS + INTEGERS
DTYPES = (*NUMBERS, "Bool")

MAX_RANK = 4
MAX_ELEMENTS = 5000
MAX_SIZE_TEXT = 70

# The parameters that are not tensors. A function has those that it mentions.
SETTINGS = {
    **{s.source: s.annotation for s in (*VARIABLES, *GUARDED, *NAMED, *NEWTYPES, PLAIN_INT)},
    "s": "tuple[*S]",
    "real": "type[Real]",
    "flag": "bool",
    "steps": "int",
}
# A function that mentions one of these types needs the parameter that binds it.
_BINDERS = {"S": "s", "Real": "real"} | {
    s.annotation: s.source for s in (*VARIABLES, *GUARDED, *NAMED, *NEWTYPES)
}
_WORD = re.compile(r"(?<![\w.\"])\w+(?![\w=])")


class Unfit(Exception):
    """What was drawn does not suit the op, so another is tried."""


def need(condition):
    if not condition:
        raise Unfit


def words(text):
    return set(_WORD.findall(text))


def listed(*items):
    return ", ".join(map(str, items))


def written(items):
    """A tuple display."""
    return f"({listed(*items)}{',' * (len(items) == 1)})"


def is_known(*sizes):
    """Where users' code declares a dim, `int` would need `realize`."""
    return not any(dim.hidden for dim in sizes)


def dtype_value(dtype):
    return "real" if dtype == "Real" else dtype


def put(shape, place, *sizes):
    return (*shape[:place], *sizes, *shape[place + 1 :])


@dataclass(frozen=True)
class Value:
    """A tensor. With `into`, its values are positions along an axis of that size."""

    dtype: str
    shape: tuple[Size, ...]
    into: Size | None = None
    name: str = ""

    def __str__(self):
        return self.name

    @property
    def rank(self):
        return len(self.shape)

    @property
    def elements(self):
        return math.prod(max(dim.largest, 1) for dim in self.shape)

    @property
    def hidden(self):
        return any(dim.hidden for dim in self.shape)

    @property
    def annotation(self):
        dtype = self.dtype if self.into is None else f"Index[{self.into.annotation}]"
        return f"Tensor[{', '.join([dtype, *(dim.annotation for dim in self.shape)])}]"

    def moved(self, shape):
        """The same elements in another shape."""
        return replace(self, shape=tuple(shape))


@dataclass(frozen=True)
class Definition:
    """A class or a function that is written out whole, before the function that uses it."""

    text: str

    def source(self):
        return textwrap.dedent(self.text).strip().splitlines()


class Function:
    """Each `let` adds a statement and reveals its type.

    Operands are valid by construction, until `blunder` is set: then one is drawn wrong.
    """

    def __init__(self, name, rng, *, nested=False):
        self.name = name
        self.rng = rng
        self.nested = nested
        self.parameters = []
        self.callees = []
        self.lines = []
        self.pool = []
        self.returns = "None"
        self.blunder = False
        self.may_return = not nested
        self.drops_names = False
        self.guards = {}  # For each of GUARDED that is in use, a size that would pass its guard.
        self._indent = 1
        self._variables = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *options):
        need(options)
        return self.rng.choice(options)

    def errs(self):
        """Whether to make the pending mistake here."""
        if self.blunder and self.chance(0.7):
            self.blunder = False
            return True
        return False

    def simple_size(self):
        kind = self.rng.random()
        if kind < 0.3:
            return size(self.pick(0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 6))
        if kind < 0.67 or self.nested:
            return self.pick(*VARIABLES)
        if kind < 0.75:
            return self.pick(*NEWTYPES)
        return self.pick(*NAMED) if kind < 0.92 else PLAIN_INT

    def size(self):
        a = self.simple_size()
        if self.chance(0.8):
            return a
        b, n = self.simple_size(), self.pick(1, 2, 2, 3)
        found = self.pick(a + b, a * b, a * n, a + n, a - n, a // n, (a + 1) // 2, a * 2 + 1)
        return found if found.at_least(0) else a

    def known_sizes(self, count):
        sizes = [self.size() for _ in range(count)]
        need(is_known(*sizes))
        return sizes

    def fixed_size(self):
        """A size that a class can declare without being generic."""
        names = () if self.nested else (*NAMED, *NEWTYPES)
        return self.pick(*map(size, (1, 2, 2, 3, 3, 4)), *names)

    def shape(self, least=0, most=3):
        ranks = [rank for rank in (0, 1, 1, 2, 2, 2, 3, 3, 4) if least <= rank <= max(least, most)]
        return tuple(self.size() for _ in range(self.pick(*ranks)))

    def tensor(self, dtypes=DTYPES, least=0, most=MAX_RANK, packed=False):
        """A tensor with `least` to `most` axes, after a leading `*S` if `packed` allows one."""
        fitting = [
            x
            for x in self.pool
            if x.dtype in dtypes
            and least <= x.rank - (PACK in x.shape) <= most
            and (PACK not in x.shape or (packed and x.shape[0] == PACK))
        ]
        if fitting and self.chance(0.85):
            return self.pick(*fitting, *fitting[-1:] * 2)
        pack = (PACK,) if packed and not self.nested and self.chance(0.25) else ()
        return self.new(Value(self.pick(*dtypes), pack + self.shape(least, min(most, 3))))

    def known(self, dtypes=("F32",), least=0, most=3):
        """A tensor whose type can be declared."""
        x = self.tensor(dtypes, least, most)
        need(all(dim.is_declarable for dim in x.shape))
        return x

    def like(self, dtype, shape, into=None):
        """A tensor of just this type, as far as the checker can know."""
        wanted = Value(dtype, tuple(shape), into)
        if self.blunder:
            self.blunder = False
            return self.new(self.nearly(wanted))
        fitting = [
            x
            for x in self.pool
            if (x.dtype, x.shape) == (dtype, wanted.shape)
            and into in (None, x.into)
            and [d.hidden for d in x.shape] == [d.hidden for d in shape]
        ]
        return self.pick(*fitting) if fitting and self.chance(0.8) else self.new(wanted)

    def index(self, shape, into):
        """Positions along an axis: an `Index`, or a plain integer tensor."""
        need(into.at_least(1))
        if self.chance(0.75):
            return self.like("I64", shape, into)
        dtype = self.pick(*INTEGERS)
        return self.let(f"{self.like('I64', shape, into)}.astype({dtype})", Value(dtype, shape))

    def stretchable(self, dtype, shape):
        """A tensor that broadcasts to `shape`."""
        tail = shape[self.rng.randint(0, len(shape)) :] if self.chance(0.4) else shape
        return self.like(dtype, [ONE if d != PACK and self.chance(0.2) else d for d in tail])

    def new(self, value):
        """A parameter or, if its sizes are known only in the body, a tensor made there."""
        need(value.elements <= MAX_ELEMENTS)
        if not any(dim.local for dim in (*value.shape, value.into or ONE)):
            self.parameters.append(replace(value, name=f"x{len(self.parameters)}"))
            self.pool.append(self.parameters[-1])
            return self.parameters[-1]
        made = f"sa.zeros({written(value.shape)}, {dtype_value(value.dtype)})"
        return self.let(made if value.into is None else f"sa.indices({made}, {value.into})", value)

    def axis(self, x, places=None):
        """The place of an axis of `x`, and one of the ways to write it."""
        place = self.pick(*(places or range(PACK in x.shape, x.rank)))
        return place, self.spell_axis(x, place)

    def spell_axis(self, x, place):
        dim = x.shape[place]
        if dim.name and x.shape.count(dim) == 1 and self.chance(0.7):
            return dim.name
        if PACK not in x.shape and self.chance(0.04):
            return f"{x}.ndim - {x.rank - place}"
        return str(place - x.rank if PACK in x.shape or self.chance(0.4) else place)

    def dim(self, x, place):
        """One of the ways to write a size of `x` as a value."""
        if x.shape[place] == PACK:
            return f"*{x}.shape[:{1 - x.rank}]" if x.rank > 1 else f"*{x}.shape"
        if place == 0 and self.chance(0.15) and self.may_count(x.shape[0]):
            return f"len({x})"
        return f"{x}.shape[{place - x.rank}]" if self.chance(0.5) else str(x.shape[place])

    def may_count(self, *sizes):
        """A documented limit: `len`, `range` and `**` give plain ints, which name no axis."""
        self.drops_names = True
        return not any(dim in NAMED for dim in sizes)

    def variable(self):
        self._variables += 1
        return f"v{self._variables}"

    def global_name(self):
        return f"{self.name}_{self.variable()}"

    def define(self, text):
        self.callees.append(Definition(text))

    def bind(self, expression, annotation=None):
        """A variable that is not revealed."""
        name = self.variable()
        self.line(
            f"{name}: {annotation} = {expression}" if annotation else f"{name} = {expression}"
        )
        return name

    def line(self, text):
        self.lines.append("    " * self._indent + text)

    def let(self, expression, value=None, name=None):
        """Bind and reveal an expression. Later statements may use it if `value` describes it."""
        need(value is None or value.elements <= 4 * MAX_ELEMENTS)
        name = name or self.variable()
        self.line(f"{name} = {expression}")
        return self.reveal(name, value)

    def unpack(self, expression, *values):
        names = [self.variable() for _ in values]
        self.line(f"{written(names)} = {expression}")
        return [self.reveal(*pair) for pair in zip(names, values, strict=True)]

    def reveal(self, name, value=None):
        self.line(f"reveal_type({name})")
        if value is None:
            return name
        value = replace(value, name=name)
        short = all(len(dim.source) <= MAX_SIZE_TEXT for dim in value.shape)
        if short and value.rank <= MAX_RANK and value.elements <= MAX_ELEMENTS:
            self.pool.append(value)
        return value

    @contextlib.contextmanager
    def block(self, header):
        """An indented suite, whose variables are not used after it."""
        self.line(header)
        before = list(self.pool)
        self._indent += 1
        try:
            yield
        finally:
            self._indent -= 1
            self.pool = before

    @contextlib.contextmanager
    def attempt(self):
        """Undo what was written, if it turns out `Unfit`."""
        lists = (self.parameters, self.callees, self.lines)
        lengths = [len(items) for items in lists]
        state = list(self.pool), dict(self.guards), self.blunder, self.may_return
        try:
            yield
        except Unfit:
            self.pool, self.guards, self.blunder, self.may_return = state
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]

    def settings(self):
        """The parameters after the tensors: all that the lines and the annotations mention."""
        used = words(" ".join([*self.lines, self.returns, *map(_sources, self.parameters)]))
        used |= {_BINDERS[word] for word in used & _BINDERS.keys()}
        return [name for name in SETTINGS if name in used]

    def source(self):
        declared = [f"{x}: {x.annotation}" for x in self.parameters]
        declared += [f"{name}: {SETTINGS[name]}" for name in self.settings()]
        header = f"def {self.name}({', '.join(declared)}) -> {self.returns}:"
        return [*(line for callee in self.callees for line in callee.source()), header, *self.lines]

    def nearly(self, value):
        """A type that a mistake might give in place of this one."""
        shape, place = value.shape, self.rng.randrange(max(value.rank, 1))
        dim = shape[place] if shape and shape[place] != PACK else ONE
        other = self.pick(self.size(), ONE, PLAIN_INT, dim + 1, dim // 2 * 2, (dim + 1) // 2)
        return self.pick(
            *[value.moved(put(shape, place, other))] * 4,
            value.moved(put(shape, place)),
            value.moved((*shape, other)),
            value.moved(shape[::-1]),
            Value(self.pick(*DTYPES), shape),
            Value("I64", shape, other),
        )


def _sources(value):
    sizes = (*value.shape, value.into or ONE)
    return " ".join([dtype_value(value.dtype), *map(str, sizes)])
