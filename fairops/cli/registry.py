"""`fairops models`, `promote` and `rollback`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from ..errors import FairopsError
from .terminal import AsJson, figure, out, print_json

if TYPE_CHECKING:
    from ..tracking.moves import Action
    from ..tracking.versions import Version

commands = typer.Typer()

Reference = Annotated[
    str, typer.Argument(metavar="MODEL", help="NAME (its champion), NAME@ALIAS or NAME/VERSION.")
]
AllowUncertified = Annotated[
    bool, typer.Option("--allow-uncertified", help="Accept a version that is not certified.")
]
Json = dict[str, Any]


@commands.command()
def models(
    name: Annotated[str | None, typer.Argument(help="Show this model, with its moves.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the registered versions, with their aliases and verdicts."""
    from ..tracking.moves import history
    from ..tracking.store import open_store
    from ..tracking.versions import names, versions

    client = open_store()
    known = {each: versions(client, each) for each in ([name] if name else names(client))}
    listed = [
        {
            "name": each,
            "versions": [_summary(version) for version in found],
            "moves": [asdict(move) for move in history(found)],
        }
        for each, found in known.items()
        if found
    ]
    if as_json:
        print_json({"models": listed})
    elif not listed:
        out.print("No model is registered. `fairops tune` registers one.")
    else:
        for model in listed:
            _print_versions(model, with_moves=bool(name))


@commands.command()
def promote(
    model: Annotated[
        str, typer.Argument(help="NAME (its challenger), NAME@ALIAS or NAME/VERSION.")
    ],
    allow_uncertified: AllowUncertified = False,
    as_json: AsJson = False,
) -> None:
    """Make a version the champion, and show it beside the one that it replaces."""
    from ..tracking.store import open_store
    from ..tracking.versions import CHALLENGER, find

    target = find(open_store(), model, default_alias=CHALLENGER)
    if not allow_uncertified:
        target.require_usable()
    _move(target, "promote", as_json)


@commands.command()
def rollback(
    name: Annotated[str, typer.Argument(help="The registered model.")], as_json: AsJson = False
) -> None:
    """Make the previous champion the champion again."""
    from ..tracking.moves import predecessor
    from ..tracking.store import open_store

    _move(predecessor(open_store(), name), "rollback", as_json)


def _move(target: Version, action: Action, as_json: bool) -> None:
    from ..tracking.moves import crown
    from ..tracking.versions import CHAMPION, holder, versions

    known = versions(target.client, target.name)
    old = holder(known, CHAMPION)
    # Reading the new champion's files first keeps the alias off a version that cannot load.
    new = _details(target)
    previous = _details(old, or_summary=True) if old and old != target else None
    is_move = old != target
    if is_move or not target.is_usable:
        crown(target, action, known)
    cautions = _cautions(previous, new) if previous else []
    if as_json:
        moved = {"moved": is_move, "champion": new, "previous": previous, "cautions": cautions}
        print_json({"model": target.name, **moved})
        return
    if not is_move:
        out.print(f"{target} is the champion already.", soft_wrap=True)
        return
    sides = {"was champion": previous, "now champion": new}
    _print_beside({heading: side for heading, side in sides.items() if side})
    closing = f"{target} is now the champion. Running servers and built bentos keep their version."
    out.print("\n".join([*cautions, closing]), soft_wrap=True)


def _summary(version: Version) -> Json:
    tags = version.tags
    return {
        "version": version.version,
        "aliases": list(version.aliases),
        "verdict": version.verdict,
        "usable": version.is_usable,
        "method": tags["method"],
        "objective": {"name": tags["objective"], "value": float(tags["objective_value"])},
        "limits": [{"limit": limit} for limit in tags["limits"].split(", ")],
        "reads_group": tags["reads_group"] == "true",
        "data_hash": tags["data_hash"],
        "run_id": version.run_id,
        "created": version.created.isoformat(),
    }


def _details(version: Version, *, or_summary: bool = False) -> Json:
    """The summary and what the version's files add. A lost file must not block a way out."""
    summary = {k: v for k, v in _summary(version).items() if k not in ("aliases", "usable")}
    try:
        certificate, model = version.certificate().to_json(), version.load()
    except FairopsError:
        if or_summary:
            return summary
        raise
    labels = [model.schema.favourable, model.schema.unfavourable]
    measured = {key: certificate[key] for key in ("objective", "limits", "rows", "looks")}
    return summary | measured | {"columns": list(model.columns), "labels": labels}


def _cautions(old: Json, new: Json) -> list[str]:
    added = [column for column in new["columns"] if column not in old.get("columns", [column])]
    checks = {
        f"Callers must now also send {', '.join(map(repr, added))}.": added,
        f"The decisions are now {new['labels']}.": old.get("labels", new["labels"])
        != new["labels"],
        "This version reads the group when it decides.": new["reads_group"] > old["reads_group"],
        "The two were measured on different data, so their figures may not compare.": (
            old["data_hash"] != new["data_hash"]
        ),
    }
    return [caution for caution, applies in checks.items() if applies]


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _print_versions(model: Json, *, with_moves: bool) -> None:
    # A table for each set of limits, since a column of them would not fit a terminal.
    tables: dict[tuple[str, str], Table] = {}
    for version in model["versions"]:
        limits = " and ".join(f"'{entry['limit']}'" for entry in version["limits"])
        objective = version["objective"]
        headings = ("version", "aliases", "verdict", "method", objective["name"], "created")
        tables.setdefault((limits, objective["name"]), _table(*headings)).add_row(
            str(version["version"]),
            ", ".join(version["aliases"]),
            version["verdict"],
            version["method"],
            figure(objective["value"]),
            version["created"][:10],
        )
    for (limits, _), table in tables.items():
        out.print(f"{model['name']}, under {limits}", soft_wrap=True)
        out.print(table, "")
    for move in model["moves"] if with_moves else ():
        place = f", in place of {move['previous']}" if move["previous"] else ""
        what = f"{move['action']} made version {move['champion']} champion{place}"
        out.print(f"{move['at']}  {move['by']}: {what}", soft_wrap=True)


def _print_beside(sides: dict[str, Json]) -> None:
    columns = [_figures(side) for side in sides.values()]
    table = _table("", *sides)
    for label in dict.fromkeys(label for column in reversed(columns) for label in column):
        table.add_row(label, *(column.get(label, "") for column in columns))
    out.print(table, "")


def _figures(side: Json) -> dict[str, str]:
    figures = {key: str(side[key]) for key in ("version", "verdict", "method")}
    figures[side["objective"]["name"]] = figure(side["objective"]["value"])
    if "rows" in side:
        for entry in side["limits"]:
            figures[entry["limit"]] = f"{figure(entry['estimate'])}, bound {figure(entry['bound'])}"
        figures |= {"sealed rows": f"{side['rows']['sealed']:,}", "looks": str(side["looks"])}
    return figures
