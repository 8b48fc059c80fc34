"""Moving the champion, and finding the one before it."""

from __future__ import annotations

from datetime import UTC, datetime

from ..errors import NoModelError
from .client import if_permitted, ignoring
from .history import CHAMPION, MOVE_ON_MODEL, MOVE_ON_VERSION, Action, Move, user
from .version import Version
from .versions import RegisteredModel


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
        of_this_name = {earlier.to_text() for earlier in model.moves}
        with if_permitted():
            for key, text in target.tags.items():
                if key.startswith(MOVE_ON_VERSION) and text not in of_this_name:
                    target.client.delete_model_version_tag(model.name, str(target.version), key)
    for version in filter(None, (target, previous)):
        version.set_tag(f"{MOVE_ON_VERSION}{move.number:04}", move.to_text())
    with ignoring("BAD_REQUEST"):  # a run that registered at the same moment has just written it
        target.client.set_registered_model_tag(
            model.name, f"{MOVE_ON_MODEL}{move.number:04}", move.to_text()
        )


def predecessor(model: RegisteredModel) -> tuple[Version, list[str]]:
    """The champion before this one, and why it may not be the one that the user has in mind.

    Rolling back twice goes back two, as undo does.
    """
    champion = model.holder(CHAMPION)
    line = _succession(model.moves, champion.version if champion else None)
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


def _succession(moves: list[Move], present: int | None) -> list[tuple[int, bool]]:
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
