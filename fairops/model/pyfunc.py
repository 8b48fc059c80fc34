"""The model as MLflow's `python_function` flavour. Only MLflow imports this, and brings pandas."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_stack
from typing import Any

import pandas as pd

from .file import loads
from .model import Model


@dataclass(frozen=True)
class Pyfunc:
    model: Model

    def predict(self, rows: pd.DataFrame, params: Any = None) -> Any:
        """`decision`, `score` and `probability`, a row for each input row, in order."""
        answers = pd.DataFrame(self.model.decisions(rows)._asdict(), index=rows.index)
        return answers["decision"].to_numpy() if _is_for_classifier_evaluator() else answers


def _is_for_classifier_evaluator() -> bool:
    """That of `mlflow.models.evaluate` takes labels alone, and ignores its own `predictions=`."""
    callers = (frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe()))
    return "mlflow.models.evaluation.evaluators.classifier" in callers


def _load_pyfunc(path: str) -> Pyfunc:
    # MLflow sets this variable in the process that it starts to serve one model.
    server = sys.modules.get("mlflow.pyfunc.scoring_server")
    if server and server._SERVER_MODEL_PATH in os.environ:
        vars(server)["parse_csv_input"] = _csv_as_text
    return Pyfunc(loads(Path(path).read_bytes()))


def _csv_as_text(csv_input: Any, schema: Any = None) -> pd.DataFrame:
    """A request's CSV, left for the model to read.

    MLflow's parser lets pandas guess from the batch, which turns 8.500 into 8.5 and the category
    "None" into a null. A signature of strings would stop that, but would refuse every frame that
    holds numbers. The model pins its MLflow.
    """
    try:
        return pd.read_csv(csv_input, dtype=str, keep_default_na=False)
    except ValueError as error:
        refusal = sys.modules["mlflow.exceptions"].MlflowException.invalid_parameter_value
        raise refusal(f"Cannot read the CSV: {error}") from None
