"""`fairops models`, `promote`, `rollback`, `points` and `choose`."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from .registry_facts import cautions_between, changes_between, changes_in_words, details, listing
from .registry_tables import print_beside, print_models, print_points
from .terminal import AsJson, out, print_json

if TYPE_CHECKING:
    from ..tracking.history import Action
    from ..tracking.version import Version
    from ..tracking.versions import RegisteredModel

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
    gc.set_threshold(2_000_000)  # it is nearly all imports, and leaves no garbage worth finding
    from ..tracking.store import open_store
    from ..tracking.versions import our_models, registered_model

    client = open_store()
    registered = [registered_model(client, name)] if name else our_models(client)
    registered = [model for model in registered if model.versions]
    if as_json:
        print_json({"models": [listing(model) for model in registered]})
    elif registered:
        print_models(registered, with_history=bool(name))
    else:
        out.print("No model is registered. `fairops tune` registers one.")


@commands.command()
def promote(
    model: Newest, allow_uncertified: AllowUncertified = False, as_json: AsJson = False
) -> None:
    """Make a version the champion, and show it beside the one that it replaces."""
    from ..tracking.history import CHALLENGER
    from ..tracking.store import open_store
    from ..tracking.versions import find, registered_model

    client = open_store()
    target = find(client, model, default_alias=CHALLENGER)
    _move(registered_model(client, target.name), target, "promote", allow_uncertified, as_json)


@commands.command()
def rollback(
    name: Annotated[str, typer.Argument(help="The registered model.")],
    allow_uncertified: AllowUncertified = False,
    as_json: AsJson = False,
) -> None:
    """Make the previous champion the champion again."""
    from ..tracking.champion import predecessor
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
    """Make `target` the champion if it may be, and print it beside the old one."""
    from ..tracking.champion import set_champion
    from ..tracking.history import CHAMPION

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
    target.show_standing()
    changes, cautions = None, list(doubts)
    if previous:
        cautions += cautions_between(previous, new)
        if "problem" not in previous:
            changes = changes_between(previous, new)
    if as_json:
        moved = {"moved": is_move, "champion": new, "previous": previous, "changes": changes}
        print_json({"model": target.name, **moved, "cautions": cautions})
        return
    sides = {"was champion": previous} if previous else {}
    sides["now champion" if is_move else "champion"] = new
    print_beside(sides)
    lines = changes_in_words(changes) if changes else []
    lines += cautions
    if is_move:
        lines.append(
            f"{target} is now the champion. Running servers and built bentos keep their version."
        )
    else:
        lines.append(f"{target} is the champion already.")
    out.print("\n".join(lines), soft_wrap=True)


@commands.command()
def points(model: Newest, as_json: AsJson = False) -> None:
    """List the models that a version's run certified, with each limit's worst figures."""
    from ..tracking.history import CHALLENGER
    from ..tracking.points import points_of
    from ..tracking.store import open_store
    from ..tracking.versions import find

    version = find(open_store(), model, default_alias=CHALLENGER)
    certified = [point.to_json() for point in points_of(version)]
    if as_json:
        print_json({"model": version.name, "run_id": version.tuning_run_id, "points": certified})
    elif certified:
        print_points(version, certified)
    else:
        out.print(f"The run of {version} certified no model.", soft_wrap=True)


@commands.command()
def choose(
    model: Newest,
    point: Annotated[int, typer.Argument(help="Its number in `fairops points`.")],
    as_json: AsJson = False,
) -> None:
    """Register another certified point of a version's run, with its own certificate."""
    from ..jobs.choosing import register_point
    from ..jobs.publishing import report_path

    version = register_point(model, point)
    facts, report = details(version), report_path(version.name, version.run_id)
    if as_json:
        print_json({"model": version.name, "point": point, "aliases": [*version.aliases], **facts})
        return
    print_beside({f"point {point}": facts})
    next_step = f" To make it champion: fairops promote {version}"
    closing = "" if "champion" in version.aliases else next_step
    out.print(f"Point {point} is registered as {version}.{closing}", soft_wrap=True)
    if report.exists():
        out.print(f"Report: {report}", soft_wrap=True)
