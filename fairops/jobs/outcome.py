"""Everything that a run found, for the terminal, the report and Python callers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..config.settings import Settings
from ..errors import InputError, NoModelError
from ..evidence.figures import defined
from ..evidence.incumbent import IncumbentComparison
from ..gates.results import GateReport
from ..model.model import Model
from ..population.dataset import Dataset
from ..report.changes import Changes
from ..report.front import front_figure, front_table
from ..report.groups import RunFigures
from ..report.notebook import framed
from ..report.wording import cell, decimal
from ..selection.findings import Findings
from ..tracking.points import certified_points
from ..tracking.registry import resolve
from ..tracking.standing import Standing
from ..tracking.version import Version
from .choosing import register_point

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """What `fairops.tune` returns. As the last line of a notebook's cell, it shows the report.

    Attributes:
        run_id: The run in MLflow.
        settings: The arguments, with the pipeline's values and the defaults filled in.
        dataset: The rows as they were read and split.
        gates: The gates' results.
        findings: The trials, the front, the ladder and the certificate.
        version: The registered version's number.
        aliases: The version's aliases, such as "champion".
        standing: The version's verdict, with any checks of this very model and what it renews.
        second_chance: Whether an earlier run on this table failed one of these limits.
        report: The path of the HTML report.
        incumbent: The comparison with the system in use, if one was named.

    Example:
        >>> outcome = fairops.tune(loans, target="repaid", favourable="good", sensitive="sex")
        >>> decisions, scores = outcome.model.predict(applicants)
    """

    run_id: str
    settings: Settings
    dataset: Dataset
    gates: GateReport
    findings: Findings
    version: int
    aliases: tuple[str, ...]
    standing: Standing
    second_chance: bool
    report: Path
    incumbent: IncumbentComparison | None = None

    @property
    def model(self) -> Model:
        """The registered model."""
        return self.findings.model

    @property
    def verdict(self) -> str:
        """One of "certified", "inconclusive" and "violated"."""
        return self.findings.certificate.verdict

    @property
    def front(self) -> pd.DataFrame:
        """The front out of fold, fairest first, with the chosen and the certified points marked."""
        return front_table(self.findings)

    def plot_front(self) -> Figure:
        """Draw the objective against the gap, with the limit and the chosen model.

        Returns:
            A matplotlib figure, which needs no closing.

        Example:
            >>> outcome.plot_front().savefig("front.png")
        """
        return front_figure(self.findings)

    def points(self) -> pd.DataFrame:
        """List the models that this run certified, safest first, as `fairops points` does.

        Returns:
            A row for each `point`: its `candidate`, its objective and each limit's measure and
            bound on the held-out rows, and its `version` if it is registered. An uncertified
            run has none.

        Example:
            >>> outcome.points()
        """
        rows = []
        for point in certified_points(self._registered()):
            certificate = point.certificate
            row: dict[str, Any] = {"point": point.number, "candidate": point.candidate}
            row[certificate.objective.name] = certificate.objective_value
            for evidence in certificate.evidence:
                metric = evidence.limit.metric
                row |= {metric: evidence.estimate, f"bound/{metric}": evidence.bound}
            rows.append(row | {"version": point.version})
        table = pd.DataFrame(rows, columns=None if rows else ["point", "candidate", "version"])
        return table.astype({"version": "Int64"}).set_index("point")

    def choose(self, point: int) -> Version:
        """Register another certified point, with its own certificate, as `fairops choose` does.

        Args:
            point: Its number in `points()`.

        Returns:
            Its version, which is the new challenger unless it was registered already.

        Example:
            >>> fairer = outcome.choose(1).load()
        """
        return register_point(self._registered(), point)

    @property
    def _reference(self) -> str:
        return f"{self.settings.name}/{self.version}"

    def _registered(self) -> str:
        """The version's NAME/VERSION, once the current store is known to hold this run's.

        After a change of folder or store, the same name and number can be another model's.
        """
        if resolve(self._reference, allow_uncertified=True).run_id != self.run_id:
            raise InputError(
                f"{self._reference} in the current store is not from run {self.run_id}. Go back to "
                "the folder, or the MLFLOW_TRACKING_URI, that it was tuned in."
            )
        return self._reference

    def require_verdict(self) -> None:
        """Raise `NoModelError` if a certified model was required, and this one is not."""
        if self.settings.require_certified and self.verdict != "certified":
            raise NoModelError(
                f"{self._reference} is {self.verdict}, and a certified model was required."
            )

    def to_json(self) -> dict[str, Any]:
        """What `fairops tune --json` prints."""
        certificate = self.findings.certificate.to_json()
        del certificate["format"], certificate["references"]
        return {
            "run_id": self.run_id,
            "model": self.settings.name,
            "version": self.version,
            "aliases": list(self.aliases),
            "method": self.model.method,
            **certificate,
            **self.standing.to_json(),
            "features": list(self.model.columns),
            "directions": dict(self.model.directions),
            "estimates_group": self.model.rule.estimates_group,
            "chosen": self.findings.chosen.title,
            "chosen_learner": self.findings.chosen.params.get("learner"),
            "ladder": [rung.candidate.title for rung in self.findings.ladder],
            "incumbent": self.incumbent and self.incumbent.to_json(),
            "adjusted": self._adjusted(),
            "renewal": self.findings.renewal and self.findings.renewal.to_json(),
            "report": str(self.report),
        }

    def _adjusted(self) -> dict[str, Any] | None:
        if not self.settings.adjust:
            return None
        changes = Changes(self.findings, RunFigures(self.findings), self.dataset)
        return {"column": self.settings.adjust, "changed": defined(changes.changed)}

    def __repr__(self) -> str:
        certificate = self.findings.certificate
        figures = [
            self._reference,
            self.verdict,
            f"{certificate.objective.name} {cell(certificate.objective_range, decimal)}",
            *(f"{shown.limit} at {shown.estimate:.3f}" for shown in certificate.evidence),
        ]
        return f"Outcome({', '.join(figures)})"

    def _repr_html_(self) -> str | None:
        return framed(self.report.read_text("utf-8")) if self.report.exists() else None
