"""Versions as JSON, and as tables that fit one screen of the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich.table import Table

from ..errors import FairopsError
from .terminal import figure, out

if TYPE_CHECKING:
    from ..tracking.version import Version
    from ..tracking.versions import RegisteredModel

Json = dict[str, Any]

_MOST_VERSIONS = 8  # on one screen, besides those with an alias
_MOST_NOTES = 5  # checks, or moves
_MOST_NAMES = 6  # of columns, in one sentence
_HELD_OUT = {"sealed": "rows set aside", "cross-fitted": "rows, each held out in turn"}


def listing(model: RegisteredModel) -> Json:
    return {
        "name": model.name,
        "versions": [summary(version) for version in model.versions],
        "moves": [vars(move) for move in model.moves],
        "other_aliases": _other_aliases(model),
    }


def summary(version: Version) -> Json:
    """From the version's files. If they cannot be trusted, `problem` says why."""
    known = {
        "version": version.version,
        "aliases": list(version.aliases),
        "verdict": version.verdict,
        "usable": version.is_usable,
        "run_id": version.run_id,
        "created": version.created.isoformat(timespec="seconds"),
    }
    try:
        return known | _from_files(version)
    except FairopsError as error:
        foreign = f"{version} was not registered by fairops, and has no certificate."
        blank = dict.fromkeys(("method", "objective", "reads_group", "data_hash", "evidence"))
        blank |= dict.fromkeys(("renews", "covers", "ranges"))
        problem = str(error) if version.is_ours else foreign
        return known | blank | {"limits": [], "checks": [], "problem": problem}


def details(version: Version, *, or_summary: bool = False) -> Json:
    """What a move shows of a version. A lost file must not block a way out."""
    known = {k: v for k, v in summary(version).items() if k not in ("aliases", "usable")}
    if or_summary and "problem" in known:
        return known
    certificate, model = version.stored_certificate, version.load()
    rows = certificate["rows"].get("held_out", certificate["rows"]["sealed"])  # 0.1.0 had one kind
    return known | {
        **{key: certificate[key] for key in ("objective", "limits", "rows", "looks")},
        "held_out": f"{rows:,} {_HELD_OUT[known['evidence']]}",
        "columns": list(model.columns),
        "directions": dict(model.directions),
        "labels": [model.schema.favourable, model.schema.unfavourable],
        "tiers": len(model.tiers) + 1 if model.tiers else 0,
    }


def changes_between(old: Json, new: Json) -> Json:
    """The columns that came or went, and each kept column whose direction is not what it was."""
    was, now = old["directions"], new["directions"]
    return {
        "columns_added": [name for name in new["columns"] if name not in old["columns"]],
        "columns_dropped": [name for name in old["columns"] if name not in new["columns"]],
        "directions": [
            {"column": name, "was": was.get(name), "now": now.get(name)}
            for name in new["columns"]
            if name in old["columns"] and was.get(name) != now.get(name)
        ],
    }


def changes_in_words(changes: Json) -> list[str]:
    """New columns are left to `cautions_between`, since they break callers."""
    turned: dict[str, list[str]] = {}
    for change in changes["directions"]:
        was, now = (change[key] or "free to act either way" for key in ("was", "now"))
        turned.setdefault(f"Was {was}, now {now}", []).append(change["column"])
    named = {"No longer read": changes["columns_dropped"], **turned}
    lines = [f"{what}: {_some(names)}." for what, names in named.items() if names]
    return lines if any(changes.values()) else ["The columns and their directions are the same."]


def cautions_between(old: Json, new: Json) -> list[str]:
    if "problem" in old:
        return [f"The two cannot be compared. {old['problem']}"]
    added = changes_between(old, new)["columns_added"]
    checks = {
        f"Callers must now also send {_some(added)}.": added,
        f"The decisions are now {new['labels']}.": old["labels"] != new["labels"],
        f"It has {new['tiers'] or 'no'} tiers, where the other had {old['tiers'] or 'none'}.": (
            old["tiers"] != new["tiers"]
        ),
        "This version reads the group when it decides.": new["reads_group"] > old["reads_group"],
        "The two were measured on different data, so their figures may not compare.": (
            old["data_hash"] != new["data_hash"]
        ),
    }
    return [caution for caution, applies in checks.items() if applies]


def print_models(models: Sequence[RegisteredModel], *, with_history: bool) -> None:
    if len(models) <= 2:
        for model in models:
            _print_versions(model, _MOST_VERSIONS // len(models) ** 2, with_history=with_history)
        return
    table = _table("model", "champion", "its verdict", "newest", "its verdict")
    for model in models:
        versions = model.holder("champion"), model.versions[-1]
        cells = [(str(v.version), v.verdict) if v else ("", "") for v in versions]
        table.add_row(model.name, *cells[0], *cells[1])
    out.print(table, "", "For one model's versions and checks: fairops models NAME")


def print_beside(sides: dict[str, Json]) -> None:
    columns = [_figures(side) for side in sides.values()]
    table = _table("", *sides)
    table.columns[0].no_wrap = True  # or a limit would be cut in the middle of a word
    for label in dict.fromkeys(label for column in reversed(columns) for label in column):
        table.add_row(label, *(column.get(label, "") for column in columns))
    out.print(table, "")


def print_points(version: Version, points: Sequence[Json]) -> None:
    out.print(f"The run of {version} certified these, and chose the last:", soft_wrap=True)
    limits = [entry["limit"] for entry in points[0]["limits"]]
    table = _table("point", points[0]["objective"]["name"], *limits, "version")
    for point in points:
        figures = _objective_figure(point), *map(_with_bound, point["limits"])
        table.add_row(str(point["point"]), *figures, str(point["version"] or ""))
    out.print(table, "")
    if any(len(entry.get("parts", ())) > 1 for entry in points[0]["limits"]):
        out.print("Each limit's figures are those of the stratum or tier where it is worst.")
    if not all(point["version"] for point in points):
        out.print(f"To register another: fairops choose {version} POINT", soft_wrap=True)


def _print_versions(model: RegisteredModel, most: int, *, with_history: bool) -> None:
    shown = [v for v in model.versions if v.aliases or v in model.versions[-most:]]
    # A table for each set of limits, since a column of them would not fit a terminal.
    tables: dict[tuple[str, str], Table] = {}
    notes, checks = [], []
    for version, facts in ((version, summary(version)) for version in shown):
        number = version.version
        if "problem" in facts:
            aliases = "".join(f", {alias}" for alias in version.aliases)
            notes.append(f"Version {number}{aliases}: {facts['verdict']}. {facts['problem']}")
            continue
        limits = " and ".join(f"'{entry['limit']}'" for entry in facts["limits"])
        objective = facts["objective"]
        headings = ("version", "aliases", "verdict", "method", objective["name"], "created")
        tables.setdefault((limits, objective["name"]), _table(*headings)).add_row(
            str(number),
            ", ".join(version.aliases),
            facts["verdict"],
            facts["method"],
            _objective_figure(facts),
            facts["created"][:10],
        )
        if _has_conditions(facts):
            notes.append(f"Version {number}'s verdict is on {facts['covers']}.")
        if facts["renews"]:
            notes.append(f"Version {number} renews {facts['renews']}.")
        for check in facts["checks"] if with_history else facts["checks"][-1:]:
            checks.append(
                (check["at"], f"Version {number}, check {check['number']}: {_said(check)}")
            )
    for (limits, _), table in tables.items():
        out.print(f"{model.name}, under {limits}", soft_wrap=True)
        out.print(table, "")
    for alias, number in _other_aliases(model).items():
        notes.append(f"Its {alias} is version {number}, which fairops did not register.")
    if others := [str(v.version) for v in model.every_version if not (v.is_ours or v.aliases)]:
        notes.append(f"Not registered by fairops, and with no certificate: {', '.join(others)}.")
    moves = model.moves if with_history else []
    notes += [text for _, text in sorted(checks)[-_MOST_NOTES:]]
    for move in moves[-_MOST_NOTES:]:
        place = f", in place of {move.previous}" if move.previous else ""
        what = f"{move.action} made version {move.champion} champion{place}"
        notes.append(f"{move.at[:16].replace('T', ' ')} UTC  {move.by}: {what}")
    if len(shown) < len(model.versions) or max(len(checks), len(moves)) > _MOST_NOTES:
        notes.append("These are the latest. Add --json for every version, check and move.")
    for note in notes:
        out.print(note, soft_wrap=True)


def _from_files(version: Version) -> Json:
    certificate, model = version.stored_certificate, version.load()
    standing, shown = version.standing.to_json(), ("explanation", "limits", "objective", "rows")
    for entry, check in zip(standing["checks"], version.standing.checks, strict=True):
        entry |= {key: check.document.get(key) for key in shown}
    return {
        "method": model.method,
        "objective": {key: certificate["objective"][key] for key in ("name", "value")},
        "limits": [{"limit": entry["limit"]} for entry in certificate["limits"]],
        "covers": version.certificate().covers,
        "ranges": certificate.get("ranges"),
        "reads_group": model.reads_group,
        "data_hash": certificate["data_hash"],
        "evidence": certificate.get("evidence", "sealed"),
        **standing,
    }


def _other_aliases(model: RegisteredModel) -> dict[str, int]:
    return {a: v.version for v in model.every_version for a in v.aliases if not v.is_ours}


def _figures(side: Json) -> dict[str, str]:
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
        figures["last check"] = _said(side["checks"][-1])
    return figures


def _has_conditions(facts: Json) -> bool:
    """Whether there is more to say of whom a version's verdict covers than "new people"."""
    from ..evidence.certificate import Certificate

    return bool(facts["covers"] != Certificate.covers)


def _objective_figure(facts: Json) -> str:
    """The objective's value, or its two ends if unknown outcomes leave it open."""
    ends = (facts.get("ranges") or {}).get("objective") or [facts["objective"]["value"]]
    return " to ".join(dict.fromkeys(map(figure, ends)))


def _said(check: Json) -> str:
    rows = check["rows"]["total"] if isinstance(check["rows"], dict) else check["rows"]
    return f"{check['finding']} ({rows:,} rows)" if rows else str(check["finding"])


def _with_bound(limit: Json) -> str:
    return f"{figure(limit['estimate'])}, at worst {figure(limit['bound'])}"


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    named = ", ".join(map(repr, names[:_MOST_NAMES]))
    return f"{named} and {rest} more" if rest > 0 else named


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
