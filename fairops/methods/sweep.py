"""Methods whose fit gives a finished rule for each caution, from the training rows alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..model.rules import Rule
from .base import Choice, Method, Params
from .families import Blends, Family
from .goal import UNCONSTRAINED, Goal
from .sample import Sample

AS_FITTED = "as fitted"
_MOST_MEMBERS = 5  # of a family


@dataclass(frozen=True, eq=False)
class Sweep:
    """Rules by name, laxest first. Every fit of one setting has the same names, and a rule that
    serves several names is one object."""

    rules: Mapping[str, Rule]
    history: Mapping[str, Sequence[float]] = field(default_factory=dict)


def named(caution: float) -> str:
    return "unconstrained" if caution == UNCONSTRAINED else f"caution {caution:g}"


class Sweeping(Method[Sweep]):
    """A choice's setting is `{"rule": name}`, and an empty one gives the rule as fitted."""

    def choices(
        self, fits: Sequence[Sweep], held_out: Sequence[Sample], params: Params, goal: Goal
    ) -> list[Choice]:
        # Of names that agree in every fold, the strictest is the safest to carry to a refit.
        distinct = {tuple(fit.rules[name] for fit in fits): name for name in fits[0].rules}
        return [Choice(name, {"rule": name}) for name in distinct.values()]

    def rule(self, fit: Sweep, setting: Params, goal: Goal) -> Rule:
        return fit.rules[setting.get("rule", AS_FITTED)]

    def family(self, fit: Sweep, sample: Sample, goal: Goal) -> Family:
        rules = [rule for rule in fit.rules.values() if not rule.randomised]
        spaced = np.unique(np.linspace(0, len(rules) - 1, _MOST_MEMBERS).round().astype(int))
        laxest, *others = (rules[position] for position in spaced)
        return Blends(laxest, tuple(others))

    def history(self, fit: Sweep) -> Mapping[str, Sequence[float]]:
        return fit.history
