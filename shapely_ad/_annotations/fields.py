"""`Tensor[...]` and `Axis` classes as pydantic's fields. pydantic is imported only as it asks."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

from shapely_ad._annotations.matching import Match, Place
from shapely_ad._annotations.patterns import Dense, Pattern
from shapely_ad._annotations.reading import Reader
from shapely_ad._annotations.scope import Scope
from shapely_ad._annotations.verdicts import Verdict
from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dtypes import CONCRETE, decay
from shapely_ad._tensor.making import tensor
from shapely_ad._tensor.tensor import Tensor


def teach_pydantic() -> None:
    """pydantic looks for this method on the class, and those classes are of earlier layers."""
    for cls, schema in ((Tensor, _tensor_schema), (Axis, _axis_schema)):
        setattr(cls, "__get_pydantic_core_schema__", classmethod(schema))  # noqa: B010


class _Field:
    """Validates a value as an argument, after the model's earlier fields as other arguments."""

    def __init__(self, annotation: object, handler: Any) -> None:
        # pydantic has no public way to ask for the model. Without it, each field stands alone.
        stack = getattr(getattr(handler, "_generate_schema", None), "model_type_stack", None)
        self._model = None if stack is None else stack.get()
        self._name = handler.field_name or "value"
        module = sys.modules.get(getattr(self._model, "__module__", ""))
        self._scope = Scope({} if module is None else vars(module))
        self._annotation, self._reader = annotation, Reader()
        self._reader.read(annotation, self._scope)  # A faulty annotation fails as it is declared.

    @cached_property
    def _patterns(self) -> Mapping[str, Pattern]:
        """Those of the model's fields, which are complete only after the schema is."""
        fields = getattr(self._model, "__pydantic_fields__", None)
        fields = fields or getattr(self._model, "model_fields", {})
        declared = {name: f.annotation for name, f in fields.items()}
        declared[self._name] = self._annotation
        for _ in range(2):
            found = {name: self._reader.read(x, self._scope) for name, x in declared.items()}
        return found

    def validate(self, value: object, info: Any) -> object:
        own = self._name
        earlier = {name: x for name, x in (info.data or {}).items() if name != own}
        # A default is not validated, and None may stand for a field that is missing.
        claims = [
            (pattern, earlier[name], Place(f'"{name}"', (name,)))
            for name, pattern in self._patterns.items()
            if name in earlier and pattern.admits(earlier[name])
        ]
        claims.append((self._patterns[own], value, Place(f'"{own}"', (own,))))
        specs = tuple(x._spec for _, x, _ in claims if isinstance(x, Tensor))
        values: dict[Hashable, object] = {**earlier, own: value}
        name = getattr(self._model, "__name__", "validation")
        try:
            Verdict(name, specs, Match(self._reader.unknowns), claims).finish(values)
        except (TypeError, IndexError) as error:  # pydantic reports only a ValueError.
            raise ValueError(str(error)) from error
        return values[own]

    def from_json(self, data: object) -> object:
        pattern = self._patterns[self._name]
        dtype: Any = decay(pattern.declared.dtype) if isinstance(pattern, Dense) else None
        try:
            return tensor(data, dtype if dtype in CONCRETE else None)
        except (TypeError, OverflowError) as error:
            raise ValueError(str(error)) from error


def _tensor_schema(cls: type, annotation: object, handler: Any) -> Any:
    from pydantic_core import core_schema as schemas

    field = _Field(annotation, handler)
    parsed = schemas.no_info_after_validator_function(field.from_json, schemas.any_schema())
    return schemas.with_info_after_validator_function(
        field.validate,
        schemas.json_or_python_schema(parsed, schemas.any_schema()),
        serialization=schemas.plain_serializer_function_ser_schema(_nested, when_used="json"),
    )


def _axis_schema(cls: type, annotation: object, handler: Any) -> Any:
    from pydantic_core import core_schema as schemas

    field = _Field(annotation, handler)

    def validate(value: object, as_int: Any, info: Any) -> object:
        return field.validate(value if isinstance(value, Axis) else as_int(value), info)

    return schemas.with_info_wrap_validator_function(validate, schemas.int_schema(ge=0))


def _nested(value: object) -> object:
    """In a union, pydantic may try this on the values of other members."""
    return value.tolist() if isinstance(value, Tensor) else value
