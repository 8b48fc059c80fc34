"""A check of a registered model, from Python."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from ..jobs.checking import Check, run_check
from ..population.new_rows import Request
from .arguments import Data, File, frame_or_path


def check(
    model: str,
    data: Data,
    *,
    against: str | None = None,
    weight: str | None = None,
    person: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    out: File | None = None,
) -> Check:
    """Test a registered model on new rows, and record the result on it, as `fairops check` does.

    Args:
        model: "NAME" for its champion, "NAME@ALIAS" or "NAME/VERSION", whatever its verdict.
        data: A DataFrame or a file's path, with the model's columns and its groups. Labels are
            needed only for the objective, and for limits other than demographic parity.
        against: Another version, to compare with on the same rows.
        weight: A column of sampling weights. Default: the one that `tune` was given.
        person: A column that names each row's person. Default: the one that `tune` was given.
        decimal: "point" or "comma", if the rows are written unlike those it was tuned on.
        date_order: "dmy" or "mdy", likewise.
        out: Also write the check as a page, to this path.

    Returns:
        The result, whatever its `verdict`: "certified", "inconclusive" or "violated".

    Raises:
        InputError: The rows cannot be read, or the model was tuned on some of them.
        NoModelError: The name has no champion.

    Example:
        >>> result = fairops.check("loans", "april.csv", against="loans/1")
        >>> result.verdict, [drift.column for drift in result.drift]
        ('certified', [])
    """
    frame, path = frame_or_path(data)
    rows = Path(path or "") if frame is None else frame
    request = Request(rows, weight, person, decimal, date_order)
    return run_check(model, request, against=against, out=None if out is None else Path(out))
