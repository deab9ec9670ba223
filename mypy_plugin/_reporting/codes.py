"""The error codes. Making one registers it, which must happen before mypy reads its settings."""

from mypy.errorcodes import ErrorCode

SHAPE = ErrorCode("shape", "Check ranks, sizes and axes", "shapely_ad")
DTYPE = ErrorCode("shape-dtype", "Check dtypes", "shapely_ad")
INDEX = ErrorCode("shape-index", "Check that an index fits its axis", "shapely_ad")
BROADCAST = ErrorCode("shape-broadcast", "Warn of a likely accidental broadcast", "shapely_ad")
RESHAPE = ErrorCode("shape-reshape", "Warn of a reshape that mixes up axes", "shapely_ad")
RULE = ErrorCode("shape-rule", "Report a shape rule that cannot be run", "shapely_ad")
INTERNAL = ErrorCode("shape-internal", "Report a fault in the plugin itself", "shapely_ad")
UNCHECKED = ErrorCode(
    "shape-unchecked", "List what is left to run time", "shapely_ad", default_enabled=False
)
