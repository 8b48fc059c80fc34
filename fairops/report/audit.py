"""An audit's page."""

from __future__ import annotations

from ..auditing.figures import SMALL
from ..auditing.result import Audit
from ..fairness.limits import METRICS, measure
from . import audit_wording
from .cutoffs import cutoff_plot
from .page import render
from .wording import file_name, listed


def render_audit(audit: Audit) -> str:
    request = audit.request
    subject = f"{request.decision or request.score} by {listed(list(request.sensitive))}"
    return render(
        "audit.html",
        audit=audit,
        request=request,
        source=file_name(request.data) if request.data else subject,
        metrics=[m for m in METRICS if audit.has_outcomes or m.startswith("demographic_parity")],
        words=audit_wording,
        measure=measure,
        cutoff_plot=cutoff_plot,
        SMALL=SMALL,
    )
