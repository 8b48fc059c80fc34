"""Which studies a run makes, and how many trials each gets."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..config.settings import Settings
from ..errors import InputError, did_you_mean
from ..learners.devices import resolve_device
from ..learners.table import LEARNERS
from ..methods.goal import Goal
from ..methods.table import METHODS

_UNTIL_THE_BUDGET_ENDS = 50  # times the default count


@dataclass(frozen=True)
class Plan:
    methods: tuple[str, ...]  # those asked for
    learners: tuple[str, ...]
    trials: dict[str, int]  # for every study, the baseline's included
    device: str

    @classmethod
    def of(cls, settings: Settings) -> Plan:
        methods = _known("method", settings.methods or list(METHODS), METHODS)
        learners = _known("learner", settings.learners or Goal.learners, LEARNERS)
        if methods == ("decoupled",) and not settings.allow_sensitive_at_predict:
            raise InputError(
                "'decoupled' reads the group when it decides, so alone it can give no eligible "
                "model. Add --allow-sensitive-at-predict, or another method."
            )
        factor = _UNTIL_THE_BUDGET_ENDS if settings.time_budget else 1
        trials = {name: settings.trials or factor * METHODS[name].trials for name in methods}
        # The unconstrained model is always fitted: it is what the cost of fairness is read from.
        unasked = {"baseline": min(settings.trials or len(learners), len(learners))}
        return cls(methods, learners, unasked | trials, resolve_device(settings.device))


def _known(kind: str, names: Sequence[str], table: Collection[str]) -> tuple[str, ...]:
    for name in names:
        if name not in table:
            raise InputError(
                f"Unknown {kind} {name!r}.{did_you_mean(name, table)} "
                f"Choose from: {', '.join(table)}."
            )
    return tuple(name for name in table if name in names)
