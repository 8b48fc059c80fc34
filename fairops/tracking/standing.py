"""Where a version stands: the verdict of its run, as later checks have changed it.

The terminal, the JSON, the pages, the service and MLflow's views all show this one record.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CheckRecord:
    """One `fairops check` of a model."""

    run_id: str
    at: str
    number: int
    verdict: str
    document: Mapping[str, Any]
    is_decisive: bool  # it set the version's verdict, for a time or for good

    def in_words(self) -> str:
        if self.verdict == "certified" and not self.is_decisive:
            return f"passed on {self.at[:10]}, which does not change the verdict"
        return f"{self.verdict} on {self.at[:10]}"


@dataclass(frozen=True)
class Standing:
    """A version's verdict now, with its grounds.

    Attributes:
        version: As NAME/VERSION.
        when_tuned: The verdict of the run that tuned it.
        checks: Oldest first. Those after a violation do not change its verdict.
        renews: The version that it renews, if any.
    """

    version: str
    when_tuned: str
    checks: tuple[CheckRecord, ...]
    renews: str | None

    @classmethod
    def of(
        cls,
        version: str,
        when_tuned: str,
        records: Iterable[Mapping[str, Any]],
        renews: str | None,
    ) -> Standing:
        """From the records that checks have left beside the model."""
        checks: list[CheckRecord] = []
        may_become = {"violated"} if when_tuned == "violated" else {"violated", "certified"}
        for record in sorted(records, key=lambda record: record["at"]):
            document, verdict = record["check"], record["check"]["verdict"]
            is_decisive = verdict in may_become and bool(document.get("decisive", True))
            number = document.get("number", len(checks) + 1)
            checks.append(
                CheckRecord(record["run_id"], record["at"], number, verdict, document, is_decisive)
            )
            if is_decisive and verdict == "violated":
                may_become = set()
        return cls(version, when_tuned, tuple(checks), renews)

    @property
    def deciding_check(self) -> CheckRecord | None:
        """The first that showed a limit broken, or else the latest that showed them all kept."""
        return next((check for check in reversed(self.checks) if check.is_decisive), None)

    @property
    def verdict(self) -> str:
        return self.deciding_check.verdict if self.deciding_check else self.when_tuned

    @property
    def was_ever_certified(self) -> bool:
        later = [check.verdict for check in self.checks if check.is_decisive]
        return "certified" in (self.when_tuned, *later)

    @property
    def in_words(self) -> str:
        check = self.deciding_check
        if check is None:
            return f"{self.version} stays {self.when_tuned}, as when it was tuned."
        when = f"check {check.number} on {check.at[:10]}"
        sentence = f"{self.version} is {check.verdict}, as shown by {when}."
        if check.verdict == self.when_tuned:
            return sentence
        return f"{sentence} It was {self.when_tuned} when it was tuned."

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "verdict_when_tuned": self.when_tuned,
            "renews": self.renews,
            "checks": [
                {
                    "number": check.number,
                    "at": check.at,
                    "run_id": check.run_id,
                    "verdict": check.verdict,
                    "decisive": check.is_decisive,
                    "finding": check.in_words(),
                }
                for check in self.checks
            ],
        }
