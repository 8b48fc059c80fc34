"""An audit's page."""

from __future__ import annotations

from ..auditing.breakdown import SMALL
from ..auditing.result import Audit
from ..fairness.gaps import widest
from ..fairness.limits import GAPS
from ..tables.capacity import MAX_GROUPS
from . import audit_wording
from .cutoffs import cutoff_plot
from .gap_wording import rates_shown
from .page import render
from .wording import file_name, listed

# The ratio of selection rates is left out, since each grouping's own table has it.
_METRICS = (
    *(metric for metric in GAPS if metric != "demographic_parity_ratio"),
    "false_positive_rate_difference",
    "precision_difference",
)


def render_audit(audit: Audit) -> str:
    request = audit.request
    subject = f"{request.decision or request.score} by {listed(list(request.sensitive))}"
    return render(
        "audit.html",
        audit=audit,
        request=request,
        source=file_name(request.data) if request.data else subject,
        metrics=_METRICS if audit.has_outcomes else _METRICS[:1],
        words=audit_wording,
        rates_shown=rates_shown,
        widest=widest,
        cutoff_plot=cutoff_plot,
        SMALL=SMALL,
        MAX_GROUPS=MAX_GROUPS,
    )
