"""The report's record of settings and versions."""

from __future__ import annotations

import platform
from functools import cache
from importlib.metadata import version
from typing import Any

from .. import __version__
from ..config.settings import Settings
from .wording import counted

# Listed, so that a new setting that holds a path, an address or a row's value stays out.
_ALWAYS = (
    *("target", "favourable", "sensitive", "limit", "confidence", "objective", "evidence"),
    *("unlabelled", "directions", "folds", "seed"),
)
_IF_SET = (
    *("intersect", "protected", "pool_below", "drop", "categorical", "allow_feature", "person"),
    *("time", "sealed_share", "cost_ratio", "allow_sensitive_at_predict"),
    *("approve", "reference", "weight", "increasing", "decreasing", "free", "incumbent"),
    *("lower_is_better", "features", "methods", "learners", "trials", "time_budget"),
    *("within", "renew"),
)
_LIBRARIES = ("numpy", "scipy", "lightgbm", "torch", "optuna", "great-expectations", "mlflow")


def shown_settings(settings: Settings) -> dict[str, str]:
    names = [*_ALWAYS, *(name for name in _IF_SET if getattr(settings, name))]
    names += [name for name in ("cutoff", "tolerance") if getattr(settings, name) is not None]
    shown = {name: setting_text(getattr(settings, name), digits=12) for name in names}
    # These can quote rare values, so only what they apply to is named.
    partly = {
        "derive": [f"{name} from {rule.column}" for name, rule in settings.derive.items()],
        "keep_rows": [f"by {column}" for column in settings.keep_rows],
        "drop_rows": [f"by {column}" for column in settings.drop_rows],
        "missing": _given(settings.missing, "code"),
        "code": _given(settings.code, "code"),
        "merge": _given(settings.merge, "spelling"),
        "keep_group": _given(settings.keep_group, "group"),
        "gates": [f"{gate} changed" for gate in settings.gates],
        "expectations": ["the user's own"] if settings.expectations else [],
    }
    return shown | {name: ", ".join(parts) for name, parts in partly.items() if parts}


def _given(entries: tuple[str, ...], noun: str) -> list[str]:
    return [counted(len(entries), noun)] if entries else []


def setting_text(value: Any, digits: int = 4) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple | list):
        return ", ".join(map(setting_text, value))
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


@cache
def versions() -> dict[str, str]:
    own = {"fairops": __version__, "Python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}
