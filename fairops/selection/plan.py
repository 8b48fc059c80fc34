"""Which studies a run makes, and how many trials each gets."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..config.settings import Settings
from ..errors import InputError, did_you_mean
from ..learners.devices import check_device
from ..learners.table import LEARNERS
from ..methods.goal import CARD, Goal
from ..methods.plugin import LEANS
from ..methods.table import METHODS
from .candidates import Trial, representative

_BLENDS = ("baseline", "plugin")  # only these give one table of points, or lean on an old model
_REACH = 2.0  # resolutions of the loss: about what tuning gains on a method's first settings
_UNTIL_THE_BUDGET_ENDS = 50  # times the default count


@dataclass(frozen=True)
class Plan:
    """The methods and learners of a run, and each study's number of trials."""

    methods: tuple[str, ...]  # those asked for
    learners: tuple[str, ...]
    trials: dict[str, int]  # for every study, the baseline's included
    device: str
    first_trials: dict[str, int]  # after which only the methods near the front go on

    @classmethod
    def of(cls, settings: Settings) -> Plan:
        if settings.adjust:  # there is nothing to search: the score as it is, and adjusted
            once = dict.fromkeys(_BLENDS, 1)
            return cls(_BLENDS, (CARD,), once, "cpu", once)
        learners = _known("learner", settings.learners or Goal.learners, LEARNERS)
        learners = tuple(sorted(learners, key=lambda name: (name != "lightgbm", name != CARD)))
        usual = _BLENDS if learners == (CARD,) or settings.renew else tuple(METHODS)
        methods = _known("method", settings.methods or usual, METHODS)
        if learners == (CARD,) and not set(methods) & set(_BLENDS):
            raise InputError(
                f"Only the methods {' and '.join(_BLENDS)} give a scorecard. Add one to --methods."
            )
        if methods == ("decoupled",) and not settings.allow_sensitive_at_predict:
            raise InputError(
                "'decoupled' reads the group when it decides, so alone it can give no eligible "
                "model. Add --allow-sensitive-at-predict, or another method."
            )
        factor = _UNTIL_THE_BUDGET_ENDS if settings.time_budget else 1
        if len(methods) == 1:
            factor *= 3  # a lone method has the others' share too
        trials = {name: settings.trials or factor * METHODS[name].trials for name in methods}
        # The unconstrained model is always fitted: it is what the cost of fairness is read from.
        unasked = {"baseline": min(settings.trials or len(learners), len(learners))}
        first = trials
        if not settings.trials and len(methods) > 1:
            first = {name: METHODS[name].first_trials for name in methods}
        if settings.renew and not (settings.trials or settings.time_budget):
            first = trials = {name: len(LEANS) if name == "plugin" else 1 for name in methods}
        # A cluster's workers look for a GPU themselves.
        device = settings.device if settings.cluster else check_device(settings.device)
        return cls(methods, learners, unasked | trials, device, unasked | first)


def _known(kind: str, names: Sequence[str], table: Collection[str]) -> tuple[str, ...]:
    """The `names` in the table's order. It is an error if the table lacks one."""
    for name in names:
        if name not in table:
            raise InputError(
                f"Unknown {kind} {name!r}.{did_you_mean(name, table)} "
                f"Choose from: {', '.join(table)}."
            )
    return tuple(name for name in table if name in names)


def promising(trials: Sequence[Trial], allowed: float) -> set[str]:
    """The methods whose further trials could be chosen: those near the best within the limits."""
    standings = [representative(trial, allowed) for trial in trials]
    feasible = [candidate for candidate in standings if candidate and candidate.feasible]
    if not feasible:
        return {trial.method for trial in trials}
    best = min(feasible, key=lambda c: c.loss)
    reach = best.loss + _REACH * best.resolution
    # A baseline that keeps the limits by luck must not end every other study.
    mitigating = [c for c in feasible if METHODS[c.method].mitigates]
    leader = min(mitigating, key=lambda c: c.loss, default=best)
    return {leader.method} | {c.method for c in feasible if c.loss <= reach}
