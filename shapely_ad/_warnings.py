"""The one category of warning that the library gives."""

import sys
import warnings
from types import FrameType


class UsageWarning(UserWarning):
    """The program runs, but probably not as its author meant. The message gives the fix."""


def warn(message: str) -> None:
    """Warns at the user's line, however deep in the library the cause was found."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "shapely_ad":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UsageWarning, stacklevel=level)
