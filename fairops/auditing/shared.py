"""Work that the points of one run share, done once for its held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ..model.encoder import Encoder, Matrix
from ..population.dataset import Rows
from .stability import with_blanks

Result = TypeVar("Result")

# The keys are weak, so that nothing made from people's rows outlives them.
_DONE: WeakKeyDictionary[Rows, dict[Hashable, Any]] = WeakKeyDictionary()


def once(rows: Rows, key: Hashable, work: Callable[[], Result]) -> Result:
    """The result of `work`, which may depend only on the rows and on the key."""
    done = _DONE.setdefault(rows, {})
    if key not in done:
        done[key] = work()
    result: Result = done[key]
    return result


def encoded(rows: Rows, encoder: Encoder) -> Matrix:
    return once(rows, encoder, lambda: encoder.encode(rows.typed))


def unfilled_matrix(rows: Rows, encoder: Encoder) -> Matrix:
    """As `encoded`, but with every missing amount still missing."""
    matrix = encoded(rows, encoder)
    return once(rows, ("unfilled", encoder), lambda: with_blanks(encoder, rows.typed, matrix))
