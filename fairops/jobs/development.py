"""All that `tune` does before the verdict: the studies, and the shortlist."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from ..config.settings import Settings
from ..search.pool import Process
from ..search.schedule import finished, jobs_of, open_workers, search
from ..search.storage import open_studies
from ..search.study import Study
from ..selection.candidates import Trial
from ..selection.fit_cache import FitCache
from ..selection.plan import Plan, promising
from ..selection.problem import Problem
from ..selection.shortlist import Shortlist, make_shortlist
from ..selection.trials import Fitted
from ..selection.workers import Inline
from ..tracking.looks import has_looked
from ..tracking.run_log import RunLog
from ..tracking.store import store_folder
from ..tracking.trials import TrialLog


@dataclass
class Development:
    """The search of one run.

    `trials` and `log` are filled as it goes, so they can be reported even if no model is found.
    """

    problem: Problem
    plan: Plan
    settings: Settings
    spares: list[Process] | None = None  # from `started_early`
    trials: list[Trial] = field(default_factory=list)
    log: TrialLog = field(init=False)

    def run(
        self, run: RunLog, deadline: float | None, advanced: Callable[[int, int], None]
    ) -> Shortlist:
        """Run each method's first trials, then more for the promising ones, and shortlist.

        Args:
            advanced: Is given the numbers of finished and planned trials, after each.
        """
        problem, plan, settings = self.problem, self.plan, self.settings
        allowed = settings.limits[0].allowed
        fits = FitCache(allowed)
        jobs, cluster = jobs_of(settings), settings.cluster
        with (
            open_studies(store_folder()) as storage,
            closing(open_workers(problem, jobs, cluster, bool(deadline), self.spares)) as pool,
        ):
            studies = [Study(storage, run.id, method, problem.goal) for method in plan.trials]
            self.log = TrialLog(run, problem, finished(studies))
            planned = plan.trials

            @contextmanager
            def logging(fitted: Fitted) -> Iterator[None]:
                with self.log.logging(fitted):
                    yield
                fits.add(fitted)
                advanced(len(finished(studies)), sum(planned.values()))

            # Once the held-out rows have given a verdict, the shortlist must stay as it was.
            if has_looked(run.client, run.id):
                first = planned = {study.method: study.asked for study in studies}
            else:
                first = plan.first_trials
            advanced(len(finished(studies)), sum(planned.values()))
            self.trials, cut_short = search(studies, first, pool, logging, deadline)
            if first != planned and not cut_short:
                # Only the first round decides this, so that a resumed run decides the same.
                first_round = [trial for trial in self.trials if trial.number < first[trial.method]]
                going_on = promising(first_round, allowed)
                planned = first | {method: planned[method] for method in going_on}
                self.trials, cut_short = search(studies, planned, pool, logging, deadline)
            if cut_short:
                pool.close()  # its workers are still busy with the trials that were dropped
            return make_shortlist(
                problem, self.trials, fits, Inline(problem) if cut_short else pool
            )
