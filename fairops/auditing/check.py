"""What one check of a registered version found. It is stored, so its figures are disclosed ones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ..evidence.assessment import Verdict
from ..evidence.certificate import defined, evidence_to_json
from ..evidence.comparison import Comparison
from ..evidence.disclosure import disclose, disclose_evidence, disclose_rates
from ..evidence.sequential import Retest
from ..fairness.bounds import Evidence
from ..fairness.counts import Counts
from ..fairness.rates import BAD, PRECISION
from ..model.encoder import MIN_ROWS
from .drift import Drift
from .figures import SHOWN


class GroupRates(NamedTuple):
    grouping: str
    group: str
    rows: int
    rates: dict[str, float]  # by name; NaN where undefined or withheld


class Against(NamedTuple):
    """The comparison with another version, which is its `old` rule."""

    model: str
    version: int
    comparison: Comparison
    are_new: bool  # the rows are shown not to be those that it was tuned on

    @property
    def title(self) -> str:
        return f"{self.model}/{self.version}"

    def in_words(self) -> str:
        paired, change = self.comparison, self.comparison.objective_change
        fairness = "less fair" if paired.less_fair else "not clearly fairer or less fair"
        found = [f"this version is {'fairer' if paired.fairer else fairness}"] * bool(paired.limits)
        quality = "not clearly different" if defined(change.estimate) is not None else "unknown"
        if change.lower > 0 or change.upper < 0:
            quality = (
                "better" if (change.lower > 0) == paired.objective.higher_is_better else "worse"
            )
        found.append(f"its {paired.objective.name.replace('_', ' ')} is {quality}")
        doubt = f" These rows may be some that {self.title} was tuned on, which would flatter it."
        return f"Against {self.title}, {', and '.join(found)}.{doubt * (not self.are_new)}"

    def to_json(self) -> dict[str, Any]:
        about = {"model": self.model, "version": self.version, "explanation": self.in_words()}
        return about | self.comparison.to_json("against")


@dataclass(frozen=True, eq=False)
class CheckFindings:
    model: str
    version: int
    source: str  # the file's name; empty for a data frame
    retest: Retest
    drift: tuple[Drift, ...]
    against: Against | None
    notes: tuple[str, ...]  # sentences on what was left out, and on what the verdict is not about

    @property
    def title(self) -> str:
        return f"{self.model}/{self.version}"

    @property
    def verdict(self) -> Verdict:
        return self.retest.verdict

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(disclose_evidence(each, self.retest.counts) for each in self.retest.evidence)

    @cached_property
    def by_rate(self) -> dict[str, Counts]:
        """The counts to read each rate from, by its name."""
        return {rate.name: disclose_rates(self.retest.counts, rate) for rate in SHOWN}

    @cached_property
    def groups(self) -> tuple[GroupRates, ...]:
        """Of the groups of at least ten people."""
        tuned, found = self.retest.tuned, []
        sizes = disclose(self.retest.counts, by_outcome=False).unweighted.tables
        for at, (grouping, names) in enumerate(zip(tuned.groupings, tuned.names, strict=True)):
            for group, name in enumerate(names):
                rates = {r.name: float(r.of(self.by_rate[r.name].tables[at][group])) for r in SHOWN}
                if (rows := int(sizes[at][group].sum())) >= MIN_ROWS:
                    found.append(GroupRates(grouping, name, rows, rates))
        return tuple(found)

    def to_json(self) -> dict[str, Any]:
        retest, tuned = self.retest, self.retest.tuned
        groups: dict[str, dict[str, Any]] = {}
        for each in self.groups:
            rates = {name: defined(value) for name, value in each.rates.items()}
            groups.setdefault(each.grouping, {})[each.group] = {"rows": each.rows, **rates}
        return {
            "model": self.model,
            "version": self.version,
            "source": self.source,
            "number": retest.number,
            "verdict": self.verdict,
            "explanation": retest.in_words(),
            "confidence": tuned.confidence,
            "confidence_of_bounds": retest.confidence,
            "within": tuned.within,
            "limits": [
                evidence_to_json(shown) | {"shown": exact.shown}
                for shown, exact in zip(self.evidence, retest.evidence, strict=True)
            ],
            "objective": {
                "name": tuned.objective.name,
                "value": defined(retest.objective_value),
                "when_tuned": defined(tuned.objective_value),
                "cost_ratio": tuned.objective.cost_ratio,
            },
            **{r.name: defined(r.of(self.by_rate[r.name].overall)) for r in (PRECISION, BAD)},
            "rows": {"total": retest.counts.rows, "labelled": retest.labelled_rows},
            "shown_new": retest.are_new,
            "groups": groups,
            "drift": [drift.to_json() for drift in self.drift],
            "against": self.against.to_json() if self.against else None,
            "notes": list(self.notes),
        }
