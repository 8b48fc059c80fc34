"""Keeps the workers busy with the trials of all studies, until they or the time run out."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from joblib import cpu_count

from ..config.settings import Settings
from ..errors import NoModelError
from ..methods.base import Params
from ..methods.table import METHODS
from ..selection.candidates import Trial, usable
from ..selection.problem import Problem
from ..selection.trials import Fitted, fit_trial
from ..selection.workers import Inline, Workers
from .pool import Process, ProcessPool, spare_processes
from .study import Study

# What a time budget keeps back from the search. Both are rough allowances, not measurements.
_CLOSING_SECONDS = 3.0  # for the report and the registry
_SETTLING_SHARE = 0.5  # of the longest trial's time, for setting and serving the chosen rule


def started_early(settings: Settings) -> AbstractContextManager[list[Process]]:
    """Start the `spares` for `open_workers`, if the run will use several local processes."""
    size = 0 if settings.cluster else min(jobs_of(settings) or cpu_count(), len(METHODS))
    return spare_processes(size if size > 1 else 0)


def jobs_of(settings: Settings) -> int | None:
    """The fits to run at once; None for all cores. Adjusting a score is not worth a process."""
    return 1 if settings.adjust else settings.jobs


def open_workers(
    problem: Problem,
    jobs: int | None,
    cluster: str | None,
    timed: bool,
    spares: list[Process] | None = None,
) -> Workers:
    """The workers for a run: a Dask cluster, this process alone, or a local pool."""
    if cluster:
        from .cluster import Cluster

        return Cluster(problem, cluster)
    size = jobs or cpu_count()  # unlike the standard count, it heeds a container's quota
    # Only a fit in another process can be cut short when time runs out.
    return Inline(problem) if size == 1 and not timed else ProcessPool(problem, size, spares)


def search(
    studies: Sequence[Study],
    trials: Mapping[str, int],
    workers: Workers,
    logging: Callable[[Fitted], AbstractContextManager[None]],
    deadline: float | None = None,
) -> tuple[list[Trial], bool]:
    """Run each study up to its number of trials. Gives all trials, and whether time ran out.

    A result is told to its study inside `logging`, so that the two stores agree after a crash.
    `deadline`, on `time.monotonic`, is for the whole run.
    """
    by_method = {study.method: study for study in studies}
    running = 0

    def start(study: Study, number: int, params: Params) -> None:
        nonlocal running
        workers.submit(study.method, fit_trial, study.method, number, params)
        running += 1

    for study in studies:
        for number, params in study.unfinished():
            start(study, number, params)
    while True:
        while running < workers.slots and (ready := _next_study(studies, trials)):
            start(ready, *ready.ask())
        seconds_left = _seconds_left(finished(studies), deadline)
        if seconds_left is not None and seconds_left <= 0:
            break
        result = workers.next(seconds_left)
        if result is None:
            break
        running -= 1
        method, fitted = result
        with logging(fitted):
            by_method[method].tell(fitted.trial)

    for study in studies:
        for number, params in study.unfinished():
            study.tell(Trial(study.method, number, params, (), 0.0, "The time budget ran out."))
    return finished(studies), running > 0


def _next_study(studies: Sequence[Study], trials: Mapping[str, int]) -> Study | None:
    """The study that is furthest behind among those that can start a trial, if any can."""
    ready = [study for study in studies if study.asked < trials[study.method] and study.can_ask]
    return min(ready, key=lambda study: study.asked / METHODS[study.method].trials, default=None)


def finished(studies: Sequence[Study]) -> list[Trial]:
    return [study.finished[number] for study in studies for number in sorted(study.finished)]


def _seconds_left(trials: Sequence[Trial], deadline: float | None) -> float | None:
    """Time for searching, after what the choice will need; None while nothing may stop it."""
    if deadline is None:
        return None
    try:
        eligible = usable(trials)
    except NoModelError:
        return None if len(trials) < 2 * len(METHODS) else deadline - time.monotonic()
    if (
        not any(candidate.feasible for candidate in eligible)
        and len({trial.method for trial in trials}) < 2
    ):
        return None  # a verdict on the baseline alone would be of no use
    settling = _SETTLING_SHARE * max(trial.seconds for trial in trials)
    return deadline - time.monotonic() - settling - _CLOSING_SECONDS
