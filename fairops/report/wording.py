"""Figures and limits as a reader who trained no model would say them."""

from __future__ import annotations

import math
from pathlib import PureWindowsPath
from urllib.parse import urlsplit

from ..fairness.limits import Limit, conditions, is_ratio
from ..fairness.objective import Objective

UNDEFINED = "undefined"
MINUS = "\N{MINUS SIGN}"

RATE_TITLES = {None: "selection rate", 1: "true positive rate", 0: "false positive rate"}
RATE_MEANINGS = {
    None: "the share of a group that gets the favourable decision",
    1: "the share that gets the favourable decision, of those whose outcome was favourable",
    0: "the share that gets the favourable decision, of those whose outcome was not favourable",
}


def percent(value: float) -> str:
    return UNDEFINED if math.isnan(value) else f"{100 * value:.1f}%"


def decimal(value: float, limit: Limit | None = None) -> str:
    """Three places, or as many as it takes to tell the value from the limit beside it."""
    if math.isnan(value):
        return UNDEFINED
    places = 3
    while limit and places < 6 and 1e-12 < abs(value - limit.value) < 0.5 * 10**-places:
        places += 1
    return f"{value:.{places}f}"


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


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def objective_title(objective: Objective) -> str:
    return objective.name.replace("_", " ")


def objective_figure(value: float, objective: Objective) -> str:
    return percent(value) if objective.higher_is_better else decimal(value)


def price(objective: Objective, model: float, unconstrained: float) -> str:
    """What fairness cost, as a sentence."""
    title = objective_title(objective)
    if objective.higher_is_better:
        lost = round(100 * (unconstrained - model), 1)
        cost = f"{lost:.1f} points of {title}"
    else:
        lost = round(model - unconstrained, 3)
        cost = f"{lost:.3f} more in {title} for each person"
    return (
        f"Fairness cost {cost if lost > 0 else f'nothing in {title}'}: "
        f"{objective_figure(model, objective)} for this model, against "
        f"{objective_figure(unconstrained, objective)} for the best model with no limit."
    )


def metric_title(metric: str) -> str:
    return metric.replace("_", " ").capitalize()


def metric_meaning(metric: str) -> str:
    rates = [RATE_TITLES[given] for given in conditions(metric)]
    form = "lowest over highest" if is_ratio(metric) else "highest minus lowest"
    return f"{form} {rates[0]}" if len(rates) == 1 else f"the worse of {form} {' or '.join(rates)}"


def limit_meaning(limit: Limit) -> str:
    rates = " or ".join(RATE_TITLES[given] for given in limit.conditions)
    if limit.is_ratio:
        return f"No group's {rates} may be under {100 * limit.value:g}% of another's."
    points = f"{100 * limit.value:g} percentage point{'' if limit.value == 0.01 else 's'}"
    return f"No two groups may differ in {rates} by more than {points}."
