"""A verdict as a sentence that says whom it covers. Certificates and checks share it."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable, Sequence

from ..fairness.bounds import Evidence, Part
from ..fairness.counts import Counts
from ..fairness.groups import Unnamed
from ..fairness.limits import Limit
from ..fairness.unnamed import Doubt
from ..model.encoder import MIN_ROWS
from .assessment import Verdict

_MOST_DOUBTS = 3  # that are put into words


def verdict_sentence(
    verdict: Verdict,
    evidence: Sequence[Evidence],
    counts: Counts,
    groupings: Sequence[str],
    *,
    within: str | None,
    rows: str,
    level: str,
    people: str,
) -> str:
    """Such as "The 900 {rows} show, with {level}, that this model keeps '...' on {people}."."""
    subject, limits = f"The {counts.rows:,} {rows}", quoted(evidence)
    places = [f"within each {within}"] if counts.strata else []
    if counts.cuts > 1:
        places.append(f"in each of its {counts.cuts} tiers")
    limits = " ".join([limits, " and ".join(places)]).strip()
    if verdict == "certified":
        whom = whom_it_covers(people, evidence, counts, groupings)
        return f"{subject} show, with {level}, that this model keeps {limits} on {whom}."
    if verdict == "violated":
        broken = " and ".join(
            _at_its_worst(tested, within) for tested in evidence if tested.refuted
        )
        return f"{subject} show, with {level}, that this model breaks {broken}."
    sentence = f"{subject} do not settle whether this model keeps {limits}."
    binding = [_at_its_worst(tested, within) for tested in evidence if not tested.shown]
    if binding and (places or len(binding) < len(evidence)):
        sentence += f" What falls short is {' and '.join(binding)}."
    return sentence


def overturned_sentence(verdict: Verdict, evidence: Sequence[Evidence]) -> str:
    """The opening of a verdict that people whom the limits do not name have changed."""
    finding = "does not keep" if verdict == "violated" else "is not shown to keep"
    return f"This model {finding} {quoted(evidence)} for everyone."


def doubts_in_words(doubts: Sequence[Doubt], *, is_tuned: bool = False) -> str:
    """Who refutes a limit that does not name them, and how to have it cover them.

    Args:
        doubts: One or more.
        is_tuned: Whether the limit is that of a model which would have to be tuned again.
    """
    told = doubts[:_MOST_DOUBTS]
    sentences = [doubt.in_words() for doubt in told]
    if more := len(doubts) - len(told):
        sentences.append(f"Other such groups or strata that break a limit: {more:,}.")
    steps = ["tune again on rows that include them"] if is_tuned else []
    steps += filter(None, (_way_to_name(doubt.who) for doubt in told))
    if steps:
        sentences.append(f"To have the limit cover them, {', and '.join(dict.fromkeys(steps))}.")
    return " ".join(sentences)


def _way_to_name(who: Unnamed) -> str | None:
    if who.kind == "pooled":
        return "lower --pool-below"
    if who.kind == "unseen":
        return None  # tuning on their rows is enough
    if who.keep:
        return f"add --keep-group {shlex.quote(who.keep)}"
    return f"give them a {who.grouping}"


def quoted(evidence: Iterable[Evidence]) -> str:
    return " and ".join(f"'{tested.limit}'" for tested in evidence)


def part_name(part: Part, within: str | None) -> str:
    """Such as "where job is sales, at the cut-off of tier 1"."""
    return _place_name(part.stratum, part.tier, within)


def _place_name(stratum: str | None, tier: int | None, within: str | None) -> str:
    names = [] if stratum is None else [f"where {within} is {stratum}"]
    if tier is not None:
        names.append(f"at the cut-off of tier {tier}")
    return ", ".join(names)


def unlike_sentence(unlabelled_approvals: float) -> str:
    """A warning that the rows with no outcome differ from those that have one."""
    sentence = "The rows with no outcome are unlike the rest"
    if math.isnan(unlabelled_approvals):
        return f"{sentence}."
    return f"{sentence}, and get {unlabelled_approvals:.0%} of its favourable decisions."


def assumption_sentence(odds: Sequence[float]) -> str:
    """What training assumed of the rows with no outcome. The folds may have differed."""
    times = " or ".join(f"{multiple:g}" for multiple in odds)
    assumed = f"to have {times} times the odds of the favourable outcome" if any(odds) else "as bad"
    return (
        f"Where few like them have an outcome, training took them {assumed} (--unlabelled-odds). "
        "No figure here counts that guess."
    )


def blanks_sentence(limit: Limit, counts: Counts) -> str:
    """Why unknown outcomes leave a limit open, and the ways on."""
    return (
        f"'{limit}' needs outcomes, and could be kept or broken by the {counts.unlabelled_rows:,} "
        "that are unknown. Fill them in, or add --unlabelled ignore to speak only of people like "
        "those who have one."
    )


def _at_its_worst(evidence: Evidence, within: str | None) -> str:
    """The limit, with the stratum and tier that refute it, or else that fall furthest short."""

    def shortfall(part: Part) -> float:
        return math.inf if math.isnan(part.bound) else evidence.limit.gap(part.bound)

    where = ""
    if proof := evidence.proof:
        where = _place_name(proof.section.stratum_name, proof.section.tier, within)
    elif evidence.parts:
        where = part_name(max(evidence.parts, key=shortfall), within)
    return f"'{evidence.limit}' {where}".strip()


def whom_it_covers(
    people: str, evidence: Sequence[Evidence], counts: Counts, groupings: Sequence[str]
) -> str:
    """The `people` that a verdict is on, with any conditions, as words that follow "on"."""
    plain = counts.unweighted
    unknown = [
        name
        for name, table in zip(groupings, plain.tables, strict=True)
        if table.sum() < counts.rows
    ]
    whom = f"{people} whose {' and '.join(unknown)} is known" if unknown else people
    if not (blank := counts.unlabelled_rows):
        return whom
    others = f"the {blank:,} rows" if blank >= MIN_ROWS else "the few rows"
    narrowed = [
        tested for tested in evidence if tested.limit.needs_outcomes and not counts.worst_case
    ]
    if not narrowed:
        return f"{whom}, counting those like {others} with no outcome"
    which = "" if len(narrowed) == len(evidence) else f"for {quoted(narrowed)} "
    return f"{whom}, but {which}not on those like {others} with no outcome"
