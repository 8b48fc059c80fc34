"""What `tune` shows on standard error while it works."""

from __future__ import annotations

from ..gates.results import GateReport
from ..jobs.progress import Progress
from ..population.dataset import Dataset
from .validate import print_checks


class Display(Progress):
    def checked(self, dataset: Dataset, gates: GateReport) -> None:
        print_checks(dataset, gates, self.console)
