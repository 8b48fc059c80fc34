"""The interface that every experiment implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from ..methods.base import Params
from .claims import Claim
from .options import Options
from .results import ModelResult, Results, Tested
from .tables import OuterFold, Source, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Fits some models on one fold, and gives them by name. It depends on nothing but its arguments.
Fitting = Callable[[OuterFold, Params], Mapping[str, Tested]]


class Experiment(ABC):
    name: ClassVar[str]
    sources: ClassVar[Mapping[str, Source]]
    takes: ClassVar[tuple[str, ...]]  # of the options that not every experiment has a use for
    usual_folds: ClassVar[int]

    def __init__(self, options: Options) -> None:
        self.options = options
        self.folds = options.choose(options.folds, self.usual_folds, 2)

    @abstractmethod
    def fittings(self, table: Table) -> Iterator[tuple[Fitting, Params]]:
        """What to run on each fold. The settings are JSON values, and name a finished job."""

    @abstractmethod
    def shortcuts(self, table: Table) -> list[str]:
        """Where these options save time at the cost of following the paper, and how not to."""

    @abstractmethod
    def claims(self, results: Results) -> list[Claim]: ...

    @abstractmethod
    def figures(self, table: Table, models: Mapping[str, ModelResult]) -> Mapping[str, Figure]:
        """One data set's figures, by the stems of their files."""
