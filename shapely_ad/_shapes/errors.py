"""The exceptions that shape rules raise."""


class ShapeError(ValueError):
    """Ranks, sizes or axes do not fit. The checker reports it as `shape`."""


class DTypeError(TypeError):
    """Dtypes do not fit. The checker reports it as `shape-dtype`."""


class RangeError(ShapeError, IndexError):
    """A length that does not fit its axis, which is a fault of both kinds."""


class Undecidable(Exception):
    """The types say too little for the rule to give a shape. Never raised at run time."""
