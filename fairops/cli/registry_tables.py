"""Versions as JSON, and that JSON as tables for the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rich.table import Table

from ..errors import FairopsError
from .terminal import figure, out

if TYPE_CHECKING:
    from ..tracking.versions import Version

Json = dict[str, Any]


def summary(version: Version) -> Json:
    """From the version's files. If they cannot be trusted, `problem` says why."""
    known = {
        "version": version.version,
        "aliases": list(version.aliases),
        "verdict": version.verdict,
        "usable": version.is_usable,
        "run_id": version.run_id,
        "created": version.created.isoformat(),
    }
    try:
        return known | _from_files(version)
    except FairopsError as error:
        foreign = f"{version} was not registered by fairops, and has no certificate."
        blank = dict.fromkeys(("method", "objective", "reads_group", "data_hash", "evidence"))
        problem = str(error) if version.is_ours else foreign
        return known | blank | {"limits": [], "checks": [], "problem": problem}


def details(version: Version, *, or_summary: bool = False) -> Json:
    """What a move shows of a version. A lost file must not block a way out."""
    known = {k: v for k, v in summary(version).items() if k not in ("aliases", "usable")}
    if or_summary and "problem" in known:
        return known
    certificate, model = version.own_certificate.to_json(), version.load()
    labels = [model.schema.favourable, model.schema.unfavourable]
    measured = {key: certificate[key] for key in ("objective", "limits", "rows", "looks")}
    vouching = f"{version.own_certificate.counts.rows:,} {version.own_certificate.rows_name}"
    return known | measured | {"held_out": vouching, "columns": [*model.columns], "labels": labels}


def cautions_between(old: Json, new: Json) -> list[str]:
    if "problem" in old:
        return [f"The two cannot be compared. {old['problem']}"]
    added = [column for column in new["columns"] if column not in old["columns"]]
    checks = {
        f"Callers must now also send {', '.join(map(repr, added))}.": added,
        f"The decisions are now {new['labels']}.": old["labels"] != new["labels"],
        "This version reads the group when it decides.": new["reads_group"] > old["reads_group"],
        "The two were measured on different data, so their figures may not compare.": (
            old["data_hash"] != new["data_hash"]
        ),
    }
    return [caution for caution, applies in checks.items() if applies]


def plain_table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def with_bound(limit: Json) -> str:
    return f"{figure(limit['estimate'])}, bound {figure(limit['bound'])}"


def print_versions(model: Json, *, with_history: bool) -> None:
    # A table for each set of limits, since a column of them would not fit a terminal.
    tables: dict[tuple[str, str], Table] = {}
    notes = []
    for version in model["versions"]:
        number, checks = version["version"], version["checks"]
        if "problem" in version:
            aliases = "".join(f", {alias}" for alias in version["aliases"])
            notes.append(f"Version {number}{aliases}: {version['verdict']}. {version['problem']}")
            continue
        limits = " and ".join(f"'{entry['limit']}'" for entry in version["limits"])
        objective = version["objective"]
        headings = ("version", "aliases", "verdict", "method", objective["name"], "created")
        tables.setdefault((limits, objective["name"]), plain_table(*headings)).add_row(
            str(number),
            ", ".join(version["aliases"]),
            version["verdict"],
            version["method"],
            figure(objective["value"]),
            version["created"][:10],
        )
        shown = checks if with_history else checks[-1:]
        notes += [f"Version {number}, check {c['number']}: {_check_in_words(c)}" for c in shown]
    for (limits, _), table in tables.items():
        out.print(f"{model['name']}, under {limits}", soft_wrap=True)
        out.print(table, "")
    for alias, number in model["other_aliases"].items():
        notes.append(f"Its {alias} is version {number}, which fairops did not register.")
    for move in model["moves"] if with_history else ():
        place = f", in place of {move['previous']}" if move["previous"] else ""
        what = f"{move['action']} made version {move['champion']} champion{place}"
        notes.append(f"{move['at']}  {move['by']}: {what}")
    for note in notes:
        out.print(note, soft_wrap=True)


def print_beside(sides: dict[str, Json]) -> None:
    columns = [_figures(side) for side in sides.values()]
    table = plain_table("", *sides)
    for label in dict.fromkeys(label for column in reversed(columns) for label in column):
        table.add_row(label, *(column.get(label, "") for column in columns))
    out.print(table, "")


def _from_files(version: Version) -> Json:
    certificate, model = version.own_certificate, version.load()
    objective = {"name": certificate.objective.name, "value": certificate.objective_value}
    shown = ("verdict", "explanation", "limits", "objective", "rows")
    return {
        "method": model.method,
        "objective": objective,
        "limits": [{"limit": str(limit)} for limit in certificate.limits],
        "reads_group": model.rule.reads_group,
        "data_hash": certificate.data_hash,
        "evidence": certificate.evidence_kind,
        "verdict_when_tuned": certificate.verdict,
        "checks": [
            {"number": check.document.get("number", place), "at": check.at, "run_id": check.run_id}
            | {"decisive": check.is_decisive}
            | {key: check.document.get(key) for key in shown}
            for place, check in enumerate(version.checks, 1)
        ],
    }


def _check_in_words(check: Json) -> str:
    rows = check["rows"]["total"] if isinstance(check["rows"], dict) else check["rows"]
    aside = " (changes nothing)" * (check["verdict"] == "certified" and not check["decisive"])
    size = f", {rows:,} rows" if rows else ""
    return f"{check['verdict']}{aside} on {check['at'][:10]}{size}"


def _figures(side: Json) -> dict[str, str]:
    figures = {key: str(side[key]) for key in ("version", "verdict")}
    if "problem" in side:
        return figures
    if side["verdict"] != side["verdict_when_tuned"]:
        figures["when tuned"] = side["verdict_when_tuned"]
    figures["method"] = side["method"]
    figures[side["objective"]["name"]] = figure(side["objective"]["value"])
    figures |= {entry["limit"]: with_bound(entry) for entry in side["limits"]}
    figures |= {"measured on": side["held_out"], "looks": str(side["looks"])}
    if side["checks"]:
        figures["last check"] = _check_in_words(side["checks"][-1])
    return figures
