"""The report's record of settings and versions."""

from __future__ import annotations

import platform
from functools import cache
from importlib.metadata import version
from typing import Any

from .. import __version__
from ..config.options import Trait, names_with
from ..config.settings import Settings
from .wording import counted

_LIBRARIES = ("numpy", "scipy", "lightgbm", "torch", "optuna", "great-expectations", "mlflow")


def shown_settings(settings: Settings) -> dict[str, str]:
    """Every setting that has a value and bears on the result, as text.

    The options' traits keep paths, addresses and rows' values off the page.
    """
    incidental = names_with(Trait.INCIDENTAL, Settings)
    quoting = names_with(Trait.QUOTES_VALUES, Settings)
    shown = {}
    for name, value in settings:
        is_set = value is not None and value is not False and value not in ((), {})
        if is_set and name not in incidental:
            shown[name] = _without_values(value) if name in quoting else setting_text(value, 12)
    return shown | ({"expectations": "the user's own"} if settings.expectations else {})


def _without_values(setting: Any) -> str:
    """What a setting applies to, or how many entries it has."""
    if isinstance(setting, dict):
        return f"for {', '.join(setting)}"
    return counted(len(setting), "value") if isinstance(setting, tuple) else "given"


def setting_text(value: Any, digits: int = 4) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple | list):
        return ", ".join(map(setting_text, value))
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


@cache
def versions() -> dict[str, str]:
    ours = {"fairops": __version__, "Python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}
