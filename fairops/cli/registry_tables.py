"""The facts about registered versions, as tables that fit one screen of the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.table import Table

from .registry_facts import Json, other_aliases, summary
from .terminal import figure, out, text_table

if TYPE_CHECKING:
    from ..tracking.history import Move
    from ..tracking.version import Version
    from ..tracking.versions import RegisteredModel

# What fits one screen. Versions with an alias are shown besides.
_MOST_VERSIONS = 8
_MOST_VERSIONS_OF_TWO = 2  # of each model, where there are two
_MOST_NOTES = 5  # checks, or moves


def print_models(models: Sequence[RegisteredModel], *, with_history: bool) -> None:
    """Print the versions of one or two models, or else a line for each model."""
    if len(models) <= 2:
        most = _MOST_VERSIONS if len(models) == 1 else _MOST_VERSIONS_OF_TWO
        for model in models:
            _print_versions(model, most, with_history=with_history)
        return
    table = text_table("model", "champion", "its verdict", "newest", "its verdict")
    for model in models:
        cells = []
        for version in (model.holder("champion"), model.versions[-1]):
            cells += [str(version.version), version.verdict] if version else ["", ""]
        table.add_row(model.name, *cells)
    out.print(table, "", "For one model's versions and checks: fairops models NAME")


def print_beside(sides: dict[str, Json]) -> None:
    """Print versions side by side. `sides` has each one's `details`, under its heading."""
    columns = [_figures(side) for side in sides.values()]
    table = text_table("", *sides)
    table.columns[0].no_wrap = True  # or a limit would be cut in the middle of a word
    for label in dict.fromkeys(label for column in reversed(columns) for label in column):
        table.add_row(label, *(column.get(label, "") for column in columns))
    out.print(table, "")


def print_points(version: Version, points: Sequence[Json]) -> None:
    out.print(f"The run of {version} certified these, and chose the last:", soft_wrap=True)
    limits = [entry["limit"] for entry in points[0]["limits"]]
    table = text_table("point", points[0]["objective"]["name"], *limits, "version")
    for point in points:
        figures = _objective_figure(point), *map(_with_bound, point["limits"])
        table.add_row(str(point["point"]), *figures, str(point["version"] or ""))
    out.print(table, "")
    if any(len(entry.get("parts", ())) > 1 for entry in points[0]["limits"]):
        out.print("Each limit's figures are those of the stratum or tier where it is worst.")
    if not all(point["version"] for point in points):
        out.print(f"To register another: fairops choose {version} POINT", soft_wrap=True)


def _print_versions(model: RegisteredModel, most: int, *, with_history: bool) -> None:
    """Print the latest versions and those with an alias, and then the notes on them."""
    latest = model.versions[-most:]
    shown = [version for version in model.versions if version.aliases or version in latest]
    summaries = [summary(version) for version in shown]
    _print_by_limits(model.name, [facts for facts in summaries if "problem" not in facts])

    notes = [note for facts in summaries for note in _version_notes(facts)]
    notes += _foreign_notes(model)
    checks = _check_notes(summaries, with_history)
    moves = [_move_in_words(move) for move in model.moves] if with_history else []
    notes += checks[-_MOST_NOTES:]
    notes += moves[-_MOST_NOTES:]
    if len(shown) < len(model.versions) or max(len(checks), len(moves)) > _MOST_NOTES:
        notes.append("These are the latest. Add --json for every version, check and move.")
    for note in notes:
        out.print(note, soft_wrap=True)


def _print_by_limits(name: str, summaries: Sequence[Json]) -> None:
    """Print a table for each set of limits, since a column of them would not fit a terminal."""
    tables: dict[tuple[str, str], Table] = {}
    for facts in summaries:
        limits = " and ".join(f"'{entry['limit']}'" for entry in facts["limits"])
        objective = facts["objective"]["name"]
        if (limits, objective) not in tables:
            headings = ("version", "aliases", "verdict", "method", objective, "created")
            tables[limits, objective] = text_table(*headings)
        tables[limits, objective].add_row(
            str(facts["version"]),
            ", ".join(facts["aliases"]),
            facts["verdict"],
            facts["method"],
            _objective_figure(facts),
            facts["created"][:10],
        )
    for (limits, _), table in tables.items():
        out.print(f"{name}, under {limits}", soft_wrap=True)
        out.print(table, "")


def _version_notes(facts: Json) -> Iterator[str]:
    number = facts["version"]
    if "problem" in facts:
        aliases = "".join(f", {alias}" for alias in facts["aliases"])
        yield f"Version {number}{aliases}: {facts['verdict']}. {facts['problem']}"
        return
    if _has_conditions(facts):
        yield f"Version {number}'s verdict is on {facts['covers']}."
    if facts["renews"]:
        yield f"Version {number} renews {facts['renews']}."


def _foreign_notes(model: RegisteredModel) -> Iterator[str]:
    """Notes on the versions that something other than fairops registered."""
    for alias, number in other_aliases(model).items():
        yield f"Its {alias} is version {number}, which fairops did not register."
    numbers = [
        str(version.version)
        for version in model.every_version
        if not (version.is_ours or version.aliases)
    ]
    if numbers:
        yield f"Not registered by fairops, and with no certificate: {', '.join(numbers)}."


def _check_notes(summaries: Sequence[Json], with_history: bool) -> list[str]:
    """A note on every check, or else on each version's last, oldest first."""
    dated = []
    for facts in summaries:
        checks = facts["checks"] if with_history else facts["checks"][-1:]
        for check in checks:
            note = f"Version {facts['version']}, check {check['number']}: {_check_in_words(check)}"
            dated.append((check["at"], note))
    return [note for _, note in sorted(dated)]


def _move_in_words(move: Move) -> str:
    minute = move.at[:16].replace("T", " ")
    replaced = f", in place of {move.previous}" if move.previous else ""
    return f"{minute} UTC  {move.by}: {move.action} made version {move.champion} champion{replaced}"


def _figures(side: Json) -> dict[str, str]:
    """One version's column of `print_beside`, by the label of each row."""
    figures = {key: str(side[key]) for key in ("version", "verdict")}
    if "problem" in side:
        return figures
    if side["verdict"] != side["verdict_when_tuned"]:
        figures["when tuned"] = side["verdict_when_tuned"]
    if _has_conditions(side):
        figures["which is on"] = side["covers"]
    if side["renews"]:
        figures["renews"] = side["renews"]
    figures["method"] = side["method"]
    figures[side["objective"]["name"]] = _objective_figure(side)
    figures |= {entry["limit"]: _with_bound(entry) for entry in side["limits"]}
    figures |= {"measured on": side["held_out"], "runs on this table": str(side["looks"])}
    if side["checks"]:
        figures["last check"] = _check_in_words(side["checks"][-1])
    return figures


def _has_conditions(facts: Json) -> bool:
    """Whether there is more to say of whom a version's verdict covers than "new people"."""
    return bool(facts["covers"] != "new people")


def _objective_figure(facts: Json) -> str:
    """The objective's value, or its two ends if unknown outcomes leave it open."""
    ranges = facts.get("ranges") or {}
    ends = ranges.get("objective") or [facts["objective"]["value"]]
    return " to ".join(dict.fromkeys(map(figure, ends)))


def _check_in_words(check: Json) -> str:
    rows = check["rows"]["total"] if isinstance(check["rows"], dict) else check["rows"]
    return f"{check['finding']} ({rows:,} rows)" if rows else str(check["finding"])


def _with_bound(limit: Json) -> str:
    return f"{figure(limit['estimate'])}, at worst {figure(limit['bound'])}"
