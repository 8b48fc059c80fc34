"""A registered version and new rows in; a verdict out, which the version keeps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..auditing.check import Against, CheckFindings, group_rates
from ..auditing.drift import Drift, find_drift
from ..auditing.profile import observe
from ..errors import InputError
from ..evidence.comparison import compare
from ..evidence.paired import Paired
from ..evidence.sequential import Retest
from ..fairness.counts import count
from ..model import coerce
from ..output.atomic import atomic_write
from ..population.fingerprint import fingerprint, overlap
from ..population.new_rows import NewRows, Request, decide, read_new_rows
from ..report.check import render_check, with_checks
from ..report.notebook import framed
from ..tables.deciding import read_for
from ..tracking.checks import REPORT_FILE, checks_of_others, log_check, replace_report, run_file
from ..tracking.runs import command_run
from ..tracking.standing import Check as Recorded
from ..tracking.store import open_store
from ..tracking.versions import CHAMPION, Version, find
from .tuned_rows import Tuned

_UNFINISHED = "unfinished"


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """The result of `fairops.check`. In a notebook it shows as its page.

    Attributes:
        run_id: The check's MLflow run.
        findings: The figures. `to_json` gives them as plain data.
        standing: The version's verdict after this check. An inconclusive check leaves it be.
        page: The HTML that `out` is given.
    """

    run_id: str
    findings: CheckFindings
    standing: str
    standing_in_words: str
    next_command: str | None
    page: str

    @property
    def verdict(self) -> str:
        """What these rows show: "certified", "inconclusive" or "violated"."""
        return self.findings.verdict

    @property
    def drift(self) -> tuple[Drift, ...]:
        """The columns that have drifted, the furthest moved first."""
        return self.findings.drift

    def to_json(self) -> dict[str, Any]:
        """What `fairops check --json` prints."""
        return {"run_id": self.run_id, **self.findings.to_json(), "standing": self.standing}

    def __repr__(self) -> str:
        return f"<Check {self.findings.retest.number} of {self.findings.title}: {self.verdict}>"

    def _repr_html_(self) -> str:
        return framed(self.page)


def run_check(
    model: str, request: Request, *, against: str | None = None, out: Path | None = None
) -> Check:
    """All input is checked first, so that a mistake in it spends none of the version's error."""
    source = request.rows.name if isinstance(request.rows, Path) else ""
    out = out and _destination(out)
    client = open_store()
    version = find(client, model)
    rival = find(client, against) if against else None
    tuned = Tuned.of(version)
    rows = read_new_rows(tuned.model, tuned.settings, request)
    tuned.refuse_its_own(request, rows.table)
    if not rows.labelled.any() and all(
        each.needs_outcomes for each in version.own_certificate.limits
    ):
        raise InputError(
            f"The limits of {version} need true outcomes, and no row has a value in "
            f"{tuned.settings.source_of(tuned.settings.target)!r}."
        )
    retest = Retest(version.own_certificate, 1, count(rows.outcomes, rows.by_cut, rows.groups))
    compared = _against(tuned, Tuned.of(rival), request, rows) if rival else None
    people = observe(tuned.model.encoder, rows.typed, rows.labels, rows.labelled, rows.groups)
    drift = tuple(find_drift(tuned.profile, people))

    params = {"model": str(version), "file": source, "against": rival and str(rival)}
    params = {k: v for k, v in (params | {"weight": request.weight}).items() if v}
    with command_run("check", version.name, f"check of {version}", params) as run:
        seen = {"rows_hash": rows.hash, "people": fingerprint(rows.table, tuned.model.columns)}
        place = _take_place(version, run.id, rows, source, seen)
        retest = replace(retest, number=place.number)
        bar = _why_it_cannot_count(tuned, retest, place)
        notes = (*rows.notes, *_label_notes(retest), *_profile_notes(tuned), *filter(None, [bar]))
        rates = group_rates(rows.decisions, rows.groups)
        found = CheckFindings(
            version.name, version.version, source, retest, rates, drift, compared, notes
        )
        document = found.to_json()
        checked = version.record_check(run.id, document | seen | {"decisive": not bar})
        standing = _standing(checked)
        history = [{**each.document, "at": each.at} for each in checked.checks]
        page = render_check(run.id, found, checked.verdict, standing, history)
        log_check(run, document, page)
        _add_to_report(checked, standing, history)
    if out:
        _write(out, page)
    return Check(run.id, found, checked.verdict, standing, _next_command(checked, found), page)


@dataclass(frozen=True)
class _Place:
    number: int
    is_repeat: bool  # the version has been checked on these very rows
    is_fresh: bool  # no earlier check of it had any of these people


def _take_place(
    version: Version, run_id: str, rows: NewRows, source: str, seen: dict[str, str]
) -> _Place:
    """Count the chances taken so far: the version's own, and other versions' on these people.

    The check is on record before it counts the others. So checks that run at once cannot all be
    the first, and one that is cut short still counts.
    """
    claim = {
        "verdict": _UNFINISHED,
        "decisive": False,
        "version": version.version,
        "explanation": "This check is still running, or was cut short.",
        "source": source,
        "rows": {"total": len(rows)},
        "limits": [],
        "objective": None,
        "drift": [],
    }
    own = [c for c in version.record_check(run_id, claim | seen).checks if c.run_id != run_id]

    def had_these_people(check: Recorded) -> bool:
        is_same = check.document["rows_hash"] == seen["rows_hash"]
        return is_same or bool(overlap(check.document["people"], rows.table).people)

    finished = [check for check in own if check.verdict != _UNFINISHED]
    for check in finished:
        if check.document["rows_hash"] == seen["rows_hash"]:
            return _Place(check.document["number"], is_repeat=True, is_fresh=False)
    files = {check.document["rows_hash"] for check in own} | {seen["rows_hash"]}
    others = {
        (check.document["version"], check.document["rows_hash"])
        for check in checks_of_others(version)
        if had_these_people(check)
    }
    return _Place(len(files) + len(others), False, not any(map(had_these_people, finished)))


def _why_it_cannot_count(tuned: Tuned, retest: Retest, place: _Place) -> str | None:
    """Why this check may not change the version's verdict."""
    version = tuned.version
    if place.is_repeat:
        return f"These are the rows of check {place.number} again, so nothing is added or spent."
    if retest.verdict != "certified":
        return None
    if not tuned.profile.people:
        return (
            f"This check cannot change the verdict of {version}: fairops 0.1.0 kept no trace of "
            "the people it was tuned on, and its table is no longer where it was, so some of "
            "these may be among them."
        )
    if version.verdict == "violated" and not place.is_fresh:
        return "An earlier check had some of these people, and only new ones can undo a violation."
    return None


def _against(tuned: Tuned, rival: Tuned, request: Request, rows: NewRows) -> Against:
    """By the checked version's groups, limits and labels. Each reads the rows by its own rules."""
    ours, theirs = tuned.version, rival.version
    if ours == theirs:
        raise InputError(f"--against names {ours}, the version being checked. Name another.")
    favours = [(each.model.schema.target, each.model.schema.favourable) for each in (tuned, rival)]
    if len({tuple(map(coerce.key, pair)) for pair in favours}) > 1:
        raise InputError(
            "{} favours {!r} = {!r} and {} favours {!r} = {!r}, so they cannot be compared.".format(
                ours, *favours[0], theirs, *favours[1]
            )
        )
    needed = tuned.model.columns  # so that both find the same header
    table = read_for(rival.model, request.rows, needed, (), request.decimal, request.date_order)
    table = table.loc[rows.table.index]
    rival.refuse_its_own(request, table)
    certificate = ours.own_certificate
    comparison = compare(
        Paired(decide(rival.model, table)[-1], rows.decisions, rows.outcomes, rows.groups),
        certificate.limits,
        certificate.objective,
        certificate.confidence,
    )
    return Against(theirs.name, theirs.version, comparison)


def _label_notes(retest: Retest) -> list[str]:
    name = retest.tuned.objective.name.replace("_", " ")
    known, rows = retest.labelled_rows, retest.counts.rows
    if not known:
        return [f"No row has a label, so {name} is unknown."]
    return [f"Only {known:,} of {rows:,} rows have a label, and {name} is theirs."] * (known < rows)


def _profile_notes(tuned: Tuned) -> list[str]:
    note = "Its run stored no profile, so only large drift shows, and none within a group."
    return [] if tuned.profile.people else [note]


def _standing(version: Version) -> str:
    check, tuned = version.deciding_check, version.own_certificate.verdict
    if check is None:
        return f"{version} stays {tuned}, as when it was tuned."
    number = check.document["number"]
    was = f" It was {tuned} when it was tuned." * (tuned != check.verdict)
    return f"{version} is {check.verdict}, as last shown by check {number} on {check.at[:10]}.{was}"


def _next_command(version: Version, found: CheckFindings) -> str | None:
    is_champion = CHAMPION in version.aliases
    if found.verdict == version.verdict == "certified" and not is_champion:
        return f"fairops promote {version}"
    if is_champion and version.verdict == "violated":
        return f"fairops models {version.name}"
    return None


def _add_to_report(version: Version, standing: str, history: list[dict[str, Any]]) -> None:
    """In the store, and in the copy that `tune` left in this folder."""
    about = version.version, version.verdict, standing, history
    if stored := run_file(version, REPORT_FILE):
        replace_report(version, with_checks(stored.decode(), *about))
    if (copy := Path("reports", f"{version.name}-{version.run_id[:8]}.html")).exists():
        _write(copy, with_checks(copy.read_text(encoding="utf-8"), *about))


def _destination(out: Path) -> Path:
    path = out.expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out writes a page, so end its name in .html, not {path.name!r}.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    return path


def _write(path: Path, page: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
