"""The library's classes, by the names under which mypy knows them."""

LIBRARY = "shapely_ad"
TENSOR = "shapely_ad._tensor.tensor.Tensor"
CSR = "shapely_ad.sparse._matrix.CSR"
# What `x.at` and `x.at[key]` give.
WRITERS = "shapely_ad._tensor.writing.At", "shapely_ad._tensor.writing.Place"
WITH_SPEC = TENSOR, CSR
AXIS = "shapely_ad._shapes.axis.Axis"
DTYPES = "shapely_ad._shapes.dtypes"
DTYPE = f"{DTYPES}.DType"
INDEX = f"{DTYPES}.Index"
ARITHMETIC = "shapely_ad._shapes.arithmetic"
FORMS = "shapely_ad._shapes.forms"
FORM_CLASSES = frozenset(
    f"{FORMS}.{name}" for name in ("Add", "Sub", "Mul", "Div", "ExactDiv", "Count")
)
TRANSFORMED = f"{FORMS}.Transformed"
ATTACHMENT = "shapely_ad._annotations.shape_rule.Attachment"
MODULE = "shapely_ad._transforms.module.Module"
# On a layer built with `bias=False`. A type argument would keep such layers apart from others.
UNBIASED = "<unbiased>"
INIT = "shapely_ad.nn.init."
SEQUENTIAL = "shapely_ad.nn._composition.Sequential"
CALLABLES = "typing.Callable", "collections.abc.Callable"
INT = "builtins.int"
# Marks an `int` by an attribute that no program can spell. mypy's cache keeps it.
LOOSE = "<loose>"
# Marks in that way an `Index` that was split off a flat one.
COORDINATE = "<coordinate>"
# Nothing in these packages has a shape in its signature, and most calls go to them.
SHAPELESS = frozenset(("builtins", "typing", "collections", "numpy", "os", "re", "pathlib"))


def in_library(fullname: str) -> bool:
    return fullname.partition(".")[0] == LIBRARY
