"""The thesis's chapter 5: nine models on each data set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure

from ..methods.base import Params
from ..methods.decoupled import THETAS
from . import models, thesis_claims
from .base import Experiment, Fitting
from .claims import Claim
from .panels import six_panels
from .results import ModelResult, Results
from .tables import THESIS, Table

_THESIS_INNER_FOLDS = 10


class Thesis(Experiment):
    name, sources, usual_folds = "thesis", THESIS, 10
    takes = ("inner_folds", "epochs", "exact_kernel", "blind")

    @property
    def inner_folds(self) -> int:
        return self.options.choose(self.options.inner_folds, 3, 2)

    def fittings(self, table: Table) -> Iterator[tuple[Fitting, Params]]:
        options, inner = self.options, {"inner_folds": self.inner_folds}
        thetas = [THETAS[0], THETAS[-1]] if options.quick else THETAS
        for own in models.each_learner(table, options):
            yield models.coupled_and_decoupled, {**own, **inner, "thetas": thetas}
        yield models.covariance, models.COVARIANCE
        yield models.adversarial, models.thesis_game(options)
        yield models.adversarial_tuned, {**inner, "grid": models.tuned_games(options)}

    def shortcuts(self, table: Table) -> list[str]:
        inner = f"θ is chosen on {self.inner_folds} inner folds (--inner-folds 10)."
        few = self.inner_folds < _THESIS_INNER_FOLDS
        return [inner] * few + models.learner_shortcuts(table, self.options)

    def claims(self, results: Results) -> list[Claim]:
        return thesis_claims.claims(results)

    def figures(self, table: Table, models: Mapping[str, ModelResult]) -> Mapping[str, Figure]:
        return {f"thesis-{table.title.lower()}": six_panels(table, models)}
