"""Moving the champion, and finding the one before it."""

from __future__ import annotations

from datetime import UTC, datetime

from ..errors import NoModelError
from .client import if_permitted, ignoring
from .history import CHAMPION, MOVE_ON_MODEL, MOVE_ON_VERSION, Action, Move, user
from .version import Version
from .versions import RegisteredModel


def set_champion(model: RegisteredModel, target: Version, action: Action) -> None:
    """Move the champion alias and record the move. The caller checks that `target` may have it."""
    holder = model.holder(CHAMPION)
    previous = holder if holder != target else None
    move = Move(
        number=max((earlier.number for earlier in model.moves), default=0) + 1,
        action=action,
        previous=previous.version if previous else None,
        champion=target.version,
        at=datetime.now(UTC).isoformat(timespec="seconds"),
        by=user(),
    )
    target.set_alias(CHAMPION)
    if target.is_copy:
        _delete_inherited_moves(model, target)
    for version in filter(None, (target, previous)):
        version.set_tag(f"{MOVE_ON_VERSION}{move.number:04}", move.to_text())
    with ignoring("BAD_REQUEST"):  # a run that registered at the same moment has just written it
        target.client.set_registered_model_tag(
            model.name, f"{MOVE_ON_MODEL}{move.number:04}", move.to_text()
        )


def _delete_inherited_moves(model: RegisteredModel, copy: Version) -> None:
    """Delete the moves that a copy took from its original, which MLflow's UI would still show."""
    moves_of_model = {move.to_text() for move in model.moves}
    with if_permitted():
        for key, text in copy.tags.items():
            if key.startswith(MOVE_ON_VERSION) and text not in moves_of_model:
                copy.client.delete_model_version_tag(model.name, str(copy.version), key)


def predecessor(model: RegisteredModel) -> tuple[Version, list[str]]:
    """The champion before this one, and why it may not be the one that the user has in mind.

    Rolling back twice goes back two, as undo does.
    """
    champion = model.holder(CHAMPION)
    champions = _succession(model.moves, champion.version if champion else None)
    cautions = []
    for number, was_set_in_mlflow in reversed(champions):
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


def _succession(moves: list[Move], present: int | None) -> list[tuple[int, bool]]:
    """The champions that were not rolled back, oldest first.

    Each is a version's number, and whether its alias was set in MLflow rather than by fairops.
    """
    champions: list[tuple[int, bool]] = []

    def add_if_unrecorded(number: int | None) -> None:
        latest = champions[-1][0] if champions else None
        if number is not None and number != latest:
            champions.append((number, True))

    for move in moves:
        add_if_unrecorded(move.previous)
        if move.action == "rollback" and move.champion in dict(champions):
            while champions[-1][0] != move.champion:
                champions.pop()
        else:
            champions.append((move.champion, False))
    add_if_unrecorded(present)
    return champions
