"""Rows with awkward names, and ways to read a page as a person does."""

import re
from dataclasses import replace
from html import unescape

import numpy as np

from fairops.report.run import render_run
from tests.support import loans

SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(2)>'
RARE = "Atlantis"


def applicants():
    frame = loans(4000, groups=("Female & Black", SCRIPT)).rename(columns={"hours": IMAGE})
    frame["origin"] = np.where(frame.index % 3, "=1+1", "{{ 6 * 7 }}")
    frame.loc[:8, ["origin", "job"]] = RARE
    return frame


def text_of(page, section=None):
    if section:
        page = re.search(f'<section id="{section}".*?</section>', page, re.DOTALL)[0]
    page = re.sub(r"<style>.*?</style>|</?(b|a)\b[^>]*>", "", page, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page)).split())


def rendered(outcome, *, settings=None, findings=None, **certificate):
    """The outcome's report, with some of what it found changed."""
    changed = replace(outcome.findings.certificate, **certificate)
    return render_run(
        outcome.run_id,
        outcome.settings.model_copy(update=settings),
        outcome.dataset,
        outcome.gates,
        replace(outcome.findings, certificate=changed, **(findings or {})),
    )
