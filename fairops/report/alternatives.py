"""What each method came to, so that a reader sees what else was tried."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..output.redaction import redact
from ..selection.candidates import Candidate, Trial, best_feasible, candidates_of

# A library's own error may name a file of the machine that ran it.
_FOLDERS = re.compile(r"(?<![\w/])(?:[A-Za-z]:)?(?:[/\\][^/\\\s'\"]+)+[/\\]")


@dataclass(frozen=True)
class Alternative:
    method: str
    trials: int
    candidates: int
    best: Candidate | None
    failures: tuple[tuple[str, int], ...]  # each reason, with its number of trials


def without_secrets(failure: str) -> str:
    return _FOLDERS.sub("", redact(failure))


def alternatives(trials: Sequence[Trial]) -> list[Alternative]:
    found = []
    for method in dict.fromkeys(trial.method for trial in trials):
        own = [trial for trial in trials if trial.method == method]
        candidates = candidates_of(own)
        reasons = Counter(without_secrets(t.failure) for t in own if t.failure)
        best = best_feasible(candidates) if candidates else None
        found.append(
            Alternative(method, len(own), len(candidates), best, tuple(reasons.most_common()))
        )
    return found
