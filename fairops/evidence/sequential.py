"""Testing one version on new rows again and again, within one risk of a false verdict."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..fairness.bounds import Evidence
from ..fairness.constraints import Constraints
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.power import growth_needed, round_up
from ..fairness.rates import SELECTION, divide
from ..fairness.unnamed import Doubt, UnnamedCounts
from .assessment import Assessment, Verdict, find_doubts, is_nearly_one_answer, verdict_for_everyone
from .certificate import Certificate
from .figures import Figures, Range
from .pools import Pool, pools_of
from .wording import blanks_sentence, doubts_in_words, overturned_sentence, quoted, verdict_sentence


def confidence_of_check(number: int, confidence: float) -> float:
    """The level of a version's check, counting from 1.

    Check k spends 1 / (k (k + 1)) of the error, and those shares sum to 1. A union bound needs no
    independence, so it holds however many checks there are and however their rows overlap.
    """
    return 1 - (1 - confidence) / (number * (number + 1))


def rests_on_blanks(limit: Limit, counts: Counts) -> bool:
    """Whether unknown outcomes count, and could be filled in so as to break the limit."""
    pairs = Constraints.on([limit], counts)
    most, least = pairs.rates(counts, 1), pairs.rates(counts, -1)
    is_open = not np.array_equal(most, least, equal_nan=True)
    return is_open and not (pairs.excess(most, least) <= 0).all()


@dataclass(frozen=True, eq=False)
class Retest:
    """What a model's decisions on new people show about its limits. Holds aggregates only.

    Attributes:
        are_new: Whether the user says that none of these people trained the model. If not, the
            verdict speaks of these rows alone.
        unnamed: The people whom the limits do not name, if there are any.
    """

    tuned: Certificate
    number: int
    counts: Counts
    are_new: bool = True
    unnamed: UnnamedCounts | None = None

    @property
    def confidence(self) -> float:
        return confidence_of_check(self.number, self.tuned.confidence)

    @property
    def labelled_rows(self) -> int:
        return self.counts.rows - self.counts.unlabelled_rows

    @cached_property
    def figures(self) -> Figures:
        return Figures(self.counts, self.tuned.limits)

    @cached_property
    def _assessment(self) -> Assessment:
        return Assessment(self.tuned.limits, self.counts, self.confidence)

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self._assessment.evidence

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        if self.unnamed is None:
            return ()
        counts = replace(self.unnamed.counts, worst_case=self.counts.worst_case)
        return find_doubts(self.tuned.limits, replace(self.unnamed, counts=counts), self.confidence)

    @property
    def pools(self) -> list[Pool]:
        return list(pools_of(self.figures, self.unnamed))

    @property
    def verdict(self) -> Verdict:
        return verdict_for_everyone(self._verdict_on_named, self.doubts)

    @property
    def _verdict_on_named(self) -> Verdict:
        assessment = self._assessment
        return assessment.verdict_if_uncertified if self._is_one_answer else assessment.verdict

    @property
    def objective_value(self) -> float:
        """The objective on these rows. It is NaN if their outcomes are all of one kind."""
        objective, by_label = self.tuned.objective, self.counts.unweighted.labelled.sum(axis=1)
        if not by_label.all() and objective.needs_outcomes:
            return math.nan
        return self.figures.value(objective)

    @property
    def objective_range(self) -> Range:
        """The objective's value, with what the unknown outcomes leave open."""
        if math.isnan(self.objective_value):
            return Range()
        return self.figures.value_range(self.tuned.objective)

    def in_words(self) -> str:
        if self.verdict == self._verdict_on_named:
            sentences = [self._named_in_words()]
        else:
            sentences = [overturned_sentence(self.verdict, self.evidence)]
        if self.doubts:
            sentences.append(doubts_in_words(self.doubts, is_tuned=True))
        return " ".join([*sentences, *(pool.in_words() for pool in self.pools)])

    def _named_in_words(self) -> str:
        sentence = verdict_sentence(
            self.verdict,
            self.evidence,
            self.counts,
            self.tuned.groupings,
            within=self.tuned.within,
            rows="new rows" if self.are_new else "rows",
            level=f"{100 * self.tuned.confidence:g}% confidence over all its checks",
            people="people like them" if self.are_new else "these people",
        )
        by_stratum = self.counts.unweighted.cells[-1, 1:, 0]
        has_new_stratum = self.counts.strata and by_stratum.sum() < self.counts.rows
        if self.verdict == "certified" and has_new_stratum:
            return f"{sentence} That does not cover a {self.tuned.within} that training never saw."
        if self.verdict != "inconclusive":
            return sentence
        if self._assessment.is_safe:
            sentence = f"The {self.counts.rows:,} rows cannot certify {quoted(self.evidence)}."
        return " ".join([*self._past_limits(), sentence, *dict.fromkeys(self._causes())])

    @property
    def _selection_rates(self) -> tuple[float, float]:
        return self.tuned.rough_selection_rate, float(SELECTION.of(self.counts.overall))

    @property
    def _is_one_answer(self) -> bool:
        before, now = self._selection_rates
        before = 0.5 if math.isnan(before) else before  # the strictest guess, if it was withheld
        return is_nearly_one_answer(now, before)

    def _past_limits(self) -> Iterator[str]:
        for evidence in map(self.figures.evidence, self.evidence):
            limit, estimate = evidence.limit, evidence.estimate
            if math.isfinite(estimate) and not limit.admits(estimate):
                yield f"These rows are past the limit '{limit}', at {estimate:.3f}."

    def _causes(self) -> Iterator[str]:
        """Sentences on why the check is inconclusive, and what would settle it."""
        if self._is_one_answer:
            before, now = self._selection_rates
            yield (
                f"It favours {now:.0%} of them, against {before:.0%} when it was tuned, and one "
                "answer for nearly everyone has no gap. Give all who applied, whatever was "
                "decided, with each column in its usual unit."
            )
            return
        growths = []
        for evidence in self.evidence:
            if evidence.shown:
                continue
            limit, counts = evidence.limit, self.counts
            if limit.needs_outcomes and not self.labelled_rows:
                yield f"'{limit}' needs outcomes, and no row has one."
            elif rests_on_blanks(limit, counts):
                yield blanks_sentence(limit, counts)
            elif math.isnan(evidence.estimate) or self.figures.withholds(limit):
                yield f"A group has too few rows for '{limit}'."
            elif not limit.admits(evidence.estimate):
                yield "That may be chance, but more rows like these would show a violation."
            else:
                pairs = Constraints.on([limit], counts)
                pairs = pairs.allowing(pairs.allowed - pairs.doubt(counts))
                hits, sizes = pairs.tally(counts)
                level = confidence_of_check(self.number + 1, self.tuned.confidence)
                growths.append(growth_needed(pairs, divide(hits, sizes), sizes, level))
        growth = max(growths, default=math.inf)
        if math.isfinite(growth):
            yield (
                f"At the rates seen, the next check takes about "
                f"{round_up(growth * self.counts.rows):,} rows, which may include these."
            )
