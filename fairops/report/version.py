"""A short report of a version, from its stored files alone.

`choose` writes it if the run left no report for the point, or if a check has since changed the
verdict that this report gives.
"""

from __future__ import annotations

from ..tracking.version import Version
from . import wording
from .page import render


def render_version(version: Version) -> str:
    certificate = version.certificate()
    return render(
        "version.html",
        name=str(version),
        certificate=certificate,
        references=wording.references_of(
            certificate.groupings, certificate.names, certificate.references
        ),
        run_id=version.run_id,
        tuning_run_id=version.tuning_run_id,
    )
