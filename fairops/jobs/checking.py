"""`check`: test a registered version on new rows, and record the verdict with it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..auditing.check_findings import Against, CheckFindings
from ..auditing.drift import Drift, Stability
from ..auditing.quality import Calibration, Separation
from ..auditing.stability import Observed, with_blanks
from ..errors import InputError
from ..evidence.comparison import compare
from ..evidence.paired import Paired
from ..evidence.sequential import Retest
from ..fairness.counts import count
from ..fairness.unnamed import count_unnamed
from ..model import coerce
from ..population.new_rows import CheckRequest, NewRows, decide, read_new_rows
from ..report.check import NextStep, render_check
from ..report.notebook import framed
from ..tables.content import Contents
from ..tables.deciding import read_for
from ..tables.digest import table_hash
from ..tables.parsing import ColumnParser
from ..tables.reading import read_source
from ..tables.writing import page_path, write_text
from ..tracking.checks import checks_of_others, log_check
from ..tracking.history import CHAMPION
from ..tracking.runs import command_run
from ..tracking.store import open_store
from ..tracking.version import Version
from ..tracking.versions import find
from .tuned_rows import Tuned

_UNFINISHED = "unfinished"


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """The result of `fairops.check`. In a notebook it shows as its page.

    Attributes:
        run_id: The check's MLflow run.
        findings: The figures. `to_json` gives them as plain data.
        standing: The version's verdict after this check. An inconclusive check leaves it be.
        standing_in_words: The same in a sentence.
        advice: What to do next.
        next_command: The command that does it, if one does.
        page: The HTML that `out` is given.
    """

    run_id: str
    findings: CheckFindings
    standing: str
    standing_in_words: str
    advice: str
    next_command: str | None
    page: str

    @property
    def verdict(self) -> str:
        """What these rows show: "certified", "inconclusive" or "violated"."""
        return self.findings.verdict

    @property
    def drift(self) -> tuple[Drift, ...]:
        """The columns that have drifted, the largest stability index first."""
        return self.findings.drift

    def to_json(self) -> dict[str, Any]:
        """What `fairops check --json` prints."""
        return {"run_id": self.run_id, **self.findings.to_json(), "standing": self.standing}

    def __repr__(self) -> str:
        return f"<Check {self.findings.retest.number} of {self.findings.title}: {self.verdict}>"

    def _repr_html_(self) -> str:
        return framed(self.page)


def run_check(
    model: str, request: CheckRequest, *, against: str | None = None, out: Path | None = None
) -> Check:
    """Test a version on new rows, and compare it `against` another if one is named.

    All input is checked first, so that a mistake in it does not count as one of its checks.
    """
    source = request.rows.name if isinstance(request.rows, Path) else ""
    out = out and page_path(out, "--out")
    client = open_store()
    version = find(client, model)
    rival = find(client, against) if against else None
    tuned = Tuned.of(version)
    rows = read_new_rows(tuned.model, tuned.settings, request)
    _require_unseen(tuned, request, rows)
    all_need_outcomes = all(limit.needs_outcomes for limit in version.own_certificate.limits)
    if all_need_outcomes and not rows.labelled.any():
        raise InputError(
            f"The limits of {version} need true outcomes, and no row has a value in "
            f"{tuned.settings.source_of(tuned.settings.target)!r}."
        )
    counts = count(rows.outcomes, rows.by_cut, rows.groups)
    unnamed = count_unnamed(rows.outcomes, rows.by_cut, rows.groups)
    compared = _against(tuned, Tuned.of(rival), request, rows) if rival else None
    matrix = with_blanks(tuned.model.encoder, rows.numbers, rows.matrix)
    people = Observed(matrix, rows.scores, rows.outcomes, rows.groups)
    stability = Stability.of(tuned.profile.distributions, people)

    given = {
        "model": str(version),
        "file": source,
        "against": str(rival) if rival else None,
        "weight": request.weight,
    }
    params = {name: value for name, value in given.items() if value}
    with command_run("check", version.name, f"check of {version}", params) as run:
        place = _take_place(version, run.id, rows, source)
        retest = Retest(version.own_certificate, place.number, counts, request.new_people, unnamed)
        why_not_counted = _why_it_cannot_count(tuned, retest)
        notes = [*rows.notes, *_label_notes(retest), *_profile_notes(tuned)]
        if place.is_repeat:
            notes.append(
                f"These are the rows of check {place.number} again, so no more risk is spent."
            )
        if why_not_counted:
            notes.append(why_not_counted)
        findings = CheckFindings(
            model=version.name,
            version=version.version,
            source=source,
            schema=tuned.model.schema,
            retest=retest,
            profile=tuned.profile,
            stability=stability,
            separation=Separation.of(rows.scores, rows.outcomes, rows.groups),
            calibration=Calibration.of(rows.probabilities, rows.outcomes, rows.groups),
            against=compared,
            notes=tuple(notes),
        )
        document = findings.to_json()
        is_decisive = not why_not_counted and (retest.are_new or retest.verdict == "violated")
        checked = version.record_check(
            run.id, document | {"rows_hash": rows.hash, "decisive": is_decisive}
        )
        standing = checked.standing
        page = render_check(run.id, findings, standing, _next_step(checked, findings, source))
        log_check(run, document, page)
    if out:
        write_text(page, out)
    step = _next_step(checked, findings, source and str(request.rows))
    return Check(run.id, findings, standing.verdict, standing.in_words, *step, page)


def _require_unseen(tuned: Tuned, request: CheckRequest, rows: NewRows) -> None:
    """Refuse rows that are known to have trained the version, or are not later than those."""
    # The hash takes every column, and so a second reading, which a table of another size is spared.
    if len(rows) == tuned.version.own_certificate.total_rows:
        settings = tuned.settings
        parser = ColumnParser(read_source(request.rows), settings.decimal, settings.date_order)
        tuned.require_other_table(table_hash(Contents(parser)))
    tuned.require_later(rows.contents)


@dataclass(frozen=True)
class _Place:
    """A check's number in the sequence that shares one risk of a false verdict."""

    number: int
    is_repeat: bool  # the version has been checked on these very rows


def _take_place(version: Version, run_id: str, rows: NewRows, source: str) -> _Place:
    """Count the chances taken so far: the version's own, and other versions' on these rows.

    The check is on record before it counts the others. So checks that run at once cannot all be
    the first, and one that is cut short still counts.
    """
    claim = {
        "verdict": _UNFINISHED,
        "decisive": False,
        "version": version.version,
        "explanation": "This check is still running, or was cut short.",
        "source": source,
        "rows_hash": rows.hash,
        "rows": {"total": len(rows)},
        "limits": [],
        "objective": None,
        "drift": [],
    }
    on_record = version.record_check(run_id, claim).standing.checks
    earlier = [check for check in on_record if check.run_id != run_id]

    finished = [check for check in earlier if check.verdict != _UNFINISHED]
    for check in finished:
        if check.document["rows_hash"] == rows.hash:
            return _Place(check.document["number"], is_repeat=True)
    files = {check.document["rows_hash"] for check in earlier} | {rows.hash}
    others = {
        (check.document["version"], check.document["rows_hash"])
        for check in checks_of_others(version)
        if check.document["rows_hash"] == rows.hash
    }
    return _Place(len(files) + len(others), is_repeat=False)


def _why_it_cannot_count(tuned: Tuned, retest: Retest) -> str | None:
    """Why this check may not change the version's verdict."""
    version = tuned.version
    if retest.verdict == "certified" and version.verdict == "violated":
        return f"A violation stands for good, so these rows cannot certify {version}."
    if retest.verdict == "certified" and version.verdict != "certified" and not retest.are_new:
        return (
            f"To certify {version}, a check needs people who were not in its training table. "
            "If none of these were, add --new-people."
        )
    is_narrower = tuned.settings.unlabelled != "ignore" and not retest.counts.worst_case
    if is_narrower and retest.counts.unlabelled_rows and retest.verdict != "inconclusive":
        whole = replace(retest, counts=replace(retest.counts, worst_case=True))
        if whole.verdict != retest.verdict:
            return (
                f"The limits of {version} are also for people with no outcome, so a check that "
                "ignores them cannot change its verdict."
            )
    return None


def _against(tuned: Tuned, rival: Tuned, request: CheckRequest, rows: NewRows) -> Against:
    """Compare two versions on these rows, by the checked one's groups, limits and labels.

    Each version reads the rows by its own rules.
    """
    ours, theirs = tuned.version, rival.version
    if ours == theirs:
        raise InputError(f"--against names {ours}, the version being checked. Name another.")
    our_schema, their_schema = tuned.model.schema, rival.model.schema
    has_same_target = coerce.key(our_schema.target) == coerce.key(their_schema.target)
    favours_same = coerce.key(our_schema.favourable) == coerce.key(their_schema.favourable)
    if not (has_same_target and favours_same):
        raise InputError(
            f"{ours} favours {our_schema.target!r} = {our_schema.favourable!r} and {theirs} "
            f"favours {their_schema.target!r} = {their_schema.favourable!r}, so they cannot be "
            "compared."
        )
    needed = tuned.model.columns  # so that both find the same header
    table = read_for(rival.model, request.rows, needed, (), request.decimal, request.date_order)
    table = table.loc[rows.table.index]
    _require_unseen(rival, request, rows)
    certificate = ours.own_certificate
    _, passed = decide(rival.model, table)
    comparison = compare(
        Paired(passed[-1], rows.decisions, rows.outcomes, rows.groups),
        certificate.limits,
        certificate.objective,
        certificate.confidence,
    )
    return Against(theirs.name, theirs.version, comparison, request.new_people)


def _label_notes(retest: Retest) -> list[str]:
    name = retest.tuned.objective.name.replace("_", " ")
    known, rows = retest.labelled_rows, retest.counts.rows
    if not known:
        return [f"No row has a label, so {name} is unknown."]
    return [f"Only {known:,} of {rows:,} rows have a label."] if known < rows else []


def _profile_notes(tuned: Tuned) -> list[str]:
    if tuned.profile.is_exact:
        return []
    note = (
        "An earlier release tuned it, so each column's stability index is rough, and the score "
        "has none."
    )
    if tuned.version.stored_certificate["format"] == 1:
        note += " Only large drift shows, and none within a group."
    return [note]


def _next_step(version: Version, findings: CheckFindings, file: str) -> NextStep:
    if version.verdict == "violated":
        if file and findings.retest.labelled_rows:
            command = f"fairops tune --renew {shlex.quote(str(version))} --data {shlex.quote(file)}"
            return NextStep("Replace it with a model that is tuned on recent rows.", command)
        advice = "Tune again on recent rows with outcomes, or check another version on these."
        return NextStep(advice, f"fairops models {shlex.quote(version.name)}")
    if findings.verdict != "certified" or version.verdict != "certified":
        return NextStep("Check again with more rows, or with what these lack.")
    if CHAMPION in version.aliases:
        return NextStep("Keep it in use, and check again when there are new rows.")
    advice = "It can be made the champion"
    if findings.against and findings.against.comparison.less_fair:
        advice += f", though {findings.against.title} is fairer"
    return NextStep(f"{advice}.", f"fairops promote {shlex.quote(str(version))}")
