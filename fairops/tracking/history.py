"""The record of a champion's moves. It is kept in tags, so no verdict rests on it."""

from __future__ import annotations

import getpass
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal

from pydantic import TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from .client import HIDDEN

CHAMPION, CHALLENGER = "champion", "challenger"
Action = Literal["register", "promote", "rollback"]
# A move is a tag on both versions, and on the registered model, where it outlasts them.
MOVE_ON_VERSION, MOVE_ON_MODEL = "move.", f"{HIDDEN}move."


@dataclass(frozen=True)
class Move:
    """One change of a name's champion."""

    number: int  # counts the moves of one name, from 1
    action: Action
    previous: int | None
    champion: int
    at: str
    by: str

    def to_text(self) -> str:
        return json.dumps(vars(self))


_MOVE = TypeAdapter(Move)


def moves_in(tag_sets: Iterable[Mapping[str, str]]) -> list[Move]:
    """The moves that these tags record, oldest first."""
    moves = set()
    for tags in tag_sets:
        for key, text in tags.items():
            if key.startswith((MOVE_ON_VERSION, MOVE_ON_MODEL)):
                with suppress(ValidationError):  # edited by hand
                    moves.add(_MOVE.validate_json(text))
    return sorted(moves, key=lambda move: (move.number, move.at))


def user() -> str:
    try:
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have a number and no name
        return "unknown"
