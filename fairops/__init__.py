"""Tune a classifier under a fairness limit, certify it on sealed rows, and serve it."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.tuning import tune

__all__ = ["tune"]
__version__ = "0.1.0"

# Each library reads its switch when it is first imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `fairops --help` and deciding import no heavy library.
    if name == "tune":
        from .api.tuning import tune

        return tune
    raise AttributeError(f"module 'fairops' has no attribute {name!r}")
