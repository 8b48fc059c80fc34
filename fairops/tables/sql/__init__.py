"""A scorecard as one SQL query that decides as the model does.

The query reads the columns (`cells`), gives each its points (`terms`), adds them up, and ranks the
reasons (`reasons`). It uses only what warehouses share, and `dialects` has what they do not.
"""

from .query import query_for

__all__ = ["query_for"]
