"""The interface that every method implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

from ..learners.space import Params, Space
from ..model.rules import Rule
from .families import Blends, Family
from .goal import Goal
from .sample import Sample

Fit = TypeVar("Fit")


@dataclass(frozen=True)
class Choice:
    """One way to turn a trial's fits into rules: a candidate, before it is measured.

    `setting` serves a fit on all the rows. It is stored with the study, so it holds only JSON
    values. `by_fold` is given where the setting was learned from held-out rows: fold k's comes
    from the other folds, so that fold k still measures it honestly.
    """

    name: str
    setting: Params = field(default_factory=dict)
    by_fold: Sequence[Params] | None = None

    def settings(self, folds: int) -> Sequence[Params]:
        return self.by_fold or [self.setting] * folds


class Method(ABC, Generic[Fit]):
    """A trial calls `fit_folds`. If the method `adjusts`, its candidates are then members of each
    fit's `family`; otherwise they are its `choices`, made into rules by `rule`.

    Every rule keeps the features' directions. Equal arguments give equal results. A fit that
    cannot be used raises `TrialError`.
    """

    name: ClassVar[str]
    first_trials: ClassVar[int] = 1  # of a default study, before the methods are compared
    trials: ClassVar[int]  # of a default study, if it can still reach the front after those
    mitigates: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False  # its models hold no trees, whatever the learners
    is_anchored: ClassVar[bool] = False  # its families can reach any limit by themselves

    @abstractmethod
    def suggest(self, space: Space, goal: Goal) -> Params:
        """Draw one trial's settings."""

    @abstractmethod
    def starts(self, goal: Goal) -> list[Params]:
        """Good settings, best first, tried before any is drawn. Keys are those `suggest` draws."""

    @abstractmethod
    def fit(self, sample: Sample, params: Params, goal: Goal) -> Fit:
        """The costly part, which all of a trial's candidates share."""

    def fit_folds(self, samples: Sequence[Sample], params: Params, goal: Goal) -> list[Fit]:
        return [self.fit(sample, params, goal) for sample in samples]

    def choices(
        self, fits: Sequence[Fit], held_out: Sequence[Sample], params: Params, goal: Goal
    ) -> list[Choice]:
        return [Choice("as fitted")]

    @abstractmethod
    def rule(self, fit: Fit, setting: Params, goal: Goal) -> Rule:
        """An empty setting gives the rule as fitted."""

    def adjusts(self, params: Params, goal: Goal) -> bool:
        """Whether a rule's last few numbers are set on held-out rows."""
        return goal.cross_fitted or goal.objective.versus_lottery or goal.is_beyond_training

    def family(self, fit: Fit, sample: Sample, goal: Goal) -> Family:
        """The rules that this fit of `sample` can be adjusted to."""
        return Blends(self.rule(fit, {}, goal))

    def history(self, fit: Fit) -> Mapping[str, Sequence[float]]:
        """Figures by iteration, which are logged as steps."""
        return {}
