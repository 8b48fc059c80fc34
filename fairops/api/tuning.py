"""The main job, from Python."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from ..config.pipeline import load_settings
from ..errors import InputError
from ..workflow import tuning
from ..workflow.outcome import Outcome


def tune(
    table: pd.DataFrame | None = None, /, *, pipeline: str | Path | None = None, **options: Any
) -> Outcome:
    """Tune, certify and register a model, as `fairops tune` does.

    `options` are that command's, with underscores: `target="repaid", sensitive=["sex"]`. Without
    a `table`, the rows come from `data=` or the `pipeline`. Expected failures raise the errors of
    `fairops.errors`.
    """
    if table is not None and not isinstance(table, pd.DataFrame):
        raise InputError(
            f"Expected a pandas DataFrame, got {type(table).__name__}. "
            "Give a file as data=..., or a pipeline as pipeline=...."
        )
    outcome = tuning.tune(load_settings(pipeline, options, has_table=table is not None), table)
    outcome.require_verdict()
    return outcome
