"""What a `tune` run itself holds: the gates, the certificate, the front and the comparison."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING
from warnings import catch_warnings

from ..evidence.figures import Figures
from ..evidence.incumbent import IncumbentComparison
from ..fairness.limits import Limit
from ..gates.results import GateReport
from ..population.dataset import Dataset
from ..selection.findings import Findings
from .artifacts import CERTIFICATE_FILE, Folder, as_json
from .family import NOTE_TAG
from .figures import all_metrics, headline, metrics
from .links import report_link, run_link
from .run_log import RunLog
from .views import front_link

if TYPE_CHECKING:
    import pandas as pd

_FRONT_TABLE = "front.json"


def log_gates(run: RunLog, gates: GateReport) -> None:
    run.attach({"gates.json": as_json(gates.to_json())})
    if gates.stops:
        outcome = "stopped"
    elif any(gate.status == "warning" for gate in gates.gates):
        outcome = "warning"
    else:
        outcome = "passed"
    run.log(tags={"gates": outcome})


def log_findings(run: RunLog, findings: Findings, dataset: Dataset) -> None:
    certificate, chosen = findings.certificate, findings.chosen
    groups, objective = dataset.held_out.groups, certificate.objective
    kind = certificate.evidence_kind.replace("-", "_")
    measured = {
        "out_of_fold": chosen.counts,
        kind: findings.counts,
        f"{kind}_unconstrained": findings.unconstrained_counts,
    }
    values = {
        f"{where}/{key}": value
        for where, counts in measured.items()
        for key, value in all_metrics(
            Figures(counts, certificate.limits), objective, groups
        ).items()
    }
    bounded = [evidence for evidence in certificate.evidence if math.isfinite(evidence.bound)]
    values |= {f"{kind}_bound/{evidence.limit.metric}": evidence.bound for evidence in bounded}
    directions = ", ".join(f"{column} {way}" for column, way in findings.model.directions)
    links = (
        f"Open the [report]({report_link(run)}), the front as a "
        f"[figure]({run_link(run, '/artifacts/front.png')}) or as a [chart]({front_link(run)})."
    )
    run.log(
        metrics(headline(certificate) | values),
        tags={
            "verdict": certificate.verdict,
            "method": chosen.method,
            "candidate": chosen.title,
            "directions": directions[:2000] or "none",
            "looks": certificate.looks,
            NOTE_TAG: f"{certificate.in_words()}\n\n{links}",
        },
    )
    run.attach({CERTIFICATE_FILE: as_json(certificate.to_json())})


def log_front(run: RunLog, table: pd.DataFrame, picture: bytes) -> None:
    """Log the front's table and picture as files, which any MLflow server shows as they are."""
    # A second `log_table`, from a resumed run, would add its rows to the first.
    if _FRONT_TABLE not in Folder.of_run(run.client, run.id).names:
        with catch_warnings(action="ignore", category=DeprecationWarning):  # its use of pandas
            run.client.log_table(run.id, table, _FRONT_TABLE)
    run.attach({"front.png": picture})


def log_incumbent(run: RunLog, comparison: IncumbentComparison) -> None:
    document = comparison.to_json()
    changes = {Limit.parse(entry["limit"]).metric: entry for entry in document["limits"]}
    changes[document["objective"]["name"]] = document["objective"]
    suffixes = {"incumbent": "", "change": "_change", "lower": "_lower", "upper": "_upper"}
    values = {
        name + suffix: entry[key]
        for name, entry in changes.items()
        for key, suffix in suffixes.items()
        if entry[key] is not None
    }
    run.attach({"incumbent.json": as_json(document)})
    run.log(metrics(values, "incumbent/"), tags={"fairer_found": document["found"]})
