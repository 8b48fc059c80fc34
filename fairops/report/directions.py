"""The columns that have a direction, and the decisions along each."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..config.settings import Settings
from ..fairness.rates import Floats
from ..model.model import Model
from ..selection.findings import HeldOut
from .axis import Axis

_PROFILES = 4
_BAND_PEOPLE = 30  # at least


class Directed(NamedTuple):
    column: str
    direction: str
    declared: bool

    def __str__(self) -> str:
        return f"{self.column} {self.direction} ({'declared' if self.declared else 'inferred'})"


class Band(NamedTuple):
    title: str
    favoured: float  # the share of favourable decisions


class Profile(NamedTuple):
    directed: Directed
    bands: tuple[Band, ...]


def directions(model: Model, settings: Settings) -> list[Directed]:
    declared = {name.casefold() for name in (*settings.increasing, *settings.decreasing)}
    return [Directed(name, way, name.casefold() in declared) for name, way in model.directions]


def undirected(model: Model) -> list[str]:
    """The numbers that may count either way."""
    numbers = (column.name for column in model.schema.features if column.kind == "number")
    return [name for name in numbers if name not in dict(model.directions)]


def profiles(
    directed: Sequence[Directed], ranked: Sequence[str], held_out: HeldOut
) -> list[Profile]:
    """For the directed columns that come first in `ranked`."""
    by_column = {each.column: each for each in directed}
    found = (_profile(by_column[name], held_out) for name in ranked if name in by_column)
    return [profile for profile in found if profile.bands][:_PROFILES]


def _profile(directed: Directed, held_out: HeldOut) -> Profile:
    values, weights = held_out.rows.typed[directed.column], held_out.rows.groups.weights
    cuts = _cuts(values[~np.isnan(values)])
    bands = []
    for low, high in pairwise([-np.inf, *cuts, np.inf]) if cuts else ():
        inside = (low <= values) & (values < high)
        own = None if weights is None else weights[inside]
        bands.append(
            Band(_title(low, high), float(np.average(held_out.decisions[inside], weights=own)))
        )
    return Profile(directed, tuple(bands))


def _cuts(values: Floats) -> list[float]:
    """Round numbers, so that none is a person's own value, with enough people between them."""
    if len(values) < 2 * _BAND_PEOPLE:
        return []
    low, high = np.sort(values)[[_BAND_PEOPLE - 1, -_BAND_PEOPLE]]
    inner = np.quantile(values, [0.05, 0.95])
    low, high = inner if inner[0] < inner[1] else (low, high)
    cuts: list[float] = []
    for tick in reversed(Axis(low, high, steps=6).ticks if low < high else []):
        above = (tick <= values) & (values < (cuts[0] if cuts else np.inf))
        if min(above.sum(), (values < tick).sum()) >= _BAND_PEOPLE:
            cuts.insert(0, tick)
    return cuts


def _title(low: float, high: float) -> str:
    if np.isinf(low):
        return f"under {high:,.15g}"
    return f"{low:,.15g} or more" if np.isinf(high) else f"{low:,.15g} to {high:,.15g}"
