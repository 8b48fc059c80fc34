"""Testing one version again and again, within one risk of a false verdict."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Any

from .assessment import Verdict

FORMAT_VERSION = 1


def confidence_of_check(number: int, confidence: float) -> float:
    """The level of a version's check, counting from 1.

    Check k spends 1 / (k (k + 1)) of the error, and those shares sum to 1. A union bound needs no
    independence, so it holds however many checks there are and however their rows overlap.
    """
    return 1 - (1 - confidence) / (number * (number + 1))


@dataclass(frozen=True)
class CheckRecord:
    """What a version keeps of one check. `limits` and `objective` are shaped as a certificate's."""

    number: int
    at: str  # ISO 8601, in UTC
    run_id: str  # the check's own
    model_sha256: str
    source: str  # the file's name; empty for a data frame
    rows: int
    verdict: Verdict
    explanation: str
    confidence: float  # of this check's bounds
    limits: list[dict[str, Any]]
    objective: dict[str, Any]
    drifted: list[str]  # columns
    fresh: bool  # no earlier check of the version had these people

    def in_words(self) -> str:
        """Such as "check 2 on 2027-03-01: violated, on 4,000 rows"."""
        return f"check {self.number} on {self.at[:10]}: {self.verdict}, on {self.rows:,} rows"

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> CheckRecord:
        if stored["format"] > FORMAT_VERSION:
            raise ValueError("This check has a newer format. Upgrade fairops to open it.")
        return cls(**{field.name: stored[field.name] for field in fields(cls)})


def deciding_check(tuned: Verdict, checks: Iterable[CheckRecord]) -> CheckRecord | None:
    """The check that last changed a version's verdict; None if that of `tune` stands.

    `checks` come oldest first. An inconclusive one changes nothing. Only people whom no earlier
    check has seen can undo a violation, so that a file that passed before cannot.
    """
    verdict, deciding = tuned, None
    for check in checks:
        certifies = check.verdict == "certified" and (check.fresh or verdict != "violated")
        if check.verdict == "violated" or (certifies and verdict != "certified"):
            verdict, deciding = check.verdict, check
    return deciding


def standing(tuned: Verdict, checks: Iterable[CheckRecord]) -> Verdict:
    """A version's verdict today, from that of `tune` and its checks, oldest first."""
    deciding = deciding_check(tuned, checks)
    return deciding.verdict if deciding else tuned
