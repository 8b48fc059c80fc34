"""What a reproduction can be told."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    """None stands for the experiment's own default."""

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
        return given or (quick if self.quick else full)
