"""Moving the champion. Each move is a tag on the two versions that it concerns."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.tracking.context.default_context import DefaultRunContext
from mlflow.utils.mlflow_tags import MLFLOW_USER

from ..errors import NoModelError
from .versions import ACCEPTED_TAG, CHAMPION, Version, holder, versions

Action = Literal["register", "promote", "rollback"]
_PREFIX = "move."


@dataclass(frozen=True)
class Move:
    number: int  # counts the moves of one name, from 1
    action: Action
    previous: int | None
    champion: int
    at: str
    by: str


def history(known: list[Version]) -> list[Move]:
    """The moves recorded on these versions, oldest first."""
    records = {text for v in known for key, text in v.tags.items() if key.startswith(_PREFIX)}
    return sorted((Move(**json.loads(text)) for text in records), key=lambda m: (m.number, m.at))


def crown(target: Version, action: Action, known: list[Version]) -> Move:
    """Make `target` champion, in place of the one among `known`."""
    previous = holder([version for version in known if version != target], CHAMPION)
    move = Move(
        number=max((earlier.number for earlier in history(known)), default=0) + 1,
        action=action,
        previous=previous.version if previous else None,
        champion=target.version,
        at=datetime.now(UTC).isoformat(timespec="seconds"),
        by=DefaultRunContext().tags()[MLFLOW_USER],
    )
    if not target.is_usable:
        tag(target, ACCEPTED_TAG, "true")
    point(target, CHAMPION)
    for version in filter(None, (target, previous)):
        tag(version, f"{_PREFIX}{move.number:04}", json.dumps(asdict(move)))
    return move


def predecessor(client: MlflowClient, name: str) -> Version:
    """The champion before the present one. Rolling back twice goes back two, as undo does."""
    known = versions(client, name)
    champion = holder(known, CHAMPION)
    if champion is None:
        raise NoModelError(f"{name!r} has no champion to roll back from.")
    line: list[int | None] = []  # the champions that were not rolled back, oldest first
    for move in history(known):
        # The alias may have been moved in MLflow itself, between two recorded moves.
        if move.previous not in line[-1:]:
            line.append(move.previous)
        if move.action == "rollback":
            while line and line.pop() != move.champion:
                pass
        line.append(move.champion)
    others = {version.version: version for version in known if version != champion}
    for number in reversed(line):
        if number in others:
            return others[number]
    raise NoModelError(
        f"{champion} has no earlier champion to go back to. "
        f"To choose another version, run `fairops promote {name}/VERSION`."
    )


def point(version: Version, alias: str) -> None:
    _upsert(version.client.set_registered_model_alias, version.name, alias, str(version.version))


def tag(version: Version, key: str, value: str) -> None:
    _upsert(version.client.set_model_version_tag, version.name, str(version.version), key, value)


def _upsert(write: Callable[..., None], *arguments: str) -> None:
    # MLflow looks, then inserts. The loser of two first writes fails, and then finds the row.
    try:
        write(*arguments)
    except MlflowException:
        write(*arguments)
