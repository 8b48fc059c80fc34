"""The interface that every method implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from ..learners.space import Params, Space
from ..model.rules import Rule
from .goal import Goal
from .sample import Sample


@dataclass(frozen=True, eq=False)
class Fit:
    """What a method learns from one set of rows.

    Attributes:
        plain: The rule that it learns with no regard to the limits.
        leaning: The rules that it learns under the limits, if it does. The last is the paper's.
        history: Figures by iteration, which are logged as steps.
    """

    plain: Rule
    leaning: tuple[Rule, ...] = ()
    history: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @property
    def rule(self) -> Rule:
        """The rule as fitted, with nothing set on held-out rows."""
        return self.leaning[-1] if self.leaning else self.plain


class Method(ABC):
    """A way to fit. `fairops.adjustment` then makes rules of the fit that keep the limits.

    Every rule keeps the features' directions. Equal arguments give equal results. A fit that
    cannot be used raises `TrialError`.
    """

    name: ClassVar[str]
    first_trials: ClassVar[int] = 1  # of a default study, before the methods are compared
    trials: ClassVar[int]  # of a default study, if it can still reach the front after those
    mitigates: ClassVar[bool] = True  # whether its fits are adjusted at all
    leans: ClassVar[bool] = False  # whether its fits have leaning rules

    @abstractmethod
    def suggest(self, space: Space, goal: Goal) -> Params:
        """Draw one trial's settings."""

    @abstractmethod
    def starts(self, goal: Goal) -> list[Params]:
        """Good settings, best first, tried before any is drawn. Keys are those `suggest` draws."""

    @abstractmethod
    def fit(self, sample: Sample, params: Params, goal: Goal) -> Fit:
        """Learn from these rows."""

    def fit_folds(self, samples: Sequence[Sample], params: Params, goal: Goal) -> list[Fit]:
        """A fit for each fold. A method may override this to train them side by side."""
        return [self.fit(sample, params, goal) for sample in samples]
