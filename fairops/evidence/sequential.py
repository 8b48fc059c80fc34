"""Testing one version on new rows again and again, within one risk of a false verdict."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..fairness.bounds import Evidence
from ..fairness.constraints import Constraints
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.power import growth_needed, round_up
from ..fairness.rates import SELECTION, divide
from ..model.encoder import MIN_ROWS
from .assessment import Assessment, Verdict
from .certificate import Certificate
from .comparison import rests_on_few
from .wording import blanks_sentence, verdict_sentence

# One answer for nearly everyone has no gap. So the rarer answer must keep this much of its share.
_LEAST_KEPT = 0.25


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
    counts: Counts

    @property
    def confidence(self) -> float:
        return confidence_of_check(self.number, self.tuned.confidence)

    @property
    def labelled_rows(self) -> int:
        return self.counts.rows - self.counts.unlabelled_rows

    @cached_property
    def _assessment(self) -> Assessment:
        return Assessment(self.tuned.limits, self.counts, self.confidence)

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self._assessment.evidence

    @property
    def verdict(self) -> Verdict:
        assessment = self._assessment
        return assessment.verdict_if_uncertified if self._is_one_answer else assessment.verdict

    @property
    def objective_value(self) -> float:
        """Undefined on under ten outcomes, and on outcomes of one kind only."""
        objective, by_label = self.tuned.objective, self.counts.unweighted.labelled.sum(axis=1)
        is_few = by_label.sum() < MIN_ROWS or not by_label.all()
        return math.nan if is_few and objective.needs_outcomes else objective.value(self.counts)

    def is_withheld(self, limit: Limit) -> bool:
        return rests_on_few(limit, self.counts)

    def in_words(self) -> str:
        sentence = verdict_sentence(
            self.verdict,
            self.evidence,
            self.counts,
            self.tuned.groupings,
            within=self.tuned.within,
            rows="new rows",
            level=f"{100 * self.tuned.confidence:g}% confidence over all its checks",
            people="people like them",
        )
        causes = dict.fromkeys(self._causes()) if self.verdict == "inconclusive" else ()
        return " ".join([sentence, *causes])

    @property
    def _selection_rates(self) -> tuple[float, float]:
        before, now = (float(SELECTION.of(c.overall)) for c in (self.tuned.counts, self.counts))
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
            limit, counts = evidence.limit, self.counts
            pairs = Constraints.on([limit], counts)
            pairs = pairs.allowing(pairs.allowed - (doubt := pairs.doubt(counts)))
            if limit.needs_outcomes and not self.labelled_rows:
                yield f"'{limit}' needs outcomes, and no row has one."
            elif doubt.any() and (pairs.excess(pairs.rates(counts)) > 0).any():
                yield blanks_sentence(limit, counts)
            elif math.isnan(evidence.estimate) or self.is_withheld(limit):
                yield f"A group has too few rows for '{limit}'."
            elif not limit.admits(evidence.estimate):
                yield f"The measured value is outside '{limit}', but by no more than chance allows."
            else:
                hits, sizes = pairs.tally(counts)
                level = confidence_of_check(self.number + 1, self.tuned.confidence)
                growths.append(growth_needed(pairs, divide(hits, sizes), sizes, level))
        if growths and math.isfinite(growth := max(growths)):
            yield (
                f"At the rates seen, the next check takes about "
                f"{round_up(growth * self.counts.rows):,} rows, which may include these."
            )
