"""A trial's settings, and how they are drawn."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

Params = Mapping[str, Any]  # flat, and with JSON values if a study is to store them


class Space(Protocol):
    """The part of an Optuna trial that draws settings."""

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> float: ...

    def suggest_int(
        self, name: str, low: int, high: int, *, step: int = 1, log: bool = False
    ) -> int: ...

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any: ...
