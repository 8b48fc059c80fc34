"""Moving the champion, and going back. The record is in tags, so it decides no one's standing."""

from __future__ import annotations

import getpass
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from pydantic import TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from ..errors import NoModelError
from .client import HIDDEN, if_permitted, ignoring

if TYPE_CHECKING:
    from .version import Version
    from .versions import RegisteredModel

CHAMPION, CHALLENGER = "champion", "challenger"
Action = Literal["register", "promote", "rollback"]
# A move is a tag on both versions, and on the registered model, where it outlasts them.
_ON_VERSION, _ON_MODEL = "move.", f"{HIDDEN}move."


@dataclass(frozen=True)
class Move:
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
    """Oldest first."""
    moves = set()
    for tags in tag_sets:
        for key, text in tags.items():
            if key.startswith((_ON_VERSION, _ON_MODEL)):
                with suppress(ValidationError):  # edited by hand
                    moves.add(_MOVE.validate_json(text))
    return sorted(moves, key=lambda move: (move.number, move.at))


def user() -> str:
    try:
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have a number and no name
        return "unknown"


def set_champion(model: RegisteredModel, target: Version, action: Action) -> None:
    """Move the alias and record the move. Whether `target` may be champion is the caller's."""
    previous = held if (held := model.holder(CHAMPION)) != target else None
    move = Move(
        number=max((earlier.number for earlier in model.moves), default=0) + 1,
        action=action,
        previous=previous.version if previous else None,
        champion=target.version,
        at=datetime.now(UTC).isoformat(timespec="seconds"),
        by=user(),
    )
    target.set_alias(CHAMPION)
    if target.is_copy:  # it came with its original's moves, which MLflow's UI would go on showing
        own = {earlier.to_text() for earlier in model.moves}
        with if_permitted():
            for key, text in target.tags.items():
                if key.startswith(_ON_VERSION) and text not in own:
                    target.client.delete_model_version_tag(model.name, str(target.version), key)
    for version in filter(None, (target, previous)):
        version.set_tag(f"{_ON_VERSION}{move.number:04}", move.to_text())
    with ignoring("BAD_REQUEST"):  # a run that registered at the same moment has just written it
        target.client.set_registered_model_tag(
            model.name, f"{_ON_MODEL}{move.number:04}", move.to_text()
        )


def predecessor(model: RegisteredModel) -> tuple[Version, list[str]]:
    """The champion before this one, and why it may not be the one that the user has in mind.

    Rolling back twice goes back two, as undo does.
    """
    champion = model.holder(CHAMPION)
    line = _line(model.moves, champion.version if champion else None)
    cautions = []
    for number, was_set_in_mlflow in reversed(line):
        version = model.numbered(number)
        if version is None:
            cautions.append(f"Version {number} was champion more lately, but has been deleted.")
        elif version != champion:
            if not version.is_ours:
                raise NoModelError(
                    f"The champion before was {version}, which fairops did not register. Move "
                    f"the alias in MLflow, or run `fairops promote {model.name}/VERSION`."
                )
            return version, cautions
        if was_set_in_mlflow:
            cautions.append(
                f"Version {number} was made champion in MLflow, which keeps no history, so "
                "fairops cannot know whether another held the alias just before it. This is the "
                "last champion before it that fairops knows of."
            )
    raise NoModelError(
        f"{champion or repr(model.name)} has no earlier champion that fairops knows of. "
        f"To choose a version, run `fairops promote {model.name}/VERSION`."
    )


def _line(moves: list[Move], present: int | None) -> list[tuple[int, bool]]:
    """The champions that were not rolled back, oldest first, and whether MLflow made each so."""
    line: list[tuple[int, bool]] = []

    def found_in_place(number: int | None) -> None:
        if number is not None and not (line and line[-1][0] == number):
            line.append((number, True))

    for move in moves:
        found_in_place(move.previous)
        if move.action == "rollback" and move.champion in dict(line):
            while line[-1][0] != move.champion:
                line.pop()
        else:
            line.append((move.champion, False))
    found_in_place(present)
    return line
