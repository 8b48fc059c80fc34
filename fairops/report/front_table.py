"""The front as a DataFrame."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd

from ..evidence.disclosure import disclose, disclose_measure, overall_of
from ..selection.candidates import Candidate
from ..selection.findings import Findings


def front_table(findings: Findings) -> pd.DataFrame:
    """A row for each candidate on the front, fairest first, and for any chosen or certified one.

    The objective and each limited metric are out of fold, under their own names. `bound/METRIC`
    is the certificate's bound, and is NaN for a candidate that has no certificate of its own.
    """
    certificate = findings.certificate
    objective, limits = certificate.objective, certificate.limits
    certified = {point.candidate: point.certificate for point in findings.certified}
    tested = certified | {findings.chosen: certificate}

    def row(candidate: Candidate) -> dict[str, Any]:
        evidence = tested[candidate].disclosed.evidence if candidate in tested else ()
        bounds = {each.limit.metric: each.bound for each in evidence}
        return {
            "candidate": candidate.title,
            "method": candidate.method,
            objective.name: objective.value(disclose(overall_of(candidate.counts))),
            **{limit.metric: disclose_measure(limit, candidate.counts) for limit in limits},
            "chosen": candidate is findings.chosen,
            "certified": candidate in certified,
            **{f"bound/{limit.metric}": bounds.get(limit.metric, math.nan) for limit in limits},
            "on_front": candidate in findings.front,
            "estimates_group": candidate.estimates_group,
            "reads_group": candidate.reads_group,
        }

    candidates = dict.fromkeys([*findings.front, *tested])
    ordered = sorted(candidates, key=lambda c: (c.gap if c.gap >= 0 else math.inf, c.loss))
    return pd.DataFrame([row(candidate) for candidate in ordered])
