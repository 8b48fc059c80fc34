"""The interface that every experiment implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from ..methods.base import Params
from .claims import Claim
from .results import Models, Results, Tested
from .tables import OuterFold, Source, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Fits some models on one fold, and gives them by name. It depends on nothing but its arguments.
Fitting = Callable[[OuterFold, Params], Mapping[str, Tested]]


@dataclass(frozen=True)
class Options:
    """What a reproduction can be told. None stands for the experiment's own default."""

    quick: bool = False
    folds: int | None = None
    inner_folds: int | None = None
    epochs: int | None = None
    exact_kernel: bool = False
    blind: bool = False  # the group is no input to the coupled and decoupled models
    seed: int = 0
    only: tuple[str, ...] = ()  # data sets
    files: Mapping[str, str] = field(default_factory=dict)  # local copies, by data set

    def choose(self, given: int | None, full: int, quick: int) -> int:
        """The user's value if one was given, or else the default for a full or a quick run."""
        return given or (quick if self.quick else full)


class Experiment(ABC):
    """One experiment from a paper: its data sets, its fits, its claims and its figures."""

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
    def figures(self, table: Table, models: Models) -> Mapping[str, Figure]:
        """One data set's figures, by the stems of their files."""
