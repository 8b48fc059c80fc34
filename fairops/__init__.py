"""Tune a classifier under a fairness limit, certify it on held-out rows, and serve it.

`tune`, `validate`, `audit` and `check` do what the commands of those names do, on a DataFrame or
a file. `load` gives a registered model.
"""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.functions import audit, check, load, tune, validate

__all__ = ["audit", "check", "load", "tune", "validate"]
__version__ = "0.4.0"

# Each library reads its switch when it is first imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `fairops --help` and deciding import no heavy library.
    if name in __all__:
        from .api import functions

        return getattr(functions, name)
    raise AttributeError(f"module 'fairops' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
