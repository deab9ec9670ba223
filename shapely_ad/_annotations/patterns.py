"""What an annotation asks of a value. Only what bears on dtypes and sizes is kept."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any

from shapely_ad._annotations.matching import Field, Match, Place
from shapely_ad._shapes.axis import Axis, Tracked, provenance
from shapely_ad._shapes.dims import Dim, Shape, Symbol, symbol
from shapely_ad._shapes.dtypes import CONCRETE, Element
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.habits import type_name
from shapely_ad._shapes.values import Spec
from shapely_ad._shapes.wording import counted
from shapely_ad._tensor.tensor import Tensor

_MAX_REMEMBERED = 1024
# Ops share their cached specs. Each key is kept with its spec, so that the id stays that spec's.
_named_keys: dict[int, tuple[Spec, object]] = {}
_within: ContextVar[tuple[int, ...]] = ContextVar("shapely_ad_within", default=())


class Pattern(ABC):
    kind = ""
    """What `admits` asks for, in a message's words."""

    def admits(self, value: object) -> bool:
        """Whether the value is of the right class, whatever its sizes."""
        return True

    @abstractmethod
    def key(self, value: Any) -> object:
        """Equal for values that match alike. It runs at each call, and keeps no tensor alive."""

    @abstractmethod
    def collect(self, value: Any, place: Place, match: Match) -> None:
        """Add what a value that is admitted must satisfy."""

    def match(self, value: object, place: Place, match: Match) -> None:
        if not self.admits(value):
            fix = ". Make one with sa.tensor" if self.kind == "a Tensor" else ""
            found = "None" if value is None else type_name(value)
            raise TypeError(f"{place.label} must be {self.kind}, not {found}{fix}")
        self.collect(value, place, match)


class Anything(Pattern):
    def key(self, value: object) -> object:
        return None

    def collect(self, value: object, place: Place, match: Match) -> None:
        pass


ANYTHING = Anything()


@dataclass
class Dense(Pattern):
    declared: Spec
    kind = "a Tensor"

    def admits(self, value: object) -> bool:
        return isinstance(value, Tensor)

    def key(self, value: object) -> object:
        if not isinstance(value, Tensor):
            return type(value)
        spec = value._spec
        if not any(spec[2]):
            return spec
        return (_named_keys.get(id(spec)) or _remembered_key(spec))[1]

    def collect(self, value: Any, place: Place, match: Match) -> None:
        match.tensor(self.declared, value._spec, place)


@dataclass
class Matrix(Pattern):
    declared: Spec
    cls: type
    kind = "a CSR"

    def admits(self, value: object) -> bool:
        return isinstance(value, self.cls)

    def key(self, value: Any) -> object:
        return Spec(value.dtype, value.shape) if self.admits(value) else type(value)

    def collect(self, value: Any, place: Place, match: Match) -> None:
        match.solver.match_tensor(self.declared, Spec(value.dtype, value.shape), place.label)


@dataclass
class Size(Pattern):
    declared: Dim
    kind = "an int"

    def admits(self, value: object) -> bool:
        return isinstance(value, int | Integral)

    def key(self, value: object) -> object:
        return (value, provenance(value)) if self.admits(value) else type(value)

    def collect(self, value: Any, place: Place, match: Match) -> None:
        match.size(self.declared, _as_size(value), place)


class LoneAxis(Size):
    """A named size that need agree with no other."""

    def __init__(self, name: type) -> None:
        self._name = name

    def collect(self, value: Any, place: Place, match: Match) -> None:
        own = Symbol(self._name.__name__, repr(place.route), origin=self._name)
        match.solver.equations.unknowns.add(own)
        match.size(symbol(own), _as_size(value), place)


@dataclass
class Sizes(Pattern):
    """A shape as a value: `tuple[*S]`."""

    declared: Shape
    kind = "a tuple of ints"

    def admits(self, value: object) -> bool:
        return isinstance(value, tuple) and all(isinstance(n, int | Integral) for n in value)

    def key(self, value: Any) -> object:
        return (value, *map(provenance, value)) if self.admits(value) else type(value)

    def collect(self, value: Any, place: Place, match: Match) -> None:
        match.solver.match_shape(self.declared, tuple(map(_as_size, value)), place.label)


@dataclass
class DTypeClass(Pattern):
    """A dtype as a value: `type[D]`."""

    declared: Element
    kind = "a dtype such as F32"

    def admits(self, value: object) -> bool:
        return isinstance(value, type) and value in CONCRETE

    def key(self, value: object) -> object:
        return value if isinstance(value, type) else None

    def collect(self, value: Any, place: Place, match: Match) -> None:
        match.solver.match_dtype(self.declared, value, place.label)


@dataclass
class AxisClass(Pattern):
    """An axis name as a value: `type[A]`."""

    declared: Dim
    kind = "a subclass of sa.Axis"

    def admits(self, value: object) -> bool:
        return isinstance(value, type) and issubclass(value, Axis) and value is not Axis

    def key(self, value: object) -> object:
        return value if isinstance(value, type) else None

    def collect(self, value: Any, place: Place, match: Match) -> None:
        def once_sized(match: Match) -> None:
            if isinstance(size := match.solver.equations.resolve(self.declared), int):
                match.size(self.declared, value(size), place)

        match.one_of([once_sized])


class _Container(Pattern):
    @abstractmethod
    def parts(self, value: Any) -> Iterator[tuple[Hashable, Pattern, object]]: ...

    def key(self, value: object) -> object:
        if not self.admits(value):
            return type(value)
        return type(value), *[(key, part.key(item)) for key, part, item in self.parts(value)]

    def collect(self, value: object, place: Place, match: Match) -> None:
        for key, part, item in self.parts(value):
            part.match(item, place.item(key), match)


@dataclass
class Items(_Container):
    """A tuple of a fixed length."""

    items: Sequence[Pattern]
    kind = "a tuple"

    def admits(self, value: object) -> bool:
        return isinstance(value, tuple)

    def parts(self, value: Any) -> Iterator[tuple[Hashable, Pattern, object]]:
        return zip(range(len(value)), self.items, value, strict=False)

    def key(self, value: object) -> object:
        return super().key(value), isinstance(value, tuple) and len(value)

    def collect(self, value: Any, place: Place, match: Match) -> None:
        if len(value) != len(self.items):
            raise ShapeError(
                f"{place.label} has {counted(len(value), 'item', 'items')} where the signature "
                f"has {len(self.items)}"
            )
        super().collect(value, place, match)


@dataclass
class Each(_Container):
    """Any number of items. Those of an iterator are left alone, since reading would use them up."""

    item: Pattern
    cls: type

    def __post_init__(self) -> None:
        self.kind = f"{'an' if self.cls.__name__[0] in 'IO' else 'a'} {self.cls.__name__}"

    def admits(self, value: object) -> bool:
        return isinstance(value, self.cls)

    def parts(self, value: Any) -> Iterator[tuple[Hashable, Pattern, object]]:
        if issubclass(self.cls, Mapping):
            return ((key, self.item, item) for key, item in value.items())
        items = value if isinstance(value, Sequence) else ()
        return ((number, self.item, item) for number, item in enumerate(items))


@dataclass
class Record(_Container):
    """A dataclass, a named tuple or, if `cls` is `dict`, a `TypedDict`."""

    fields: Mapping[str, Pattern]
    cls: type

    def __post_init__(self) -> None:
        self.kind = f"a {self.cls.__name__}"

    def admits(self, value: object) -> bool:
        return isinstance(value, self.cls)

    def parts(self, value: Any) -> Iterator[tuple[str, Pattern, object]]:
        fields = self.fields.items()
        if self.cls is dict:
            return ((name, part, value[name]) for name, part in fields if name in value)
        return ((Field(n), part, getattr(value, n)) for n, part in fields if hasattr(value, n))

    def collect(self, value: object, place: Place, match: Match) -> None:
        for name, part, item in self.parts(value):
            part.match(item, place.field(name), match)


@dataclass
class Either(Pattern):
    options: Sequence[Pattern]
    others: tuple[type, ...]
    """The classes of the members that say nothing of tensors."""

    def __post_init__(self) -> None:
        self.kind = " or ".join(dict.fromkeys(option.kind for option in self.options))

    def admits(self, value: object) -> bool:
        if value is None:
            return type(None) in self.others
        return bool({*self.others} - {type(None)}) or any(o.admits(value) for o in self.options)

    def key(self, value: object) -> object:
        return type(value), *[option.key(value) for option in self.options]

    def collect(self, value: object, place: Place, match: Match) -> None:
        if any(cls in self.others for cls in type(value).__mro__):
            return
        fitting = [partial(o.collect, value, place) for o in self.options if o.admits(value)]
        if len(fitting) > 1:
            match.one_of(fitting)
        elif fitting:
            fitting[0](match)


@dataclass
class Later(Pattern):
    """The pattern of a type within itself, which can be read only once the outer one has been."""

    read: Callable[[], Pattern]

    @cached_property
    def pattern(self) -> Pattern:
        pattern = self.read()
        self.kind = pattern.kind
        return pattern

    def admits(self, value: object) -> bool:
        return self.pattern.admits(value)

    def key(self, value: object) -> object:
        return _unless_within(value, partial(self.pattern.key, value))

    def collect(self, value: object, place: Place, match: Match) -> None:
        _unless_within(value, partial(self.pattern.collect, value, place, match))


@dataclass
class Undefined(Pattern):
    """An annotation with a name that only a checker knows. It matters if tensors come under it."""

    text: str
    reason: str

    def key(self, value: object) -> object:
        return _holds_tensor(value)

    def collect(self, value: object, place: Place, match: Match) -> None:
        if _holds_tensor(value):
            raise NameError(
                f"cannot read {self.text}, the annotation of {place.label}: {self.reason}. "
                "Define or import its names outside `if TYPE_CHECKING`"
            )


def _remembered_key(spec: Spec) -> tuple[Spec, object]:
    """A spec's own names are slow to hash. Their classes say as much, unless one was computed."""
    if len(_named_keys) >= _MAX_REMEMBERED:
        _named_keys.clear()
    classes = tuple(map(type, spec.shape))
    key = spec if Tracked in classes else (spec.dtype, spec.shape, classes)
    entry = _named_keys[id(spec)] = spec, key
    return entry


def _unless_within(value: object, visit: Callable[[], object]) -> object:
    """A value of a recursive type may lead back to itself, as by a link to its parent."""
    if id(value) in (outer := _within.get()):
        return None
    token = _within.set((*outer, id(value)))
    try:
        return visit()
    finally:
        _within.reset(token)


def _as_size(value: Any) -> int:
    return value if isinstance(value, Tracked) else int(value)


def _holds_tensor(value: object, depth: int = 3) -> bool:
    if isinstance(value, tuple | list | dict) and depth:
        items = value.values() if isinstance(value, dict) else value
        return any(_holds_tensor(item, depth - 1) for item in items)
    return isinstance(value, Tensor)
