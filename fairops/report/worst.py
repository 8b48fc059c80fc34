"""The figures that head a limit which must hold in several strata or tiers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..fairness.bounds import Evidence
from .gauges import Gauge


class Worst(NamedTuple):
    """A limit's worst places. A small stratum can have the best measure and the worst bound.

    Attributes:
        measured: The place with the worst measure, which is the one that the JSON gives.
        least_safe: The place with the worst bound, which decides whether the limit is shown.
        clearest: The place that is worst even at its best, which decides whether it is broken.
        short: In how many of the `places` the rows do not show the limit.
    """

    measured: Gauge
    least_safe: Gauge
    clearest: Gauge
    short: int
    places: int

    @classmethod
    def of(cls, evidence: Evidence, gauges: Sequence[Gauge] | None) -> Worst:
        limit = evidence.limit
        places = gauges or [Gauge(evidence.estimate, evidence.bound, math.nan)]

        def worst_by(figure: Callable[[Gauge], float]) -> Gauge:
            known = [gauge for gauge in places if not math.isnan(figure(gauge))]
            return max(known, key=lambda gauge: limit.gap(figure(gauge)), default=places[0])

        return cls(
            measured=worst_by(lambda gauge: gauge.estimate),
            least_safe=worst_by(lambda gauge: gauge.bound),
            clearest=worst_by(lambda gauge: gauge.best),
            short=sum(not limit.admits(gauge.bound) for gauge in places),
            places=len(places),
        )

    @property
    def gauge(self) -> Gauge:
        """The worst measure, between the worst and the best that the rows allow it to be."""
        return Gauge(self.measured.estimate, self.least_safe.bound, self.clearest.best)

    @property
    def shortfall(self) -> str:
        """Such as "3 of 12 fall short"."""
        verb = "fall" if self.short > 1 else "falls"
        return f"{self.short or 'none'} of {self.places} {verb} short"
