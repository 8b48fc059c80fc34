"""The second paper's section 4: the reduction on Adult, by learner, notion of fairness and ε."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure

from ..learners.table import default_learner
from ..methods import reductions
from ..methods.base import Params
from . import grid, reductions_claims, reductions_figures
from .base import Experiment, Fitting
from .claims import Claim
from .encoding import as_in_tune
from .learners import with_learner
from .results import ModelResult, Results, Tested
from .tables import WHOLE_ADULT, OuterFold, Table


class ReductionsExperiment(Experiment):
    # With three folds each fit has 32,561 rows, as many as UCI's training file.
    name, usual_folds, takes = "reductions", 3, ("epochs",)
    sources = {"adult": WHOLE_ADULT}  # noqa: RUF012

    def fittings(self, table: Table) -> Iterator[tuple[Fitting, Params]]:
        quick = self.options.quick
        epsilons = (grid.TIGHT, grid.EPSILONS[-1]) if quick else grid.EPSILONS
        for title, name in grid.LEARNERS.items():
            params = {
                **default_learner(name),
                "reductions_tolerance": grid.TOLERANCE,
                "reductions_iterations": 3 if quick else grid.ITERATIONS,
            }
            if usual := params.get(key := f"{name}_epochs"):
                params[key] = self.options.choose(self.options.epochs, usual, 2)
            # The paper tries the wide network under equalized odds only.
            for notion in grid.NOTIONS[:1] if title == grid.WIDE else grid.NOTIONS:
                names = {"learner": title, "notion": notion.title, "metric": notion.metric}
                yield _sweep, {**names, "params": params, "epsilons": epsilons}

    def shortcuts(self, table: Table) -> list[str]:
        epochs = next(self.fittings(table))[1]["params"]["relu_epochs"]
        return [f"A network's first fit has {epochs} epochs; the paper gives none (--epochs)."]

    def claims(self, results: Results) -> list[Claim]:
        [models] = results.values()
        return reductions_claims.claims(models)

    def figures(self, table: Table, models: Mapping[str, ModelResult]) -> Mapping[str, Figure]:
        return {
            "reductions-iterations": reductions_figures.iterations(models),
            "reductions-trade-off": reductions_figures.trade_off(models),
            "reductions-width": reductions_figures.width(models),
        }


def _sweep(fold: OuterFold, settings: Params) -> dict[str, Tested]:
    """The paper's model is the randomised classifier."""
    data, method, tested = as_in_tune(fold), reductions.Reductions(), {}
    goal, params = data.goal(settings["metric"]), with_learner(settings["params"])
    for epsilon in settings["epsilons"]:
        fit = method.fit(data.train, {**params, "reductions_epsilon": epsilon}, goal)
        counts = data.measure(method.rule(fit, {"rule": reductions.RANDOMISED}, goal))
        history = {name: list(series) for name, series in method.history(fit).items()}
        name = grid.model_name(settings["learner"], settings["notion"], epsilon)
        tested[name] = Tested(counts, history=history)
    return tested
