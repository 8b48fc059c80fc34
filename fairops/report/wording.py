"""Figures and limits as a reader who trained no model would say them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..evidence.certificate import Certificate
from ..evidence.figures import Range
from ..fairness.limits import METRICS, Limit
from ..fairness.objective import Objective
from ..fairness.rates import FALSE_POSITIVE, SELECTION, TRUE_POSITIVE, Rate
from ..model.encoder import MIN_ROWS
from ..model.schema import Schema

References = Mapping[str, str | None]  # each grouping's reference group, by name, if it has one

UNDEFINED = "undefined"
ABSENT = "\N{EN DASH}"  # in a table's cell
WHY_ABSENT = f"A dash stands for a figure of under {MIN_ROWS} people, or one that would reveal it."
WHY_RANGES = "A range runs over every way that the unknown outcomes could be filled in."
MINUS = "\N{MINUS SIGN}"

METHOD_MEANINGS = {
    "baseline": "Ignores the limit",
    "plugin": "Adjusts a fitted model's threshold",
    "reductions": "Trains again on reweighted rows",
    "adversarial": "Trains against a guesser of the group",
    "decoupled": "Trains a model for each group",
    "covariance": "Limits the score's link to the group",
}
WARNINGS = {
    "strong_feature": "one column predicts the outcome suspiciously well",
    "partial_leak": "a column gives away some people's outcome",
    "proxy": "a column can stand in for the group",
    "missing_by_group": "values are missing more often in one group",
    "personal_feature": "a column is named for a protected trait",
    "directions": "the rows contradict a declared direction",
    "label_rates": "the groups' outcomes lie far apart",
    "unknown_group": "many people have no group",
    "twin_groups": "a group may be spelt in two ways",
    "group_weights": "a few rows carry most of a group's weight",
    "group_share": "a group is very small",
    "suspected_people": "some people may appear more than once",
    "duplicates": "some rows are copies of others",
}
# The rates that are shares of favourable decisions, and among whom. Any other goes by its title.
_AMONG: dict[tuple[Rate, ...], str] = {
    (SELECTION,): "",
    (TRUE_POSITIVE,): ", among people whose true outcome was favourable",
    (FALSE_POSITIVE,): ", among people whose true outcome was not favourable",
    (TRUE_POSITIVE, FALSE_POSITIVE): ", among people with the same true outcome",
}


class Remark(NamedTuple):
    """A sentence or two, whose first words a page sets in bold.

    Attributes:
        weight: How much a caveat matters, from 0 to 1: as a rule, the share of people it concerns.
    """

    lead: str
    rest: str
    weight: float = 0

    @property
    def is_weighty(self) -> bool:
        """Whether it may stand with the verdict: it concerns a tenth of people or more."""
        return self.weight >= 0.1

    def __str__(self) -> str:
        return f"{self.lead} {self.rest}"


class Labels(NamedTuple):
    """The decision and the outcome in the user's own words: not everyone "approves" people."""

    favoured: str  # such as "decided 'yes'"
    refused: str
    good: str  # such as "repaid is 'yes'"
    bad: str

    @classmethod
    def of(cls, schema: Schema) -> Labels:
        return cls(
            favoured=f"decided '{schema.favourable}'",
            refused=f"decided '{schema.unfavourable}'",
            good=f"{schema.target} is '{schema.favourable}'",
            bad=f"{schema.target} is '{schema.unfavourable}'",
        )


def cell(value: float | Range, spell: Callable[..., str] | None = None, *arguments: Any) -> str:
    """A figure for a table, by default as a percentage, or a dash if there is none.

    One that unknown outcomes leave open is given by its two ends.
    """
    if isinstance(value, Range):
        ends = (value.low, value.high) if value.is_open else (value.known,)
        return " to ".join(dict.fromkeys(cell(end, spell, *arguments) for end in ends))
    return ABSENT if math.isnan(value) else (spell or percent)(value, *arguments)


def percent(value: float) -> str:
    return UNDEFINED if math.isnan(value) else f"{100 * value:.1f}%"


def decimal(value: float, limit: Limit | float | None = None) -> str:
    """Three places, or as many as it takes to tell the value from the limit beside it."""
    if math.isnan(value):
        return UNDEFINED
    mark = limit.value if isinstance(limit, Limit) else limit
    places = 3
    while mark is not None and 1e-12 < abs(value - mark) <= 0.5 * 10**-places:
        places += 1
    return f"{value:.{places}f}"


def amount(value: float, limit: Limit) -> str:
    """A limit's metric in the unit of the limit's own sentence: points, or per cent."""
    if math.isnan(value):
        return UNDEFINED
    places = len(decimal(value, limit).partition(".")[2]) - 2
    return f"{100 * value:.{places}f}{' points' if limit.form == 'difference' else '%'}"


def in_points(value: float) -> str:
    """A distance between two shares, in percentage points."""
    return f"{100 * value:.1f} points"


def points(first: float, second: float) -> float:
    """One share less another in points, as `percent` prints them, so that a reader's sum agrees."""
    return round(round(100 * float(first), 1) - round(100 * float(second), 1), 1)


def group_name(grouping: str, name: str) -> str:
    """A group's name for a sentence. A code gets its column, or "2" would read as a count."""
    columns, values = grouping.split(" & "), name.split(" & ")
    if len(columns) != len(values):
        columns, values = [grouping], [name]
    return " & ".join(
        f"{column} = {value}" if _is_code(value) else value
        for column, value in zip(columns, values, strict=True)
    )


def _is_code(name: str) -> bool:
    """Whether a name means nothing without its column: a yes, or no three letters in a row."""
    return name.casefold() in ("yes", "true", "false") or not re.search(r"[^\W\d_]{3}", name)


def sentence(words: str) -> str:
    """The words with a first capital. The user's own names in them are left as they are."""
    return words[:1].upper() + words[1:]


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that a file cannot steer the terminal."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def signed(value: float, places: int = 1) -> str:
    if math.isnan(value):
        return UNDEFINED
    text = f"{abs(value):.{places}f}"
    return text if float(text) == 0 else ("+" if value > 0 else MINUS) + text


def span(lower: float, upper: float, places: int) -> str:
    """An interval. Only a ratio's can lack an upper end."""
    return f"{lower:.{places}f}\N{EN DASH}" + ("" if math.isnan(upper) else f"{upper:.{places}f}")


def file_name(source: str) -> str:
    """The last part of a path or URL, without its folders, password or query."""
    return PureWindowsPath(urlsplit(source).path if "://" in source else source).name


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: list[str], last: str = "and") -> str:
    """Such as "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def some(items: Sequence[str], most: int) -> str:
    """A list in words, of which only the first few are named."""
    rest = [f"{len(items) - most:,} more"] if len(items) > most else []
    return listed([*items[:most], *rest])


def objective_title(objective: Objective) -> str:
    return objective.name.replace("_", " ")


def objective_figure(value: float, objective: Objective) -> str:
    return percent(value) if objective.higher_is_better else decimal(value)


def headline(certificate: Certificate) -> str:
    verdict = certificate.verdict
    return "Certified" if verdict == "certified" else f"Not certified: {verdict}"


def verdict(certificate: Certificate) -> str:
    """The certificate's own words, less the formulas, which the page spells out below them."""
    formulas = " and ".join(f"'{limit}'" for limit in certificate.limits)
    plain = "its limit" if len(certificate.limits) == 1 else "its limits"
    return certificate.in_words().replace(formulas, plain)


def warning(gate: str) -> str:
    """What a gate's warning means. A gate of the user's own is called what they called it."""
    return WARNINGS.get(gate, f"the check '{gate}' failed")


def metric_title(metric: str) -> str:
    return metric.replace("_", " ").capitalize()


def metric_meaning(metric: str, references: References | None = None) -> str:
    """How a metric is worked out, such as "highest minus lowest selection rate"."""
    form = METRICS[metric].form
    titles = [rate.title for rate in METRICS[metric].rates]
    if form not in ("difference", "ratio"):
        whose = "lowest group's" if form == "group_min" else "everyone's"
        return f"{whose} {titles[0]}"
    if not references or not any(references.values()):
        top = "highest"
    elif all(references.values()):
        top = "reference's"
    else:
        top = "highest (or reference's)"
    sides = f"lowest over {top}" if form == "ratio" else f"{top} minus lowest"
    of_two = ", whichever is worse" if len(titles) > 1 else ""
    return f"{sides} {' or '.join(titles)}{of_two}"


def limit_meaning(limit: Limit, references: References | None = None) -> str:
    """What a limit asks for. It is a demand, and never says that it was met."""
    if not limit.compares_groups:
        whose = "No group's" if limit.form == "group_min" else "The"
        side = "be under" if limit.higher_is_better else "exceed"
        may = "may" if limit.form == "group_min" else "may not"
        return f"{whose} {limit.rates[0].title} {may} {side} {100 * limit.value:g}%."
    if not references or not any(references.values()):
        return f"No group's {_demand(limit, None)}."
    demands = []
    for grouping, reference in references.items():
        opening = f"By {grouping}, no" if len(references) > 1 else "No"
        demands.append(f"{opening} group's {_demand(limit, reference)}.")
    return f"{' '.join(demands)} A group may be better off than its reference by any amount."


def _demand(limit: Limit, reference: str | None) -> str:
    """The rest of a limit's sentence, after "No group's"."""
    points = f"{100 * limit.value:g} percentage point{'' if limit.value == 0.01 else 's'}"
    if limit.is_ratio:
        other = f"that of {reference}" if reference else "another's"
        demand = f"be under {100 * limit.value:g}% of {other}"
    elif reference:
        demand = f"fall more than {points} below that of {reference}"
    else:
        demand = f"exceed another's by more than {points}"
    if limit.rates[0].hurts:
        if reference and limit.is_ratio:
            demand = f"be so high that that of {reference} is under {100 * limit.value:g}% of it"
        elif reference:
            demand = f"exceed that of {reference} by more than {points}"
    if limit.rates in _AMONG:
        return f"share of favourable decisions may {demand}{_AMONG[limit.rates]}"
    return f"{' or '.join(rate.title for rate in limit.rates)} may {demand}"


def references_of(
    groupings: Sequence[str], names: Sequence[Sequence[str]], references: Sequence[int | None]
) -> References:
    """Each grouping's reference group by name, from a certificate's positions."""
    positions = references or [None] * len(groupings)
    return {
        grouping: None if position is None else group_name(grouping, group_names[position])
        for grouping, group_names, position in zip(groupings, names, positions, strict=True)
    }
