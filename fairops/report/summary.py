"""What stands beside a run's verdict, on the report's first page and in the terminal alike."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Sequence

from ..config.settings import Settings
from ..fairness.limits import Form, Limit
from ..fairness.rates import BAD, RATES, SELECTION
from ..model.model import Model
from ..selection.findings import Findings
from .changes import Changes
from .groups import NOTABLE, STEADY, Line, Panel, RunFigures
from .wording import (
    Labels,
    Remark,
    cell,
    decimal,
    listed,
    objective_figure,
    objective_title,
    percent,
    points,
    some,
)

_NAMED = 3  # columns or gaps, in one sentence
# A convention: a baseline whose share is this near to --approve differs only by the limit.
_SAME_SHARE = 0.03
_NO_COST = 0.0005  # a smaller cost would be printed as zero


def price(figures: RunFigures) -> str:
    """What the model costs in the objective, and in favourable decisions."""
    return " ".join(filter(None, [_quality(figures), _share_favoured(figures)]))


def _quality(figures: RunFigures) -> str:
    """A sentence on the objective; empty if its figure is withheld."""
    if figures.certificate.unlike or not figures.objective.needs_outcomes:
        return _bad_rate(figures)
    sentence = _objective(figures)
    if sentence and figures.value(figures.model).is_open:
        return f"Among the rows that have an outcome, {sentence[0].lower()}{sentence[1:]}"
    return sentence


def _objective(figures: RunFigures) -> str:
    """The model's objective beside its rival's, and what the difference is put down to."""
    objective, rival = figures.objective, figures.rival
    title, value = objective_title(objective), figures.value(figures.model).known
    is_certified = figures.certificate.verdict == "certified"
    sentences = []
    if not rival and is_certified and not figures.adjusts:
        sentences.append("It was trained with no limit, so fairness cost nothing.")
    if math.isnan(value):
        return " ".join(sentences)
    ours = objective_figure(value, objective)
    theirs = figures.value(rival).known if rival else math.nan
    if not rival or math.isnan(theirs):
        return " ".join([*sentences, f"Its {title} is {ours}."])
    against = f"{ours}, against {objective_figure(theirs, objective)} for {rival.name}"
    if rival is figures.incumbent:
        return f"Its {title} is {against}."
    cause = "Fairness" if is_certified else "Aiming at the limit"
    if objective.approve and abs(rival.rate(SELECTION) - objective.approve) > _SAME_SHARE:
        cause += f" and a fixed share of {100 * objective.approve:.3g}% together"
    if objective.higher_is_better:
        lost = points(theirs, value)
        effect = f"cost {lost:.1f} points of {title}" if lost > 0 else f"cost no {title}"
    else:
        added = round(value, 3) - round(theirs, 3)  # as printed
        effect = f"added {decimal(added) if added > 0 else 'nothing'} to the {title}"
    return f"{cause} {effect}: {against}."


def _bad_rate(figures: RunFigures) -> str:
    labels, rival = figures.labels, figures.rival
    ours = figures.model.range(BAD)
    if math.isnan(ours.known):
        return ""
    opening = f"Of those {labels.favoured}, {labels.bad} for {cell(ours)}"
    if not rival or math.isnan(rival.range(BAD).known):
        return f"{opening}."
    return f"{opening}, against {cell(rival.range(BAD))} under {rival.name}."


def _share_favoured(figures: RunFigures) -> str:
    share, new = f"The share {figures.labels.favoured}", figures.model.rate(SELECTION)
    old = figures.rival.rate(SELECTION) if figures.rival else math.nan
    if math.isnan(new):
        return ""
    if math.isnan(old):
        return f"{share} is {percent(new)}."
    change = points(new, old)
    if abs(change) < NOTABLE:
        return f"{share} stays at about {new:.0%}."
    moved = f"{share} {'rises' if change > 0 else 'falls'} from {percent(old)} to {percent(new)}"
    panels = figures.panels(SELECTION)
    all_lose = all(len(panel.moved(-1)) == len(panel.lines) + panel.withheld for panel in panels)
    return f"{moved}, and every group loses." if all_lose else f"{moved}."


def adjustment(model: Model, changes: Changes) -> Iterator[Remark]:
    """What a run did to the user's own score, if it was given one."""
    if not (model.card and model.adjusts):
        return
    others = [name for name in model.columns if name != model.adjusts]
    if not others:
        yield Remark(f"{model.adjusts} is left as it is:", "no decision changes.")
        return
    extent = "a few" if math.isnan(changes.changed) else percent(changes.changed)
    yield Remark(
        f"It changes {extent} of the decisions that {model.adjusts} gives,",
        f"by points for {some(others, 2 * _NAMED)}.",
    )
    if changes.outweighs_score:
        yield Remark(
            f"Those points count for more than {model.adjusts} does,",
            "since they may only outweigh what causes the gap, and never count against it. "
            "Compare a new model, without `--adjust`.",
        )


def why_not_champion(findings: Findings) -> str | None:
    """A sentence on what keeps this model from becoming champion by itself, if anything does."""
    if findings.incumbent and findings.incumbent.less_fair:
        return "It is less fair than the system in use, so it is not made champion."
    if findings.certificate.verdict == "certified" and findings.certificate.is_mostly_unseen:
        return (
            "Most of its favourable decisions go to people with no outcome, so it is not made "
            "champion: these rows cannot show that it decides well."
        )
    return None


def gains_and_losses(figures: RunFigures) -> Iterator[Remark]:
    """For each limited grouping, whose share of favourable decisions rises and whose falls."""
    rival = figures.rival
    if not rival:
        return
    panels = figures.panels(SELECTION)
    for panel in panels:
        compared = [line for line in panel.lines if not math.isnan(line.change)]
        if not compared:
            continue
        by = f", by {panel.grouping}" if len(panels) > 1 else ""
        is_whole = len(compared) == len(panel.lines) and not panel.withheld
        proviso = "" if is_whole else " of those that can be shown"
        gains, losses = panel.moved(1), panel.moved(-1)
        if gains or losses:
            nobody = f"no group{proviso}"
            moves = f"rises for {_moves(gains) or nobody}, and falls for {_moves(losses) or nobody}"
        else:
            moves = f"barely moves for any group{proviso}"
        yield Remark(f"Against {rival.name}{by},", f"the share {figures.labels.favoured} {moves}.")


def _moves(lines: Sequence[Line]) -> str:
    """The first two groups, each with its rate before and after. Empty if there are none."""
    phrases = [
        f"{line.group} ({percent(line.rival.estimate)} to {percent(line.model.estimate)})"
        for line in lines
    ]
    return some(phrases, 2)


def shares_by_stratum(figures: RunFigures, most: int | None = None) -> Iterator[Remark]:
    """Each stratum's share favoured, if the run fixed one. Of more than `most`, the extremes."""
    within, rival = figures.certificate.within, figures.rival
    if not (within and figures.objective.approve):
        return
    shares = []
    for stratum, name in enumerate(figures.model.counts.strata, 1):
        share = figures.model.figures.overall(SELECTION, stratum)
        former = rival.figures.overall(SELECTION, stratum) if rival else math.nan
        beside = f" ({rival.heading.lower()}: {percent(former)})" if rival and former >= 0 else ""
        if not math.isnan(share):
            shares.append((share, f"{percent(share)} in {name}{beside}"))
    if most and len(shares) > most:
        words = f"runs from {min(shares)[1]} to {max(shares)[1]}"
    else:
        words = f"is {listed([text for _, text in shares])}"
    if shares:
        yield Remark(f"By {within},", f"the share {figures.labels.favoured} {words}.")


def largest_loss(changes: Changes, figures: RunFigures) -> Iterator[Remark]:
    """The kind of people, by any column, who lose most by the limit."""
    without = "by the score alone" if figures.adjusts else "with no limit"
    for kind in changes.losses[:1]:
        old, new = map(percent, kind.favoured)
        yield Remark(
            f"The limit costs most where {kind.column} is {kind.bin}:",
            f"{new} are {figures.labels.favoured}, against {old} {without}.",
        )


def widened(figures: RunFigures) -> Iterator[Remark]:
    """The gaps that no limit holds, and that are wider than the rival's."""
    if not figures.rival:
        return
    panels = [panel for rate in RATES.values() for panel in figures.panels(rate)]
    phrases = [_widening(panel, figures.certificate.limits) for panel in panels]
    if wider := [phrase for phrase in phrases if phrase]:
        yield Remark("Not limited, and less equal:", f"{some(wider, _NAMED)}.")


def _widening(panel: Panel, limits: Sequence[Limit]) -> str | None:
    """How a panel's gap has widened, if it has and no limit holds it."""
    lines = [
        line
        for line in panel.lines
        if line.people >= STEADY and not math.isnan(line.rival.estimate)
    ]
    if len(lines) < 2:
        return None
    old = [line.rival.estimate for line in lines]
    new = [line.model.estimate for line in lines]
    subject = f"the {panel.rate.title} by {panel.grouping}"
    before, after = points(max(old), min(old)), points(max(new), min(new))
    if after - before >= NOTABLE and not _is_limited(panel, "difference", limits):
        return f"{subject} differs by {after:.1f} points, up from {before:.1f}"
    has_ratios = panel.rate is SELECTION and max(old) > 0 and max(new) > 0
    if has_ratios and not _is_limited(panel, "ratio", limits):
        before, after = min(old) / max(old), min(new) / max(new)
        if points(before, after) >= NOTABLE:
            return f"{subject} has a ratio of {after:.0%}, down from {before:.0%}"
    return None


def _is_limited(panel: Panel, form: Form, limits: Sequence[Limit]) -> bool:
    """Whether a limit holds the gap between a panel's lowest and highest groups."""
    rates = [rate for limit in limits if limit.form == form for rate in limit.rates]
    # Two rates of the same people sum to 1, so they differ between groups by as much.
    is_held = panel.rate in rates or (
        form == "difference" and panel.rate.among in [rate.among for rate in rates]
    )
    if not any(line.is_reference for line in panel.lines):
        return is_held
    return is_held and panel.extremes[-1].is_reference  # any group may be better off than it


def details(settings: Settings, findings: Findings) -> Iterator[Remark]:
    """What is worth knowing of the model, and asks for no action."""
    objective = findings.certificate.objective
    if objective.approve:
        favoured = Labels.of(findings.model.schema).favoured
        aims = listed([f"{100 * share:.3g}%" for share in objective.shares])
        how = ", tier by tier" if objective.tiers else ""
        if objective.by_stratum:
            how = f", with each {findings.certificate.within} at the share that it had"
        yield Remark(
            f"It aims at {aims} {favoured}{how}.",
            "The share is not certified, and moves if the people change.",
        )
    if settings.objective == "auto" and objective.name == "balanced_accuracy":
        yield Remark(
            "Balanced accuracy is the mean of the accuracies on the two outcomes.",
            "It is used since under 20% of rows have the rarer one.",
        )


def plainer(findings: Findings) -> Iterator[Remark]:
    """What a points table would have cost, if the model is not one."""
    cost, objective = findings.card_cost, findings.certificate.objective
    if cost is None or math.isnan(cost):
        return
    if cost <= _NO_COST:
        amount = "next to nothing in"
    elif objective.higher_is_better:
        amount = f"about {100 * cost:.1f} points of"
    else:
        amount = f"about {cost:.3f} in"
    yield Remark(
        f"An equally fair points table would cost {amount} {objective_title(objective)}:",
        "add `--learners scorecard`.",
    )


def next_commands(version: str, findings: Findings, is_champion: bool = True) -> Iterator[str]:
    """The commands that a user may run next on a certified model, ready to paste."""
    model = shlex.quote(version)
    if not is_champion:
        yield f"fairops promote {model}"
    yield f"fairops predict {model} new.csv --out decisions.csv"
    if findings.model.card:
        yield f"fairops export {model} --format table --out points.csv"
    if len(findings.certified) > 1:
        yield f"fairops points {model}"
    yield f"fairops check {model} new.csv"
    yield f"fairops serve {model}"
