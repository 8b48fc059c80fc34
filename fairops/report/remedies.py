"""What to do about a model that is not certified. Each remedy is offered only where it can work."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from ..config.settings import Settings
from ..evidence.certificate import Certificate
from ..fairness.counts import Counts
from ..gates.results import GateReport
from ..selection.findings import Findings
from ..selection.obstacles import freeing_in_words
from .mechanism import directions
from .wording import Remark

NO_REMEDY = "Every rerun, even with another seed, adds to the risk of a false certificate."
_POOL_SHARES = (0.01, 0.02, 0.05, 0.1)  # round values of --pool-below that a user might give


def remedies(
    settings: Settings, gates: GateReport, findings: Findings, version: str
) -> list[Remark]:
    """The steps that could get a model certified. `version` names it as a command would."""
    certificate, outlook = findings.certificate, findings.certificate.outlook
    if certificate.verdict == "certified":
        return []
    is_shown = all(evidence.shown for evidence in certificate.evidence)
    if certificate.doubts and is_shown:
        how = "as the verdict says, and tune again. Training aims only at those whom a limit names."
        return [Remark("Have the limit cover the people who refute it,", how)]
    if certificate.verdict == "violated" and is_shown:
        again = f"`fairops tune --renew {shlex.quote(version)} --data new.csv`"
        return [Remark("Tune on recent rows,", f"since this table gives the same model: {again}.")]
    lacks_rows = certificate.verdict == "inconclusive" and not (outlook and outlook.has_enough_rows)
    steps = [Remark(*freeing_in_words(findings.in_the_way))] if findings.in_the_way else []
    # More rows only narrow a bound around its measure, so they help only a model that is inside.
    if certificate.is_inside:
        steps.append(
            Remark(
                "Test it on more people,",
                f"above all of the smallest group. `fairops check {shlex.quote(version)} new.csv "
                "--new-people` tests this same model on new rows, and can certify it.",
            )
        )
    if settings.methods and set(settings.methods) == {"baseline"}:
        steps.append(
            Remark(
                "Let a method aim at the limit:", "`baseline` ignores it. Leave out `--methods`."
            )
        )
    if lacks_rows:
        steps += _thinner_margin(settings, findings)
    elif settings.time and findings.chosen.feasible and not certificate.is_inside:
        steps.append(
            Remark(
                "Look for a change over time.",
                f"The gap is wider on the latest rows by {settings.time} than on the earlier "
                "ones. If people have changed, leave the oldest rows out.",
            )
        )
    else:
        steps += _freer_search(settings, gates, findings)
    return [*steps, _looser_limit(certificate, lacks_rows)]


def _freer_search(settings: Settings, gates: GateReport, findings: Findings) -> Iterator[Remark]:
    """Remedies for a model that is too near its limit, or past it, however many the rows."""
    directed, columns = directions(findings.model, settings), findings.model.columns
    if settings.adjust:
        yield Remark("Train a new model:", "leave out `--adjust`, so that the score need not stay.")
        return
    if directed and len(columns) == 1:
        yield Remark(
            "Add columns.",
            f"With {columns[0]} alone, held to its direction, a rule is a single cut-off. No "
            "cut-off that clearly beats one answer for everyone lay far enough inside the limit.",
        )
    elif directed and any(
        gate.name == "proxy" and gate.status == "warning" for gate in gates.gates
    ):
        yield Remark(
            "Leave out the proxy.",
            "The data's warning names it for `--drop`. A rule that is held to its directions may "
            "be unable to offset it.",
        )
    if findings.certificate.objective.approve is not None:
        yield Remark(
            "Approve another share:", "the one that `--approve` fixes leaves fewer rules to choose."
        )


def _thinner_margin(settings: Settings, findings: Findings) -> Iterator[Remark]:
    """Remedies for a table that has too few rows to show the limit."""
    certificate = findings.certificate
    if certificate.outlook and certificate.outlook.cross_fitting_helps:
        without = ", without `--sealed-share`," if settings.sealed_share else ""
        yield Remark(
            "Use every row:",
            f"`--evidence cross-fitted`{without} needs far fewer, for an approximate guarantee.",
        )
    yield Remark("Tune again with more rows:", "the smallest group sets how many it takes.")
    if settings.intersect and len(settings.sensitive) > 1:
        yield Remark(
            "Limit each column on its own:",
            "without `--intersect` the groups are larger, but their combinations are not covered.",
        )
    if any(_pooling_helps(findings.counts, below) for below in _POOL_SHARES):
        yield Remark(
            "Pool the smallest groups:",
            "`--pool-below` tests them as one, and covers none of them alone. `fairops validate` "
            "says what that would change, without training.",
        )


def _pooling_helps(counts: Counts, below: float) -> bool:
    """Whether pooling below this share would double the smallest group, which sets the margin."""
    now, pooled = [], []
    for table in counts.unweighted.tables:
        sizes = table.sum(axis=(1, 2))
        small = sizes < below * sizes.sum()
        now.append(sizes.min())
        merges = small.any() and not small.all()
        pooled.append(min(sizes[small].sum(), sizes[~small].min()) if merges else sizes.min())
    return bool(min(pooled) >= max(2 * min(now), 1))


def _looser_limit(certificate: Certificate, lacks_rows: bool) -> Remark:
    outlook = certificate.outlook
    reach = "choose it on its merits, not to fit this model's figures."
    if lacks_rows and outlook and all(outlook.tightest):
        reach = f"these rows can show about {outlook.tightest_in_words}, at best."
    return Remark("Ask for a looser limit, if your policy allows one:", reach)
