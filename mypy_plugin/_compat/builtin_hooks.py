"""mypy's own hooks. A plugin that claims one of their names must still run them."""

from mypy.plugins.default import int_neg_callback, int_pow_callback, len_callback

__all__ = ["int_neg_callback", "int_pow_callback", "len_callback"]
