"""Dim arithmetic as users write it.

A checker without the plugin cannot do this algebra, so to it each operator is `Any`: less
detail, and no false errors. The plugin reads them as the classes in `forms`.
"""

from typing import TYPE_CHECKING, Any, TypeVar

from typing_extensions import TypeAliasType

if TYPE_CHECKING:
    # Whatever can name an operator must bring its form into mypy's build.
    from shapely_ad._shapes import forms as forms

_A = TypeVar("_A")
_B = TypeVar("_B")

Add = TypeAliasType("Add", Any, type_params=(_A, _B))
"""The dim `A + B`."""

Sub = TypeAliasType("Sub", Any, type_params=(_A, _B))
"""The dim `A - B`."""

Mul = TypeAliasType("Mul", Any, type_params=(_A, _B))
"""The dim `A * B`."""

Div = TypeAliasType("Div", Any, type_params=(_A, _B))
"""The dim `A // B`."""

Given = TypeAliasType("Given", Any, type_params=(_A,))
"""`A` itself under the plugin. Elsewhere `Linear(3, 4)` would be taken for `Linear[int, int]`."""

OrAny = TypeAliasType("OrAny", _A | Any, type_params=(_A,))
"""`A` itself under the plugin. Elsewhere it also gives a callee's type variables a value."""

Same = TypeAliasType("Same", _A, type_params=(_A,))
"""`A` itself, by way of an alias, which the plugin uses to steer round a fault in mypy 2.0."""


def default(size: int) -> Any:
    """The default of a generic field: `heads: H = sa.default(12)`.

    mypy refuses a plain `12` there. With this, leaving the field out makes `H` be `Literal[12]`.
    """
    return size
