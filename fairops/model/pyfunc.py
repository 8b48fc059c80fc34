"""The model as MLflow's `python_function` flavour. Only MLflow imports this, and brings pandas."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from .file import loads
from .model import Model


@dataclass(frozen=True)
class Pyfunc:
    model: Model

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """`decision` and `score`, a row for each input row, in order."""
        decisions, scores = self.model.predict({name: rows[name].to_numpy() for name in rows})
        return pd.DataFrame({"decision": decisions, "score": scores}, index=rows.index)


def _load_pyfunc(path: str) -> Pyfunc:
    return Pyfunc(loads(Path(path).read_bytes()))
