"""The keys of rows."""

from .split import row_keys

__all__ = ["row_keys"]
