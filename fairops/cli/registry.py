"""`fairops models`, `promote` and `rollback`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from .registry_tables import (
    cautions_between,
    details,
    print_beside,
    print_versions,
    summary,
)
from .terminal import AsJson, out, print_json

if TYPE_CHECKING:
    from ..tracking.history import Action
    from ..tracking.versions import RegisteredModel, Version

commands = typer.Typer()

Reference = Annotated[
    str, typer.Argument(metavar="MODEL", help="NAME (its champion), NAME@ALIAS or NAME/VERSION.")
]
Newest = Annotated[
    str, typer.Argument(metavar="MODEL", help="NAME (its challenger), NAME@ALIAS or NAME/VERSION.")
]
AllowUncertified = Annotated[
    bool, typer.Option("--allow-uncertified", help="Accept a version that is not certified.")
]


@commands.command()
def models(
    name: Annotated[
        str | None, typer.Argument(help="Show this model, with its moves and checks.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the registered versions, with their aliases, verdicts and checks."""
    from ..tracking.store import open_store
    from ..tracking.versions import our_models, registered_model

    client = open_store()
    listed = [
        {
            "name": model.name,
            "versions": [summary(version) for version in model.versions],
            "moves": [vars(move) for move in model.moves],
            "other_aliases": {
                alias: version.version
                for version in model.every_version
                for alias in version.aliases
                if not version.is_ours
            },
        }
        for model in ([registered_model(client, name)] if name else our_models(client))
        if model.versions
    ]
    if as_json:
        print_json({"models": listed})
    elif not listed:
        out.print("No model is registered. `fairops tune` registers one.")
    else:
        for model in listed:
            print_versions(model, with_history=bool(name))


@commands.command()
def promote(
    model: Newest, allow_uncertified: AllowUncertified = False, as_json: AsJson = False
) -> None:
    """Make a version the champion, and show it beside the one that it replaces."""
    from ..tracking.store import open_store
    from ..tracking.versions import CHALLENGER, find, registered_model

    target = find(client := open_store(), model, default_alias=CHALLENGER)
    _move(registered_model(client, target.name), target, "promote", allow_uncertified, as_json)


@commands.command()
def rollback(
    name: Annotated[str, typer.Argument(help="The registered model.")],
    allow_uncertified: AllowUncertified = False,
    as_json: AsJson = False,
) -> None:
    """Make the previous champion the champion again."""
    from ..tracking.moves import predecessor
    from ..tracking.store import open_store
    from ..tracking.versions import registered_model

    model = registered_model(open_store(), name)
    target, doubts = predecessor(model)
    _move(model, target, "rollback", allow_uncertified, as_json, doubts)


def _move(
    model: RegisteredModel,
    target: Version,
    action: Action,
    allow_uncertified: bool,
    as_json: bool,
    doubts: Sequence[str] = (),
) -> None:
    from ..tracking.moves import set_champion
    from ..tracking.versions import CHAMPION

    old = model.holder(CHAMPION)
    is_move = old != target
    # Reading the new champion's files first keeps the alias off a version that cannot load.
    new = details(target)
    if not allow_uncertified:
        target.require_promotable()
    elif target.needs_waiver:
        target.waive()
    previous = details(old, or_summary=True) if old and is_move else None
    if is_move:
        set_champion(model, target, action)
    cautions = [*doubts, *(cautions_between(previous, new) if previous else ())]
    if as_json:
        moved = {"moved": is_move, "champion": new, "previous": previous, "cautions": cautions}
        print_json({"model": target.name, **moved})
        return
    sides = {"was champion": previous, "now champion" if is_move else "champion": new}
    print_beside({heading: side for heading, side in sides.items() if side})
    closing = f"{target} is now the champion. Running servers and built bentos keep their version."
    already = f"{target} is the champion already."
    out.print("\n".join([*cautions, closing if is_move else already]), soft_wrap=True)
