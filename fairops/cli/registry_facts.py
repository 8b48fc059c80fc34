"""The facts about registered versions, as `--json` gives them, and how two versions differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..errors import FairopsError

if TYPE_CHECKING:
    from ..tracking.version import Version
    from ..tracking.versions import RegisteredModel

Json = dict[str, Any]

_MOST_NAMES = 6  # of columns, in one sentence
_HELD_OUT = {"sealed": "rows set aside", "cross-fitted": "rows, each held out in turn"}


def listing(model: RegisteredModel) -> Json:
    """A registered model with all its versions and moves, as `models --json` gives it."""
    return {
        "name": model.name,
        "versions": [summary(version) for version in model.versions],
        "moves": [vars(move) for move in model.moves],
        "other_aliases": other_aliases(model),
    }


def summary(version: Version) -> Json:
    """A version's facts, read from its files. If those cannot be trusted, `problem` says why."""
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
    """The facts that `promote`, `rollback` and `choose` show of a version.

    With `or_summary`, a version whose files are lost gives its `summary` and raises nothing, so
    that a broken champion can still be replaced.
    """
    known = summary(version)
    del known["aliases"], known["usable"]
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
    """A line for each kind of change. New columns break callers, so they are among the cautions."""
    turned: dict[str, list[str]] = {}
    for change in changes["directions"]:
        was, now = (change[key] or "free to act either way" for key in ("was", "now"))
        turned.setdefault(f"Was {was}, now {now}", []).append(change["column"])
    named = {"No longer read": changes["columns_dropped"], **turned}
    lines = [f"{what}: {_first_names(names)}." for what, names in named.items() if names]
    return lines if any(changes.values()) else ["The columns and their directions are the same."]


def cautions_between(old: Json, new: Json) -> list[str]:
    """What might break or mislead when the new version replaces the old."""
    if "problem" in old:
        return [f"The two cannot be compared. {old['problem']}"]
    cautions = []
    if added := changes_between(old, new)["columns_added"]:
        cautions.append(f"Callers must now also send {_first_names(added)}.")
    if old["labels"] != new["labels"]:
        cautions.append(f"The decisions are now {new['labels']}.")
    if old["tiers"] != new["tiers"]:
        now, was = new["tiers"] or "no", old["tiers"] or "none"
        cautions.append(f"It has {now} tiers, where the other had {was}.")
    if new["reads_group"] and not old["reads_group"]:
        cautions.append("This version reads the group when it decides.")
    if old["data_hash"] != new["data_hash"]:
        cautions.append(
            "The two were measured on different data, so their figures may not compare."
        )
    return cautions


def other_aliases(model: RegisteredModel) -> dict[str, int]:
    """The aliases that point at versions which fairops did not register."""
    foreign = [version for version in model.every_version if not version.is_ours]
    return {alias: version.version for version in foreign for alias in version.aliases}


def _from_files(version: Version) -> Json:
    certificate, model = version.stored_certificate, version.load()
    standing = version.standing.to_json()
    check_keys = ("explanation", "limits", "objective", "rows")
    for entry, check in zip(standing["checks"], version.standing.checks, strict=True):
        entry |= {key: check.document.get(key) for key in check_keys}
    return {
        "method": model.method,
        "objective": {key: certificate["objective"][key] for key in ("name", "value")},
        "limits": [{"limit": entry["limit"]} for entry in certificate["limits"]],
        # Parsing a certificate imports SciPy, so it is left to older formats, which lack the key.
        "covers": certificate.get("covers") or version.own_certificate.covers,
        "ranges": certificate.get("ranges"),
        "reads_group": model.reads_group,
        "data_hash": certificate["data_hash"],
        "evidence": certificate.get("evidence", "sealed"),
        **standing,
    }


def _first_names(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    named = ", ".join(map(repr, names[:_MOST_NAMES]))
    return f"{named} and {rest} more" if rest > 0 else named
