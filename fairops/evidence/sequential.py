"""Testing one version on new rows again and again, within one risk of a false verdict."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..fairness.bounds import Evidence, bound_limits
from ..fairness.constraints import Constraints
from ..fairness.counts import Bools, Counts, Groups, count, divide, rates
from ..fairness.limits import Limit
from ..fairness.power import growth_needed, round_up
from ..model.encoder import MIN_ROWS
from .assessment import Verdict
from .certificate import Certificate
from .comparison import needs_labels, rests_on_few

# One answer for nearly everyone has no gap. So the rarer answer must keep this much of its share.
_LEAST_KEPT = 0.25
# Labels count as selective if one decision's rows have them this much more often, beyond chance.
_SELECTIVE_SHARE, _SELECTIVE_ERRORS = 0.05, 3


def confidence_of_check(number: int, confidence: float) -> float:
    """The level of a version's check, counting from 1.

    Check k spends 1 / (k (k + 1)) of the error, and those shares sum to 1. A union bound needs no
    independence, so it holds however many checks there are and however their rows overlap.
    """
    return 1 - (1 - confidence) / (number * (number + 1))


@dataclass(frozen=True, eq=False)
class Retest:
    """What a model's decisions on new people show about its limits. Holds aggregates only."""

    tuned: Certificate
    number: int
    counts: Counts  # of everyone; its labels mean nothing
    labelled: Counts

    @classmethod
    def of(
        cls,
        tuned: Certificate,
        number: int,
        decisions: Bools,
        labels: Bools,
        labelled: Bools,
        groups: Groups,
    ) -> Retest:
        """A row for each person. `labels` is read only where `labelled`."""
        known = count(labels[labelled], decisions[labelled], groups.take(labelled))
        return cls(tuned, number, count(labels, decisions, groups), known)

    @property
    def confidence(self) -> float:
        return confidence_of_check(self.number, self.tuned.confidence)

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(self._evidence(limit) for limit in self.tuned.limits)

    @property
    def verdict(self) -> Verdict:
        if any(evidence.refuted for evidence in self.evidence):
            return "violated"
        is_shown = all(evidence.shown for evidence in self.evidence) and not self._is_one_answer
        return "certified" if is_shown else "inconclusive"

    @property
    def objective_value(self) -> float:
        """Undefined on under ten labels, and on labels of one kind only."""
        by_label = self.labelled.unweighted.overall.sum(axis=1)
        few = by_label.sum() < MIN_ROWS or not by_label.all()
        return math.nan if few else self.tuned.objective.value(self.labelled)

    @cached_property
    def has_selective_labels(self) -> bool:
        """Whether outcomes are known mostly for one decision, as they are for loans once made."""
        known, sizes = (c.unweighted.overall.sum(axis=0) for c in (self.labelled, self.counts))
        share = known.sum() / sizes.sum()
        error = np.sqrt(share * (1 - share) * divide(1, sizes).sum())
        return bool(np.ptp(divide(known, sizes)) > max(_SELECTIVE_SHARE, _SELECTIVE_ERRORS * error))

    def is_withheld(self, limit: Limit) -> bool:
        return rests_on_few(limit, self._counts_for(limit))

    def in_words(self) -> str:
        limits = " and ".join(f"'{limit}'" for limit in self.tuned.limits)
        rows = f"The {self.counts.rows:,} new rows"
        level = f"{100 * self.tuned.confidence:g}% confidence over all its checks"
        if self.verdict == "certified":
            return f"{rows} show, with {level}, that this model keeps {limits} on people like them."
        if self.verdict == "violated":
            broken = " and ".join(f"'{e.limit}'" for e in self.evidence if e.refuted)
            return f"{rows} show, with {level}, that this model breaks {broken}."
        opening = f"{rows} can neither show nor refute that this model keeps {limits}."
        return " ".join([opening, *dict.fromkeys(self._causes())])

    def _counts_for(self, limit: Limit) -> Counts:
        return self.labelled if needs_labels(limit) else self.counts

    def _evidence(self, limit: Limit) -> Evidence:
        counts, limits = self._counts_for(limit), self.tuned.limits
        if needs_labels(limit) and (self.has_selective_labels or not counts.rows):
            return Evidence(limit, math.nan, math.nan, False)
        (evidence,) = bound_limits([limit], counts, self.confidence)
        if evidence.refuted and len(limits) > 1:
            # Any one limit can refute them all, so they share the error.
            (strict,) = bound_limits([limit], counts, 1 - (1 - self.confidence) / len(limits))
            return replace(evidence, refuted=strict.refuted)
        return evidence

    @property
    def _selection_rates(self) -> tuple[float, float]:
        before, now = (float(rates(c.overall, None)) for c in (self.tuned.counts, self.counts))
        return before, now

    @property
    def _is_one_answer(self) -> bool:
        before, now = self._selection_rates
        return now < _LEAST_KEPT * before or 1 - now < _LEAST_KEPT * (1 - before)

    def _causes(self) -> Iterator[str]:
        if self._is_one_answer:
            yield (
                "It favours {1:.0%} of them, against {0:.0%} when it was tuned, and one answer for "
                "nearly everyone has no gap. Give all who applied, whatever was decided, with "
                "each column in its usual unit."
            ).format(*self._selection_rates)
            return
        growths = []
        for evidence in (each for each in self.evidence if not each.shown):
            limit, counts = evidence.limit, self._counts_for(evidence.limit)
            if needs_labels(limit) and self.has_selective_labels:
                yield f"'{limit}' needs the outcomes of the refused and the favoured alike."
            elif not counts.rows:
                yield f"'{limit}' needs outcomes, and no row has one."
            elif math.isnan(evidence.estimate) or self.is_withheld(limit):
                yield f"A group has too few rows for '{limit}'."
            elif not limit.admits(evidence.estimate):
                yield f"The measured value is outside '{limit}', but by no more than chance allows."
            else:
                pairs = Constraints.on([limit], counts)
                hits, sizes = pairs.tally(counts)
                level = confidence_of_check(self.number + 1, self.tuned.confidence)
                growths.append(growth_needed(pairs, divide(hits, sizes), sizes, level))
        if growths and math.isfinite(growth := max(growths)):
            yield (
                f"At the rates seen, the next check takes about "
                f"{round_up(growth * self.counts.rows):,} rows, which may include these."
            )
